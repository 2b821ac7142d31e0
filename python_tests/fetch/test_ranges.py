"""Both sides of the run-time test give stock's bits, wherever the arrays lie."""

import random

import numpy as np
import pytest

from fetch import walks
from fetch.trial import FETCH_AHEAD, compile_pair
from loops.trial import cases

ROW, ROWS = 512, 9
CENTRE, APART = 24 * ROW, 20 * ROW
"""In elements. Rows may run either way from the centre."""
WRAP = -(2**31)


def arguments_for(dtype=np.int32, **changes):
    numbers = np.random.default_rng(0).integers(-9, 9, 64 * ROW)
    arena, scales = numbers.astype(dtype), numbers[: 2 * ROW].astype(np.int32)
    sizes = {"n": ROWS, "x_stride": ROW, "y_stride": ROW, "width": ROW, "wrap": 0}
    return {"x": arena, "y": arena, "scales": scales} | sizes | changes


def fetches_ahead(pair, shift, dtype=np.int32, **changes):
    """`y` starts `shift` elements after `x`."""
    size = np.dtype(dtype).itemsize
    offsets = {"x": CENTRE * size, "y": (CENTRE + shift) * size}
    return pair.fetches_ahead(arguments_for(dtype, **changes), "y", offsets=offsets)


def compile_walk(walk, target, dtype=np.int32):
    pair = compile_pair(walk, arguments_for(dtype), target)
    assert FETCH_AHEAD in pair.rewrites
    return pair


WALKS = {
    walk.__name__: walk
    for walk in (
        walks.by_index,
        walks.by_pointers,
        walks.backwards,
        walks.by_grid,
        walks.by_digits,
        walks.writes_first,
        walks.twice,
    )
}


@cases(WALKS, everywhere=["by_index"])
def test_any_layout_of_the_arrays_gives_stocks_bits(case, target):
    pair, choose = compile_walk(case, target), random.Random(case.__name__ + target).choice
    assert fetches_ahead(pair, APART)
    assert not fetches_ahead(pair, -2 * ROW if case is walks.backwards else 2 * ROW)
    # Two rows of one tile must not collide.
    strides = (ROW, ROW, ROW, -ROW, 2 * ROW) + (0, 16, 496) * (case is not walks.by_grid)
    for _ in range(12):
        x_stride = choose(strides)
        fetches_ahead(
            pair,
            choose((0, 0, 16, -16, ROW, -ROW, 3 * ROW, 8 * ROW, -8 * ROW, 9 * ROW - 16, APART)),
            n=choose((-3, 0, 1, 3, 4, 5, 8, 9)),
            x_stride=x_stride,
            y_stride=choose((x_stride, x_stride, choose(strides))),
            width=choose((ROW, ROW, 496, 16, 0, -16)),
        )


@pytest.fixture(scope="module", params=["cuda:90", "hip:gfx942"])
def by_index(request):
    return compile_walk(walks.by_index, request.param)


@pytest.mark.once
@pytest.mark.parametrize(
    ("shift", "changes", "is_safe"),
    [
        pytest.param(0, {}, True, id="in place"),
        pytest.param(0, {"x_stride": 496, "y_stride": 496, "width": 496}, True, id="rows shorter than tiles"),
        pytest.param(0, {"x_stride": 480, "y_stride": 480, "width": 496}, False, id="rows that overlap"),
        pytest.param(0, {"x_stride": -ROW, "y_stride": -ROW}, True, id="in place downwards"),
        pytest.param(0, {"x_stride": 0, "y_stride": 0}, False, id="one row over and over"),
        pytest.param(0, {"y_stride": 2 * ROW}, False, id="writes that run ahead"),
        pytest.param(-ROW, {}, True, id="writes that follow behind"),
        pytest.param(4, {}, False, id="four elements into the next row"),
        pytest.param(ROWS * ROW, {}, True, id="arrays that touch"),
        pytest.param(ROWS * ROW - 4, {}, False, id="the last elements shared"),
        pytest.param(12 * ROW, {"y_stride": -ROW}, False, id="writes that come to meet the reads"),
        pytest.param(APART, {"x_stride": 0}, True, id="one row read over and over"),
        pytest.param(APART, {"n": 4}, True, id="four rows"),
        pytest.param(APART, {"n": 3}, False, id="three rows"),
        pytest.param(-ROW, {"y_stride": 2 * ROW, "wrap": WRAP}, False, id="offsets that wrap"),
    ],
)
def test_the_test_passes_only_where_no_write_reaches_a_later_load(by_index, shift, changes, is_safe):
    assert fetches_ahead(by_index, shift, **changes) == is_safe


@pytest.mark.once
@pytest.mark.parametrize(("target", "dtype"), [("cuda:75", np.int32), ("cuda:90", np.int8)])
def test_other_kinds_of_fetch(target, dtype):
    pair = compile_walk(walks.by_pointers, target, dtype)
    assert fetches_ahead(pair, 0, dtype)
    assert not fetches_ahead(pair, ROW, dtype)


@pytest.mark.once
def test_elements_too_narrow_for_a_copy_wait_in_registers():
    odd = {"x_stride": 501, "y_stride": 501, "width": 501}
    pair = compile_pair(walks.by_index, arguments_for(np.int16, **odd), "cuda:90")
    assert fetches_ahead(pair, 0, np.int16, **odd)
    assert not fetches_ahead(pair, 8, np.int16, **odd)
