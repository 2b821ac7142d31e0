"""The *clock*: an H100's time for a cubin, from a replay of its SASS (docs/performance.md).

`disassembly` reads the cubin, `tracing` follows one warp through it, and `model` times that trace.
"""
