"""Scans with two results."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import Inputs, blank
from examples.kernels.problem import Outputs, Problem, padded, row_tiles
from examples.kernels.tiles import load_fp32, program_range, tile


@triton.jit
def last_largest(value_a, index_a, value_b, index_b):
    keep = (value_a > value_b) | ((value_a == value_b) & (index_a > index_b))
    return tl.where(keep, value_a, value_b), tl.where(keep, index_a, index_b)


@triton.jit
def cummax_kernel(x, peaks, indices, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    col = tl.arange(0, COLS)
    at, inside = tile(program_range(0, ROWS), col, rows, cols)
    pairs = load_fp32(x + at, inside), tl.broadcast_to(col[None, :], ROWS, COLS)
    peak, index = tl.associative_scan(pairs, 1, last_largest)
    tl.store(peaks + at, peak, inside)
    tl.store(indices + at, index, inside)


def cummax(rows: int, cols: int, dtype: str) -> Problem:
    """The running maximum of each row, and its last position."""

    def reference(a: Any) -> Outputs:
        peaks = np.maximum.accumulate(a.x, 1)
        return dict(peaks=peaks, indices=np.maximum.accumulate(np.arange(cols) * (a.x == peaks), 1))

    shape = rows, cols
    arrays = dict(
        x=Inputs().integers(shape, 40, dtype), peaks=blank(shape, dtype), indices=blank(shape, np.int64)
    )
    sizes = dict(rows=rows, cols=cols, ROWS=4, COLS=padded(cols))
    return Problem(cummax_kernel, arrays | sizes, [(rows, "ROWS")], reference, row_tiles(1))


@triton.jit
def compose_affine(decay_a, state_a, decay_b, state_b):
    return decay_a * decay_b, state_a * decay_b + state_b


@triton.jit
def recurrence_kernel(decay, x, y, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    col, step = program_range(0, COLS), tl.arange(0, ROWS)
    carry = tl.zeros((COLS,), tl.float32)
    for start in range(0, rows, ROWS):
        at, inside = tile(start + step, col, rows, cols)
        terms = load_fp32(decay + at, inside), load_fp32(x + at, inside)
        kept, fresh = tl.associative_scan(terms, 0, compose_affine)
        state = kept * carry[None, :] + fresh
        tl.store(y + at, state, inside)
        carry = tl.sum(tl.where(step[:, None] == ROWS - 1, state, 0.0), 0)


def recurrence(rows: int, cols: int, dtype: str) -> Problem:
    """y[t] = decay[t] * y[t - 1] + x[t] down each column, in chunks: a combine that does not commute."""

    def reference(a: Any) -> Outputs:
        y = a.x.copy()
        for step in range(1, rows):
            y[step] += a.decay[step] * y[step - 1]
        return dict(y=y)

    new, shape = Inputs(), (rows, cols)
    arrays = dict(decay=new.uniform(shape, dtype), x=new.normal(shape, dtype), y=blank(shape, dtype))
    sizes = dict(rows=rows, cols=cols, ROWS=32, COLS=32)
    return Problem(recurrence_kernel, arrays | sizes, [(cols, "COLS")], reference, row_tiles(64))
