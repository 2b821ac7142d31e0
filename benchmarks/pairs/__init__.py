"""Kernels as they are usually written, each beside the best rewrite that we found by hand."""

from benchmarks.pairs import argmax, dynamic_sizes, row_loop, softmax, spellings, welford

PAIRS = (
    welford.ROWS,
    welford.COLUMNS,
    welford.RESIDENT,
    softmax.ONLINE,
    softmax.ODD_VOCABULARY,
    argmax.LOOP,
    dynamic_sizes.BATCH_NORM,
    row_loop.NORM_BACKWARD,
    spellings.GATE,
    spellings.ROTARY,
    spellings.SWIZZLE,
    spellings.SUFFIX,
)
