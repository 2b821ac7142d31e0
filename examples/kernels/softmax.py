"""Online softmax and cross entropy, which reduce a running maximum and sum together."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import Array, Inputs, blank
from examples.kernels.problem import Outputs, Problem, padded, row_tiles
from examples.kernels.tiles import load_fp32, program_range, tile

# Finite, so that merging two lanes of padding gives no NaN.
LOWEST = tl.constexpr(-1e30)


def softmax_of(x: Array) -> Array:
    weights = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


@triton.jit
def merge_exponentials(peak_a, total_a, peak_b, total_b):
    peak = tl.maximum(peak_a, peak_b)
    return peak, total_a * tl.exp(peak_a - peak) + total_b * tl.exp(peak_b - peak)


@triton.jit
def online_softmax_kernel(x, y, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    row = program_range(0, ROWS)
    peaks, totals = tl.full((ROWS, COLS), LOWEST, tl.float32), tl.zeros((ROWS, COLS), tl.float32)
    for start in range(0, cols, COLS):
        at, inside = tile(row, start + tl.arange(0, COLS), rows, cols)
        value = tl.where(inside, load_fp32(x + at, inside), LOWEST)
        peaks, totals = merge_exponentials(peaks, totals, value, inside.to(tl.float32))
    peak, total = tl.reduce((peaks, totals), 1, merge_exponentials)
    for start in range(0, cols, COLS):
        at, inside = tile(row, start + tl.arange(0, COLS), rows, cols)
        tl.store(y + at, tl.exp(load_fp32(x + at, inside) - peak[:, None]) / total[:, None], inside)


def online_softmax(rows: int, cols: int, dtype: str) -> Problem:
    arrays = dict(x=Inputs().normal((rows, cols), dtype), y=blank((rows, cols), dtype))
    arguments = arrays | dict(rows=rows, cols=cols, ROWS=4, COLS=min(padded(cols), 256))
    return Problem(
        online_softmax_kernel, arguments, [(rows, "ROWS")], lambda a: dict(y=softmax_of(a.x)), row_tiles(1)
    )


@triton.jit
def cross_entropy_kernel(logits, labels, loss, dlogits, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    row, col = program_range(0, ROWS), tl.arange(0, COLS)
    at, inside = tile(row, col, rows, cols)
    value = tl.where(inside, load_fp32(logits + at, inside), LOWEST)
    label = tl.load(labels + row, row < rows, other=0)
    peak = tl.max(value, 1)
    log_total = peak + tl.log(tl.sum(tl.exp(value - peak[:, None]), 1))
    tl.store(loss + row, log_total - load_fp32(logits + row * cols + label, row < rows), row < rows)
    tl.store(dlogits + at, tl.exp(value - log_total[:, None]) - (col[None, :] == label[:, None]), inside)


def cross_entropy(rows: int, cols: int, dtype: str) -> Problem:
    """The loss of each row, and the gradient of their sum."""

    def reference(a: Any) -> Outputs:
        chances, chosen = softmax_of(a.logits), np.arange(cols) == a.labels[:, None]
        return dict(loss=-np.log(chances[chosen]), dlogits=chances - chosen)

    new = Inputs()
    inputs = dict(logits=new.normal((rows, cols), dtype), labels=new.integers(rows, cols, np.int64))
    outputs = dict(loss=blank(rows), dlogits=blank((rows, cols), dtype))
    sizes = dict(rows=rows, cols=cols, ROWS=4, COLS=padded(cols))
    return Problem(cross_entropy_kernel, inputs | outputs | sizes, [(rows, "ROWS")], reference, row_tiles(1))
