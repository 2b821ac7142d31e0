"""An access whose offsets permute a dense range fills its sectors, however they are spelled."""

import numpy as np
import pytest
import triton
import triton.language as tl

from support.against_stock import both_vendors, whole
from support.beside_stock import both
from support.guard import always_ours

SORT = "sort-permuted"


@triton.jit
def swizzle(x, out, n, SHIFTS: tl.constexpr, LOADS: tl.constexpr, MASKED: tl.constexpr, GAP: tl.constexpr):
    row, col = tl.arange(0, 128)[:, None], tl.arange(0, 64)[None, :]
    if SHIFTS:
        at = (col >> 2) * GAP + ((row & 31) << 4 | row >> 5 << 2 | col & 3)
    else:
        at = col // 4 * GAP + row % 32 * 16 + row // 32 * 4 + col % 4
    plain, mask = row * 64 + col, row < n if MASKED else None
    base = tl.program_id(0) * 16 * GAP
    tl.store(out + base + (plain if LOADS else at), tl.load(x + base + (at if LOADS else plain), mask), mask)


def arguments_for(shifts, loads, masked=False, gap=512, dtype=np.int8):
    x = whole(32 * gap, dtype=dtype)
    return dict(x=x, out=np.zeros_like(x), n=128, SHIFTS=shifts, LOADS=loads, MASKED=masked, GAP=gap)


@both_vendors
@pytest.mark.parametrize(
    ("shifts", "loads", "masked"), [(False, False, True), (True, False, False), (True, True, False)]
)
def test_it_touches_each_sector_about_once(target, shifts, loads, masked):
    stock, ours = both(swizzle, arguments_for(shifts, loads, masked), target)
    assert ours.counts.sectors <= 768 < stock.counts.sectors
    assert (SORT in ours.rewrites) == shifts
    assert min(width for _, _, width in ours.widths) >= 4


@pytest.mark.parametrize(("gap", "is_sorted"), [(528, True), (520, False)])
def test_ranges_with_gaps_are_sorted_only_if_their_vectors_are_aligned(monkeypatch, gap, is_sorted):
    always_ours(monkeypatch)
    _, ours = both(swizzle, arguments_for(True, False, gap=gap), "cuda:90", "keep-order", grid=(2,))
    assert (SORT in ours.rewrites) == is_sorted


@triton.jit
def transpose(x, out, WHERE: tl.constexpr):
    i, base = tl.arange(0, 1024), tl.program_id(0) * 1024
    at = (i & 31) << 5 | i >> 5
    tl.store(out + base + i, tl.load(x + (base + at) if WHERE == "offsets" else x + at + base))


@pytest.mark.parametrize("where", ["offsets", "pointers"])
def test_a_scalar_may_join_the_offsets_or_the_pointers(monkeypatch, where):
    """The first address is then a sum of splats, on which Triton 3.6 aborts for ROCm."""
    always_ours(monkeypatch)
    x = whole(2048, dtype=np.int16)
    assert SORT in both(transpose, dict(x=x, out=np.zeros_like(x), WHERE=where), "hip:gfx942")[1].rewrites


@triton.jit
def fold(x, out):
    """Elements 256 apart collide, and stock has them in one thread."""
    i = tl.arange(0, 1024)
    tl.store(out + ((i & 15) << 4 | i >> 4 & 15), tl.load(x + 3 * i))


def test_offsets_that_repeat_keep_stocks_threads(monkeypatch):
    always_ours(monkeypatch)
    _, ours = both(fold, dict(x=whole(3072), out=np.zeros(256, np.float32)), "cuda:90")
    assert not ours.rewrites
