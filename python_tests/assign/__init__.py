"""lib/Assign: whole kernels give the right numbers with our layouts."""
