"""Triton kernels with their inputs and NumPy references, shared by the tests, examples and benchmarks."""
