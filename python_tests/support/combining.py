"""Asks the plugin what it makes of a combiner."""

import numpy as np
import triton
import triton.language as tl

from support.buffer_kernels import compile_with_report
from triton_ext.report import wording

_TYPES = {"f": np.float32, "i": np.int32, "u": np.uint32}


def _combining(combiner):
    @triton.jit
    def kernel(a, b, c, COUNT: tl.constexpr, SCAN: tl.constexpr):
        at = tl.arange(0, 32)
        if COUNT == 1:
            tiles = (tl.load(a + at),)
        elif COUNT == 2:
            tiles = (tl.load(a + at), tl.load(b + at))
        else:
            tiles = (tl.load(a + at), tl.load(b + at), tl.load(c + at))
        results = tl.associative_scan(tiles, 0, combiner) if SCAN else tl.reduce(tiles, 0, combiner)
        tl.store(a + at, results[0])

    return kernel


def why_unknown(combiner, types, scan=False):
    """Return why a combiner keeps stock's tree, or None. `types` has a letter for each member."""
    arrays = {
        name: np.zeros(32, _TYPES[letter]) for name, letter in zip("abc", types.ljust(3, "f"), strict=True)
    }
    arguments = arrays | dict(COUNT=len(types), SCAN=scan)
    report = compile_with_report(_combining(combiner), arguments, "cuda:90")[1]
    return next(iter(wording.kept_trees(report["layouts"])), None)
