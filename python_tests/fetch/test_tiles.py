"""Tiles of any shape and type come through a ring or registers as they were, and keep their bits."""

import numpy as np
import triton
import triton.language as tl

from fetch.trial import compile_pair
from loops.trial import cases
from support.against_stock import normal
from support.guard import always_fetching

STEPS = 7


@triton.jit
def recurrence(tiles, rows, cols, out, steps, R: tl.constexpr, C: tl.constexpr, ORDER: tl.constexpr):
    if tl.program_id(0) > 0:
        return
    row, col = tl.arange(0, R), tl.arange(0, C)
    at = row[:, None] * C + col[None, :] if ORDER == "rows" else row[:, None] + col[None, :] * R
    state = tl.zeros((R, C), tl.float32)
    for step in range(steps):
        tile = tl.load(tiles + step * R * C + at, row[:, None] != step, other=1).to(tl.float32)
        decay = tl.load(rows + step * R + row).to(tl.float32)
        gain = tl.load(cols + step * C + col[None, :] + 0 * row[:, None]).to(tl.float32)
        state = (state + tile * gain * tl.load(rows + step).to(tl.float32)) / (decay[:, None] + 99)
        tl.store(out + step * C + col, tl.sum(state, 0))


TILES = {
    "square": (32, 32, "rows", np.float16),
    "by-columns": (64, 16, "columns", np.float16),
    "smaller-than-a-warp": (2, 4, "rows", np.float32),
    "one-row": (1, 256, "rows", np.float32),
    "bytes": (16, 64, "rows", np.int8),
    "one-column": (128, 1, "columns", np.float32),
    "doubles": (8, 32, "columns", np.float64),
}


def keeping_order(monkeypatch):
    always_fetching(monkeypatch)
    monkeypatch.setenv("TRITON_EXT_KEEP_ORDER", "1")


@cases(TILES, everywhere=["by-columns"])
def test_a_tile_keeps_its_bits(case, target):
    rows, cols, order, dtype = case
    sizes = {"tiles": rows * cols, "rows": rows, "cols": cols}
    arguments = {name: (3 * normal(STEPS * size, seed=size)).astype(dtype) for name, size in sizes.items()}
    arguments |= {"out": normal(STEPS * cols), "steps": STEPS, "R": rows, "C": cols, "ORDER": order}
    assert compile_pair(recurrence, arguments, target, keeping_order).fetches_ahead(
        arguments, "out", programs=2
    )
