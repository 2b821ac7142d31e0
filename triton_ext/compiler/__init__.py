"""The ttgir stage, which takes one kernel from TTIR to TTGIR.

`stage` is what Triton calls. It hands the kernel to `compilation`, which asks `reference` for stock's code,
alternates our pass with Triton's (`runner`), and ends with `buffers`. Modules travel as text, so no phase
changes its input.
"""
