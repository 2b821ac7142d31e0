"""lib/Solver: the search for the cheapest choices."""
