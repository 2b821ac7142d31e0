"""Tensors carried through `while` and `if`, on conditions that differ from program to program."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import Inputs, blank, narrow
from examples.kernels.problem import Outputs, Problem, padded
from examples.kernels.tiles import load_fp32, program_range, tile


@triton.jit
def halve_until_small_kernel(x, y, halvings, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    row = program_range(0, ROWS)
    at, inside = tile(row, tl.arange(0, COLS), rows, cols)
    value, count = load_fp32(x + at, inside), tl.zeros((ROWS,), tl.int32)
    peak = tl.max(value, 1)
    while tl.max(peak, 0) > 1.0:
        value = tl.where(peak[:, None] > 1.0, value * 0.5, value)
        count += (peak > 1.0).to(tl.int32)
        peak = tl.max(value, 1)
    tl.store(y + at, value, inside)
    tl.store(halvings + row, count, row < rows)


def halve_until_small(rows: int, cols: int, dtype: str) -> Problem:
    """Halve each row until none of its numbers exceeds one."""

    def reference(a: Any) -> Outputs:
        halvings = np.ceil(np.log2(np.maximum(a.x.max(1, keepdims=True), 1)))
        return dict(y=a.x / 2**halvings, halvings=halvings)

    new, shape = Inputs(), (rows, cols)
    x = narrow(new.uniform(shape) * (1 + new.integers((rows, 1), 7)) ** 2, dtype)
    arrays = dict(x=x, y=blank(shape, dtype), halvings=blank(rows, np.int32))
    sizes = dict(rows=rows, cols=cols, ROWS=4, COLS=padded(cols))
    return Problem(halve_until_small_kernel, arrays | sizes, [(rows, "ROWS")], reference)


@triton.jit
def per_matrix_mode_kernel(x, modes, y, size, SIZE: tl.constexpr):
    mode, line = tl.load(modes + tl.program_id(0)), tl.arange(0, SIZE)
    if mode == 3:
        return
    at, inside = tile(line, line, size, size)
    at += tl.program_id(0) * size * size
    value = load_fp32(x + at, inside)
    if mode == 0:
        value += tl.trans(value)
    elif mode == 1:
        value -= tl.sum(value, 0)[None, :] / size
    tl.store(y + at, value, inside)


def per_matrix_mode(matrices: int, size: int, dtype: str) -> Problem:
    """Symmetrise, centre, copy or skip each matrix, as its mode says."""

    def reference(a: Any) -> Outputs:
        choices = a.x + a.x.swapaxes(1, 2), a.x - a.x.mean(1, keepdims=True), a.x, a.y
        return dict(y=np.choose(a.modes[:, None, None], choices))

    shape = matrices, size, size
    arrays = dict(x=Inputs().normal(shape, dtype), modes=np.arange(matrices, dtype=np.int32) % 4)
    arguments = arrays | dict(y=blank(shape, dtype), size=size, SIZE=padded(size))
    return Problem(per_matrix_mode_kernel, arguments, [(matrices, None)], reference)
