"""Runnable examples, and the kernels that tests and benchmarks share."""
