"""lib/Order: accesses keep the order that stock gives them."""
