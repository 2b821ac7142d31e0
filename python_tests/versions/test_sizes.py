"""On both sides of each run-time test, a versioned kernel gives stock's bits and touches stock's bytes."""

import itertools
import random
import re
from typing import NamedTuple

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.kernels.arrays import map_arrays
from examples.modes import layouts
from support import loop_rewrites
from support.guard import always_versioned
from triton_ext import simt
from versions.kernels import centre_rows, pad_rows, scale_channels, shift_channels, sum_planes, sum_rows

DIVISIONS, ALIGNMENT, LOOPS = "narrow-divisions", "align-sizes", loop_rewrites.RETILE
TRIALS, INT_MAX = 40, 2**31 - 1
ODD = 3
"""The launcher gives no hint about such an argument, so the code is right for any other."""


class Run(NamedTuple):
    arrays: dict
    touched: dict
    """The bytes that were read and written, by array."""
    widest: int
    races: dict


def run(program, arguments, programs, offsets):
    copies, accesses, races = map_arrays(arguments, np.copy), [], {}
    simt.execute(program, (programs,), copies, races=races, offsets=offsets, accesses=accesses)
    touched = {}
    # On ROCm, the size of the grid is in memory too.
    accesses = [access for access in accesses if access.region.name in arguments]
    for access in accesses:
        places = access.offsets[:, None] + np.arange(access.width)
        touched.setdefault((access.region.name, access.kind), set()).update(places.ravel().tolist())
    arrays = {name: value.tobytes() for name, value in copies.items() if isinstance(value, np.ndarray)}
    return Run(arrays, touched, max((each.width for each in accesses), default=0), races)


class Sides:
    def __init__(self, kernel, arguments, target, monkeypatch, mode="cheapest", disjoint=False):
        always_versioned(monkeypatch)
        monkeypatch.setenv("TRITON_EXT_DISJOINT", "." * disjoint)
        with layouts("stock"):
            self.stock = simt.compile_kernel(kernel, arguments, target)
        with layouts(mode), loop_rewrites.shipped() as self.rewrites:
            self.ours = simt.compile_kernel(kernel, arguments, target)

    def compare(self, arguments, programs, offsets=None):
        """Return stock's run and ours. Only where stock races may the numbers differ."""
        stock, ours = (run(side, arguments, programs, offsets) for side in (self.stock, self.ours))
        sizes = {name: value for name, value in arguments.items() if isinstance(value, int)}
        assert ours.touched == stock.touched, sizes
        assert stock.races or (not ours.races and ours.arrays == stock.arrays), (sizes, offsets)
        return stock, ours


def numbers(seed, size):
    return np.random.default_rng(seed).normal(size=size).astype(np.float32)


def channels(index=tl.int64, **sizes):
    arrays = dict(src=numbers(0, 2048), scales=numbers(1, 9), dst=numbers(2, 2048))
    return arrays | dict(first=ODD, plane=ODD, size=ODD, INDEX=index) | sizes


@pytest.mark.parametrize(
    ("target", "index", "mode"),
    [
        ("cuda:90", tl.int64, "cheapest"),
        ("hip:gfx942", tl.int64, "keep-order"),
        pytest.param("cuda:90", tl.int32, "random", marks=pytest.mark.once),
        pytest.param("hip:gfx942", tl.int32, "cheapest", marks=pytest.mark.once),
    ],
)
def test_a_quotient_of_any_sign_and_size_is_stocks(target, index, mode, monkeypatch):
    sides = Sides(scale_channels, channels(index), target, monkeypatch, mode, disjoint=True)
    assert sides.rewrites == {DIVISIONS, ALIGNMENT, loop_rewrites.TESTED}
    choose, widths = random.Random(0).choice, set()
    for _ in range(TRIALS):
        first = choose((0, 0, 0, 8, 6, -4, -1024, -INT_MAX - 1, INT_MAX - 2047, INT_MAX - 2043, INT_MAX - 7))
        plane = choose((4, 12, 196, 196, 1, 6, 49, -4, -7, INT_MAX - 3))
        size = choose((2048, 2048, 1500, 1500, 1502, 7, 0, -4))
        stock, ours = sides.compare(channels(index, first=first, plane=plane, size=size), 2)
        # The last block may fail the test alone.
        holds = 0 <= first <= INT_MAX - 1023 and plane > 0 and (first | plane | size) % 4 == 0
        assert ours.widest == stock.widest or holds
        widths.add(ours.widest)
    assert {0, 4} < widths


def test_sizes_that_fail_only_the_test_of_alignment_still_divide_cheaply(monkeypatch):
    sides = Sides(scale_channels, channels(), "cuda:90", monkeypatch, disjoint=True)
    assert sides.ours.ttgir.count("triton_ext.versions") == 2
    divisions = re.findall(r"arith\.(div.i) .* tensor<(\d+)x(i\d+)", sides.ours.ttgir)
    assert divisions == [("divui", "256", "i32"), ("divui", "1024", "i32"), ("divsi", "1024", "i64")]


@pytest.mark.once
def test_overlapping_arrays_keep_stocks_order(monkeypatch):
    """Under stock, elements that are a block's threads apart belong to one thread."""
    sides = Sides(scale_channels, channels(), "cuda:90", monkeypatch)
    assert ALIGNMENT in sides.rewrites
    ordered = 0
    for shift in (0, 16, 512, 1024, 2048):
        for moved in ("src", "dst"):
            arguments = channels(first=0, plane=196, size=1000)
            stock, ours = sides.compare(arguments | {"dst": arguments["src"]}, 1, {moved: shift})
            assert ours.widest == 16
            ordered += shift and not stock.races
    assert ordered


