"""Atomics and updates in place, where a layout that replicates an access too freely changes the answer."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import Inputs, blank
from examples.kernels.problem import Outputs, Problem, padded, row_tiles
from examples.kernels.tiles import load_fp32, program_range, tile


@triton.jit
def histogram_kernel(x, counts, size, bins, SIZE: tl.constexpr, BINS: tl.constexpr):
    at, slot = program_range(0, SIZE), tl.arange(0, BINS)
    found = tl.histogram(tl.load(x + at, at < size, other=0).to(tl.int32), BINS, mask=at < size)
    tl.atomic_add(counts + slot, found, slot < bins, sem="relaxed")


def histogram(size: int, bins: int) -> Problem:
    def reference(a: Any) -> Outputs:
        return dict(counts=np.bincount(a.x, minlength=bins))

    arrays = dict(x=Inputs().integers(size, bins, np.int16), counts=np.zeros(bins, np.int32))
    sizes = dict(size=size, bins=bins, SIZE=1024, BINS=padded(bins))
    return Problem(histogram_kernel, arrays | sizes, [(size, "SIZE")], reference, [{"SIZE": 4096}])


@triton.jit
def scatter_add_kernel(x, indices, totals, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    row, col = program_range(0, ROWS), tl.arange(0, COLS)
    at, inside = tile(row, col, rows, cols)
    target = tl.load(indices + row, row < rows, other=0)[:, None] * cols + col[None, :]
    tl.atomic_add(totals + target, tl.load(x + at, inside), inside, sem="relaxed")


def scatter_add(rows: int, cols: int, dtype: str) -> Problem:
    """Add rows into a quarter as many. The numbers are small integers, so that every order is exact."""

    def reference(a: Any) -> Outputs:
        np.add.at(a.totals, a.indices, a.x)
        return dict(totals=a.totals)

    new, targets = Inputs(), -(-rows // 4)
    inputs = dict(x=new.integers((rows, cols), 4, dtype), indices=new.integers(rows, targets))
    sizes = dict(rows=rows, cols=cols, ROWS=8, COLS=padded(cols))
    arguments = inputs | dict(totals=new.integers((targets, cols), 4, dtype)) | sizes
    return Problem(scatter_add_kernel, arguments, [(rows, "ROWS")], reference, row_tiles(32))


@triton.jit
def take_tickets_kernel(x, counters, visits, y, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    row = program_range(0, ROWS)
    at, inside = tile(row, tl.arange(0, COLS), rows, cols)
    value = load_fp32(x + at, inside)
    ticket = tl.atomic_add(counters + row, tl.sum((value > 0).to(tl.int32), 1), row < rows)
    tl.atomic_add(visits, 1)
    tl.store(y + at, value + ticket[:, None], inside)


def take_tickets(rows: int, cols: int, dtype: str) -> Problem:
    """Atomics on far fewer elements than threads, whose old values every replica needs."""

    def reference(a: Any) -> Outputs:
        visits = np.array(-(-rows // a.ROWS))
        return dict(counters=a.counters + (a.x > 0).sum(1), visits=visits, y=a.x + a.counters[:, None])

    new, shape = Inputs(), (rows, cols)
    arrays = dict(x=new.normal(shape, dtype), counters=new.integers(rows, 9), visits=np.zeros(1, np.int32))
    sizes = dict(rows=rows, cols=cols, ROWS=4, COLS=padded(cols))
    return Problem(
        take_tickets_kernel, arrays | dict(y=blank(shape, dtype)) | sizes, [(rows, "ROWS")], reference
    )


@triton.jit
def advance_state_kernel(state, x, y, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    col = program_range(0, COLS)
    old = load_fp32(state + col, col < cols)
    tl.store(state + col, old + 1, col < cols)
    at, inside = tile(tl.arange(0, ROWS), col, rows, cols)
    tl.store(y + at, load_fp32(x + at, inside) * old[None, :], inside)


def advance_state(rows: int, cols: int, dtype: str) -> Problem:
    """Overwrite a vector and scale a tile by its old value, which every warp must see."""

    def reference(a: Any) -> Outputs:
        return dict(state=a.state + 1, y=a.x * a.state)

    new, shape = Inputs(), (rows, cols)
    arrays = dict(state=new.normal(cols, dtype), x=new.normal(shape, dtype), y=blank(shape, dtype))
    sizes = dict(rows=rows, cols=cols, ROWS=padded(rows), COLS=512)
    return Problem(advance_state_kernel, arrays | sizes, [(cols, "COLS")], reference)


@triton.jit
def centre_kernel(x, y, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    at, inside = tile(program_range(0, ROWS), tl.arange(0, COLS), rows, cols)
    value = load_fp32(x + at, inside)
    tl.store(y + at, value - tl.sum(value, 1, keep_dims=True) / cols, inside)


def centre_in_place(rows: int, cols: int, dtype: str) -> Problem:
    """Subtract each row's mean, with one array passed as both the input and the output."""

    def reference(a: Any) -> Outputs:
        return dict(y=a.x - a.x.mean(1, keepdims=True))

    x = Inputs().normal((rows, cols), dtype, 3)
    arguments = dict(x=x, y=x, rows=rows, cols=cols, ROWS=8, COLS=padded(cols))
    return Problem(centre_kernel, arguments, [(rows, "ROWS")], reference, row_tiles(2))
