"""A gather shuffles or goes through shared memory, whichever costs less, with stock's numbers both ways."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from support.against_stock import assert_same_as_stock, both_vendors, normal
from triton_ext import simt


@triton.jit
def pick(source, picks, out, R: tl.constexpr, C: tl.constexpr, AXIS: tl.constexpr):
    at = tl.arange(0, R)[:, None] * C + tl.arange(0, C)[None, :]
    tl.store(out + at, tl.gather(tl.load(source + at), tl.load(picks + at), AXIS))


def arguments_for(shape, axis, low=0, high=None, dtype=np.int32):
    picks = np.random.default_rng(1).integers(low, high or shape[axis], shape).astype(dtype)
    out = np.zeros(shape, np.float32)
    return dict(source=normal(*shape), picks=picks, out=out, R=shape[0], C=shape[1], AXIS=axis)


def counted(mode, target, shape, axis):
    arguments = arguments_for(shape, axis)
    with layouts(mode):
        counts = simt.launch(pick, (1,), arguments, target)
    expected = np.take_along_axis(arguments["source"], arguments["picks"], axis)
    np.testing.assert_array_equal(arguments["out"], expected)
    return counts


@both_vendors
@pytest.mark.parametrize(("shape", "axis"), [((4, 1024), 1), ((512, 8), 0)])
def test_a_long_axis_goes_through_shared_memory(target, shape, axis):
    stock, ours = (counted(mode, target, shape, axis) for mode in ("stock", "cheapest"))
    assert ours.shuffles == 0 < stock.shuffles
    assert ours.instructions < stock.instructions / 2


@both_vendors
def test_an_axis_as_long_as_a_warp_is_wide_shuffles(target):
    """As it was timed in Triton's issue 5345."""
    assert counted("cheapest", target, (32, 32), 1).shuffles > 0


@both_vendors
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_an_index_out_of_range_wraps_as_it_does_in_stocks_shuffles(target, dtype):
    limits = np.iinfo(dtype)
    assert_same_as_stock(pick, arguments_for((4, 1024), 1, limits.min, limits.max, dtype), target)


@triton.jit
def rotate(source, step, out, R: tl.constexpr, C: tl.constexpr, IS_SCALAR: tl.constexpr):
    col, zeros = tl.arange(0, C)[None, :], tl.zeros((R, C), tl.int32)
    at = tl.arange(0, R)[:, None] * C + col
    shift = tl.load(step) + zeros if IS_SCALAR else tl.load(step + zeros)
    tl.store(out + at, tl.gather(tl.load(source + at), (col + shift) & (C - 1), 1))


def rotated(mode, target, shape, is_scalar):
    source, out = normal(*shape), np.zeros(shape, np.float32)
    arguments = dict(source=source, step=np.array([5], np.int32), out=out, R=shape[0], C=shape[1])
    with layouts(mode):
        counts = simt.launch(rotate, (1,), arguments | dict(IS_SCALAR=is_scalar), target)
    np.testing.assert_array_equal(out, np.roll(source, -5, 1))
    return counts


@pytest.mark.parametrize(("target", "shape"), [("cuda:90", (32, 64)), ("hip:gfx942", (32, 128))])
@pytest.mark.parametrize("is_scalar", [False, True])
def test_a_rotation_loses_its_converts_whether_its_shift_is_a_scalar_or_a_tile(target, shape, is_scalar):
    assert rotated("cheapest", target, shape, is_scalar).wavefronts == 0


def test_rows_do_not_go_through_a_buffer_whose_columns_meet_in_the_banks():
    stock, ours = (rotated(mode, "cuda:90", (8, 256), True) for mode in ("stock", "cheapest"))
    assert ours.wavefronts + ours.shuffles <= stock.wavefronts + stock.shuffles