def planes(**sizes):
    # Whole numbers add up alike in any order.
    arrays = dict(src=np.round(8 * numbers(0, 8192)), dst=numbers(1, 4))
    return arrays | dict(side=ODD, batch=ODD, length=ODD) | sizes


@pytest.mark.parametrize("target", simt.TARGETS)
def test_a_loop_over_planes_is_retiled_behind_a_test_of_their_area(target, monkeypatch):
    sides = Sides(sum_planes, planes(), target, monkeypatch)
    assert {DIVISIONS, ALIGNMENT, LOOPS} <= sides.rewrites
    choose, widths = random.Random(0).choice, set()
    for _ in range(TRIALS // 2):
        side, batch = choose((13, 13, 5, 1, 0, 6, -3)), choose((1, 3, 20))
        length = choose((2500, 2500, 196, 1022, 49, 0, -4))
        _, ours = sides.compare(planes(side=side, batch=batch, length=length), 4)
        if length > 0 and side >= 0:
            assert (ours.widest > 4) == (side % 2 == 1 and length % 4 == 0)
        widths.add(ours.widest)
    assert min(widths) == 4 < max(widths)


@pytest.mark.parametrize("target", simt.TARGETS)
def test_a_sum_that_must_keep_its_order_gets_only_the_cheap_divisions(target, monkeypatch):
    sides = Sides(sum_planes, planes(), target, monkeypatch, "keep-order")
    assert sides.rewrites == {DIVISIONS, loop_rewrites.TESTED}
    for side in (13, 6):
        sides.compare(planes(src=numbers(3, 8192), side=side, batch=20, length=2500), 4)


def rows(**sizes):
    return dict(src=numbers(0, 8192), dst=numbers(1, 8192), origin=4096, stride=ODD, length=ODD) | sizes


@pytest.mark.parametrize("target", simt.TARGETS)
@pytest.mark.once
def test_rows_are_stored_in_vectors_only_where_they_cannot_overlap(target, monkeypatch):
    sides = Sides(centre_rows, rows(), target, monkeypatch, disjoint=True)
    assert ALIGNMENT in sides.rewrites
    for length in (200, 198, 0, -4):
        for stride in (length, 0, 4, 128, 256, -200):
            # One block, since those of a grid would race on rows that overlap.
            _, ours = sides.compare(rows(stride=stride, length=length), 1)
            assert (ours.widest > 4) == (stride == length == 200)


@pytest.mark.once
def test_a_stride_is_not_tested_to_equal_a_length_that_the_launcher_tells_apart(monkeypatch):
    sides = Sides(centre_rows, rows(stride=256), "cuda:90", monkeypatch, disjoint=True)
    _, ours = sides.compare(rows(stride=256, length=200), 1)
    assert ours.widest == 16


@pytest.mark.parametrize("target", simt.TARGETS)
@pytest.mark.once
def test_equal_rows_round_alike_where_the_indices_of_some_blocks_are_large(target, monkeypatch):
    arguments = dict(src=numbers(2, 1024), signs=np.ones(3, np.float32), dst=numbers(1, 4))
    sides = Sides(sum_rows, arguments | dict(first=ODD, period=ODD, length=ODD), target, monkeypatch)
    assert {DIVISIONS, ALIGNMENT} <= sides.rewrites
    # From the second number on, the indices of the last two blocks pass 2^31.
    for first, length in itertools.product((2**21 - 4, 2**21 - 2), (1000, 999)):
        ours = run(sides.ours, arguments | dict(first=first, period=12, length=length), 4, None)
        assert len(set(np.frombuffer(ours.arrays["dst"], np.float32))) == 1
        assert (ours.widest > 4) == ((first, length) == (2**21 - 4, 1000))


@pytest.mark.parametrize(("mode", "is_aligned"), [("cheapest", True), ("keep-order", False)])
@pytest.mark.once
def test_stocks_bits_need_the_same_one_of_two_products_to_fuse(mode, is_aligned, monkeypatch):
    sides = Sides(shift_channels, channels(), "hip:gfx942", monkeypatch, mode, disjoint=True)
    assert DIVISIONS in sides.rewrites and (ALIGNMENT in sides.rewrites) == is_aligned


@pytest.mark.parametrize(("pad", "can_pass"), [(4, True), (2, False)])
@pytest.mark.once
def test_a_version_that_no_arguments_reach_is_dropped(pad, can_pass, monkeypatch):
    arguments = dict(src=numbers(0, 8), dst=numbers(1, 8), length=ODD, PAD=pad)
    assert (ALIGNMENT in Sides(pad_rows, arguments, "cuda:90", monkeypatch).rewrites) == can_pass


@triton.jit
def shift_twice(src, staged, dst, first, size, shift):
    at = first + tl.arange(0, 1024)
    tl.store(staged + at, tl.load(src + at, at < size) + 1, at < size)
    tl.store(dst + at, tl.load(staged + shift + at, at < size), at < size)


@pytest.mark.parametrize("target", simt.TARGETS)
@pytest.mark.parametrize("disjoint", [False, True])
def test_wider_accesses_keep_the_order_that_stocks_threads_give(target, disjoint, monkeypatch):
    """A shift by the size of a block stays in one of stock's threads, but not in one of ours."""
    arrays = {name: numbers(seed, 2048) for seed, name in enumerate(("src", "staged", "dst"))}
    sides = Sides(
        shift_twice, arrays | dict(first=ODD, size=ODD, shift=ODD), target, monkeypatch, disjoint=disjoint
    )
    stock, ours = sides.compare(arrays | dict(first=4, size=1020, shift=256), 1)
    assert ALIGNMENT in sides.rewrites and ours.widest > stock.widest and not stock.races
