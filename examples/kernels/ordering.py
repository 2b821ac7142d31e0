"""Argmax, argmin, sort and top-k. Inputs are full of ties, so that a wrong index shows."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import Array, Inputs, blank, narrow
from examples.kernels.problem import Outputs, Problem, padded, row_tiles
from examples.kernels.tiles import load_fp32, program_range, tile

INFINITY = tl.constexpr(float("inf"))


@triton.jit
def first_largest(value_a, index_a, value_b, index_b):
    """PyTorch's order: a NaN beats every number, and the lower index wins a tie."""
    nan_a, nan_b = value_a != value_a, value_b != value_b
    tie = (value_a == value_b) | (nan_a & nan_b)
    keep = (value_a > value_b) | (nan_a & ~nan_b) | (tie & (index_a < index_b))
    return tl.where(keep, value_a, value_b), tl.where(keep, index_a, index_b)


@triton.jit
def arg_extremes_kernel(
    x, largest, argmax, argmin, rows, cols, AXIS: tl.constexpr, ROWS: tl.constexpr, COLS: tl.constexpr
):
    if AXIS == 1:
        row, col = program_range(0, ROWS), tl.arange(0, COLS)
        index, line, real = col[None, :], row, row < rows
    else:
        row, col = tl.arange(0, ROWS), program_range(0, COLS)
        index, line, real = row[:, None], col, col < cols
    at, inside = tile(row, col, rows, cols)
    value, indices = load_fp32(x + at, inside), tl.broadcast_to(index, ROWS, COLS)
    top, top_index = tl.reduce((tl.where(inside, value, -INFINITY), indices), AXIS, first_largest)
    _, bottom_index = tl.reduce((tl.where(inside, -value, -INFINITY), indices), AXIS, first_largest)
    tl.store(largest + line, top, real)
    tl.store(argmax + line, top_index, real)
    tl.store(argmin + line, bottom_index, real)


def arg_extremes(rows: int, cols: int, axis: int, dtype: str) -> Problem:
    """The maximum, argmax and argmin along `axis`; about half of the lines hold a NaN."""

    def reference(a: Any) -> Outputs:
        return dict(largest=a.x.max(axis), argmax=a.x.argmax(axis), argmin=a.x.argmin(axis))

    new, shape = Inputs(), (rows, cols)
    length, lines = shape[axis], shape[1 - axis]
    x = narrow(np.where(new.integers(shape, length * 3 // 2) == 0, np.nan, new.integers(shape, 16)), dtype)
    outputs = dict(largest=blank(lines, dtype), argmax=blank(lines, np.int64), argmin=blank(lines, np.int64))
    along, across = ("COLS", "ROWS") if axis else ("ROWS", "COLS")
    sizes = {"rows": rows, "cols": cols, "AXIS": axis, along: padded(length), across: 8 if axis else 32}
    return Problem(
        arg_extremes_kernel, dict(x=x) | outputs | sizes, [(lines, across)], reference, [{across: 16}]
    )


@triton.jit
def subtract_argmax_kernel(x, y, argmax, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    row = program_range(0, ROWS)
    at, inside = tile(row, tl.arange(0, COLS), rows, cols)
    value = tl.load(x + at, inside, other=-INFINITY).to(tl.float32)
    top, index = tl.max(value, 1, return_indices=True, keep_dims=True)
    tl.store(argmax + row[:, None], index, row[:, None] < rows)
    tl.store(y + at, value - top, inside)


def subtract_argmax(rows: int, cols: int, dtype: str) -> Problem:
    """A widened tile whose two-result reduce is expanded again: the shape that once broke stock Triton."""

    def reference(a: Any) -> Outputs:
        return dict(y=a.x - a.x.max(1, keepdims=True), argmax=a.x.argmax(1))

    arrays = dict(
        x=Inputs().integers((rows, cols), 16, dtype), y=blank((rows, cols)), argmax=blank(rows, np.int32)
    )
    sizes = dict(rows=rows, cols=cols, ROWS=16, COLS=padded(cols))
    return Problem(subtract_argmax_kernel, arrays | sizes, [(rows, "ROWS")], reference, row_tiles(4))


@triton.jit
def sort_kernel(x, y, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    at, inside = tile(program_range(0, ROWS), tl.arange(0, COLS), rows, cols)
    tl.store(y + at, tl.sort(tl.load(x + at, inside, other=INFINITY), 1), inside)


def sort(rows: int, cols: int, dtype: str) -> Problem:
    arrays = dict(x=Inputs().normal((rows, cols), dtype), y=blank((rows, cols), dtype))
    arguments = arrays | dict(rows=rows, cols=cols, ROWS=4, COLS=padded(cols))
    return Problem(sort_kernel, arguments, [(rows, "ROWS")], lambda a: dict(y=np.sort(a.x)), row_tiles(16))


@triton.jit
def top_k_kernel(x, top, indices, rows, cols, K: tl.constexpr, ROWS: tl.constexpr, COLS: tl.constexpr):
    row, col = program_range(0, ROWS), tl.arange(0, COLS)
    at, inside = tile(row, col, rows, cols)
    # Floats that are not negative order as their bits do; the low half makes the first of equals win.
    bits = load_fp32(x + at, inside).to(tl.int32, bitcast=True)
    best = tl.topk(bits.to(tl.int64) << 32 | (COLS - 1 - col)[None, :], K)
    at, inside = tile(row, tl.arange(0, K), rows, K)
    tl.store(top + at, (best >> 32).to(tl.int32).to(tl.float32, bitcast=True), inside)
    tl.store(indices + at, COLS - 1 - best.to(tl.int32), inside)


def top_k(rows: int, cols: int, k: int, dtype: str) -> Problem:
    """The `k` largest of each row of numbers that are not negative, and where they are."""

    def reference(a: Any) -> Outputs:
        indices: Array = np.argsort(-a.x, kind="stable")[:, :k]
        return dict(top=np.take_along_axis(a.x, indices, 1), indices=indices)

    outputs = dict(top=blank((rows, k), dtype), indices=blank((rows, k), np.int32))
    sizes = dict(rows=rows, cols=cols, K=k, ROWS=4, COLS=padded(cols))
    arguments = dict(x=Inputs().integers((rows, cols), 30, dtype)) | outputs | sizes
    return Problem(top_k_kernel, arguments, [(rows, "ROWS")], reference, row_tiles(16))
