"""Tests of the benchmarks, with stand-ins for a GPU. `make test` runs them."""
