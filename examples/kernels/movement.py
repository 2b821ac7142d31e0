"""Kernels that mostly move data: transposes, gathers and interleaving."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import Inputs, blank
from examples.kernels.problem import Outputs, Problem, padded, row_tiles
from examples.kernels.tiles import load_fp32, program_range, tile


@triton.jit
def transpose_add_kernel(x, other, y, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    row, col = program_range(0, ROWS), program_range(1, COLS)
    at, inside = tile(row, col, rows, cols)
    flipped_at, flipped_inside = tile(col, row, cols, rows)
    total = tl.trans(load_fp32(x + at, inside)) + load_fp32(other + flipped_at, flipped_inside)
    tl.store(y + flipped_at, total, flipped_inside)


def transpose_add(rows: int, cols: int, dtype: str) -> Problem:
    new = Inputs()
    inputs = dict(x=new.normal((rows, cols), dtype), other=new.normal((cols, rows), dtype))
    arguments = inputs | dict(y=blank((cols, rows), dtype), rows=rows, cols=cols, ROWS=32, COLS=64)
    cover = [(rows, "ROWS"), (cols, "COLS")]
    return Problem(transpose_add_kernel, arguments, cover, lambda a: dict(y=a.x.T + a.other), row_tiles(64))


@triton.jit
def channels_last_kernel(x, y, images, channels, pixels, CHANNELS: tl.constexpr, PIXELS: tl.constexpr):
    image = program_range(1, 2)[:, None, None]
    channel, pixel = tl.arange(0, CHANNELS)[None, :, None], program_range(0, PIXELS)[None, None, :]
    inside = (image < images) & (channel < channels) & (pixel < pixels)
    value = tl.load(x + (image * channels + channel) * pixels + pixel, inside)
    tl.store(y + (image * pixels + pixel) * channels + channel, value, inside)


def channels_last(images: int, channels: int, pixels: int, dtype: str) -> Problem:
    """A transpose that only the addresses express, on tiles of three dimensions."""
    arrays = dict(
        x=Inputs().normal((images, channels, pixels), dtype), y=blank((images, pixels, channels), dtype)
    )
    sizes = dict(images=images, channels=channels, pixels=pixels, CHANNELS=padded(channels), PIXELS=32)
    cover = [(pixels, "PIXELS"), (-(-images // 2), None)]
    return Problem(channels_last_kernel, arrays | sizes, cover, lambda a: dict(y=a.x.swapaxes(1, 2)))


@triton.jit
def gather_kernel(
    x, indices, y, rows, cols, picks, ROWS: tl.constexpr, COLS: tl.constexpr, PICKS: tl.constexpr
):
    row = program_range(0, ROWS)
    at, inside = tile(row, tl.arange(0, COLS), rows, cols)
    picked_at, picked = tile(row, tl.arange(0, PICKS), rows, picks)
    index = tl.load(indices + picked_at, picked, other=0)
    tl.store(y + picked_at, tl.gather(tl.load(x + at, inside), index, 1), picked)


def gather(rows: int, cols: int, picks: int, dtype: str) -> Problem:
    def reference(a: Any) -> Outputs:
        return dict(y=np.take_along_axis(a.x, a.indices, 1))

    new = Inputs()
    inputs = dict(x=new.normal((rows, cols), dtype), indices=new.integers((rows, picks), cols))
    sizes = dict(rows=rows, cols=cols, picks=picks, ROWS=8, COLS=padded(cols), PICKS=padded(picks))
    arguments = inputs | dict(y=blank((rows, picks), dtype)) | sizes
    return Problem(gather_kernel, arguments, [(rows, "ROWS")], reference, row_tiles(32))


@triton.jit
def embedding_sum_kernel(table, indices, y, rows, cols, picks, ROWS: tl.constexpr, COLS: tl.constexpr):
    row, col = program_range(0, ROWS), tl.arange(0, COLS)
    at, inside = tile(row, col, rows, cols)
    total = tl.zeros((ROWS, COLS), tl.float32)
    for pick in range(picks):
        index = tl.load(indices + row * picks + pick, row < rows, other=0)
        total += load_fp32(table + index[:, None] * cols + col[None, :], inside)
    tl.store(y + at, total, inside)


def embedding_sum(rows: int, cols: int, picks: int, dtype: str) -> Problem:
    """Each row of the result sums `picks` rows of a table, found through loaded indices."""
    new = Inputs()
    inputs = dict(table=new.normal((rows, cols), dtype), indices=new.integers((rows, picks), rows, np.int64))
    sizes = dict(rows=rows, cols=cols, picks=picks, ROWS=16, COLS=padded(cols))
    arguments = inputs | dict(y=blank((rows, cols), dtype)) | sizes
    return Problem(
        embedding_sum_kernel,
        arguments,
        [(rows, "ROWS")],
        lambda a: dict(y=a.table[a.indices].sum(1)),
        row_tiles(4),
    )


@triton.jit
def rotary_kernel(x, cos, sin, y, rows, pairs, ROWS: tl.constexpr, PAIRS: tl.constexpr):
    row = program_range(0, ROWS)
    at, inside = tile(row, tl.arange(0, 2 * PAIRS), rows, 2 * pairs)
    pair_at, pair_inside = tile(row, tl.arange(0, PAIRS), rows, pairs)
    even, odd = tl.split(tl.reshape(load_fp32(x + at, inside), ROWS, PAIRS, 2))
    c, s = load_fp32(cos + pair_at, pair_inside), load_fp32(sin + pair_at, pair_inside)
    tl.store(y + at, tl.interleave(even * c - odd * s, even * s + odd * c), inside)


def rotary(rows: int, pairs: int, dtype: str) -> Problem:
    """Rotate neighbouring pairs: a reshape, a split and a join."""

    def reference(a: Any) -> Outputs:
        even, odd = a.x[..., 0], a.x[..., 1]
        return dict(y=np.stack([even * a.cos - odd * a.sin, even * a.sin + odd * a.cos], -1))

    new, shape = Inputs(), (rows, pairs)
    arrays = dict(x=new.normal((*shape, 2), dtype), cos=new.uniform(shape), sin=new.uniform(shape))
    arguments = arrays | dict(
        y=blank((*shape, 2), dtype), rows=rows, pairs=pairs, ROWS=16, PAIRS=padded(pairs)
    )
    return Problem(rotary_kernel, arguments, [(rows, "ROWS")], reference, row_tiles(4))
