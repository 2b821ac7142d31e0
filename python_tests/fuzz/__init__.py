"""Generates kernels, runs them on the executor and compares with NumPy: see docs/testing.md."""
