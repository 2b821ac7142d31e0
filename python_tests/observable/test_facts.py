"""Triton's false facts about indices are corrected, and its unproved ones used no further than stock does."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from support.against_stock import both_vendors, normal, run, whole
from support.guard import always_ours, stocks_where_right
from triton_ext import simt

AT = np.arange(1024, dtype=np.int32)


@pytest.fixture(params=[always_ours, stocks_where_right])
def either_verdict(request, monkeypatch):
    request.param(monkeypatch)


def quotient(a, b):
    return np.sign(a) * (np.abs(a) // b)


@triton.jit
def divide(x, out, centre, FORM: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    if FORM == "difference":
        i -= centre
    elif FORM == "constant":
        i += -512
    elif FORM == "carried":
        for _ in range(centre // 256):
            i -= 256
    elif FORM == "wide":
        i = i.to(tl.int64) - centre
    at = tl.arange(0, 1024)
    tl.store(out + at, (i // 8 * 100 + tl.load(x + 8 + i % 8)).to(tl.int32))


@both_vendors
@pytest.mark.usefixtures("either_verdict")
@pytest.mark.parametrize("form", ["difference", "constant", "carried", "wide"])
def test_negative_numbers_are_divided_one_by_one(form, target):
    arguments = dict(x=AT[:16] - 8, out=AT * 0, centre=512, FORM=form)
    expected = quotient(AT - 512, 8) * 100 + np.fmod(AT - 512, 8)
    np.testing.assert_array_equal(run(divide, arguments, target)["out"], expected)


@triton.jit
def filled_load(bases, out, n):
    i = tl.arange(0, 1024)
    tl.store(out + i, tl.load(bases + i // 16, i < n, other=i) * 3 + 1)


@both_vendors
@pytest.mark.usefixtures("either_verdict")
def test_a_masked_load_keeps_each_fill_value(target):
    out = run(filled_load, dict(bases=AT[:64] * 7, out=AT * 0, n=512), target)["out"]
    np.testing.assert_array_equal(out, np.where(AT < 512, AT // 16 * 7, AT) * 3 + 1)


@triton.jit
def windows(signal, out, VARYING: tl.constexpr):
    row, col = tl.arange(0, 64), tl.arange(0, 32)[None, :]
    start = row % (4 + row // 32 * 4) if VARYING else row % 32 % 8
    tl.store(out + row[:, None] * 32 + col, tl.load(signal + (start[:, None] + col)))


@pytest.mark.usefixtures("either_verdict")
@pytest.mark.parametrize("varying", [False, True])
def test_a_remainder_is_not_taken_to_be_aligned(varying):
    signal, row = normal(128), AT[:64]
    out = run(windows, dict(signal=signal, out=normal(64, 32), VARYING=varying), "cuda:90")["out"]
    start = row % (4 + row // 32 * 4) if varying else row % 8
    np.testing.assert_array_equal(out, signal[start[:, None] + AT[:32]])


@triton.jit
def tile_buckets(x, out, FORM: tl.constexpr):
    at, program = tl.arange(0, 1024), tl.program_id(0)
    start = (program - 2) // 2 * 16 if FORM == "quotient" else (program - 1) % 4 * 16
    tl.store(out + at, tl.load(x + at) + (at + start) // 8)


@pytest.mark.parametrize("form", ["quotient", "remainder"])
def test_a_tiles_negative_number_is_followed_where_that_costs_no_vectors(form):
    out = run(tile_buckets, dict(x=AT * 0, out=AT * 0, FORM=form), "cuda:90")["out"]
    np.testing.assert_array_equal(out, quotient(AT - 16, 8))


@triton.jit
def hinted_windows(signal, out, shift, HINTED: tl.constexpr):
    row, col = tl.arange(0, 64), tl.arange(0, 32)[None, :]
    start = row + (row - shift) // 16 * 32
    if HINTED:
        start = tl.multiple_of(start, 16)
    tl.store(out + row[:, None] * 32 + col, tl.load(signal + (start[:, None] + col)))


@pytest.mark.parametrize("hinted", [False, True])
def test_runs_that_a_correction_shortens_lose_their_alignment(hinted):
    signal, row = normal(256), AT[:64]
    arguments = dict(signal=signal, out=normal(64, 32), shift=0, HINTED=hinted)
    out = run(hinted_windows, arguments, "cuda:90")["out"]
    np.testing.assert_array_equal(out, signal[(row + row // 16 * 32)[:, None] + AT[:32]])


@triton.jit
def from_lanes(x, out, shift):
    at = tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + tl.multiple_of(at % 256 % 64 + shift, 16)))


def test_a_correction_raises_no_fact():
    out = run(from_lanes, dict(x=AT, out=AT * 0, shift=3), "cuda:90")["out"]
    np.testing.assert_array_equal(out, AT % 64 + 3)


@triton.jit
def hashed_row_sums(x, out, seed, stride):
    r, c = tl.arange(0, 32), tl.arange(0, 64)
    bucket = (((seed & 0xFFFF) << 16) + c) // 8 & 7
    tl.store(out + r, tl.sum(tl.load(x + r[:, None] * stride + c[None, :]) * bucket[None, :], 1))


def test_a_hash_may_overflow_into_its_sign(monkeypatch):
    always_ours(monkeypatch)
    x = whole(32, 65, dtype=np.int32)
    out = run(hashed_row_sums, dict(x=x, out=AT[:32] * 0, seed=0xFFEE, stride=65), "cuda:90")["out"]
    np.testing.assert_array_equal(out, (x[:, :64] * (quotient(AT[:64] - 0x120000, 8) & 7)).sum(1))


@triton.jit
def bucket_row_sums(x, out, shift, stride, HINTED: tl.constexpr, R: tl.constexpr, C: tl.constexpr):
    r, c = tl.arange(0, R), tl.arange(0, C)
    bucket = tl.max_constancy(c + shift, 8) if HINTED else (c + shift) // 8
    tl.store(out + r, tl.sum(tl.load(x + r[:, None] * stride + c[None, :]) * bucket[None, :], 1))


@both_vendors
@pytest.mark.parametrize("mode", ["cheapest", "random"])
@pytest.mark.parametrize("hinted", [False, True])
def test_runs_that_only_the_arguments_break_are_used_as_far_as_stock_does(hinted, mode, target, monkeypatch):
    always_ours(monkeypatch)
    x, c = whole(32, 65, dtype=np.int32), AT[:64] - 16
    arguments = dict(x=x, out=AT[:32] * 0, shift=-16, stride=65, HINTED=hinted, R=32, C=64)
    expected = (x[:, :64] * (c if hinted else quotient(c, 8))).sum(1)
    for side in ("stock", mode):
        np.testing.assert_array_equal(run(bucket_row_sums, arguments, target, side)["out"], expected)


@triton.jit
def sum_rows_from(x, starts, out):
    r = tl.multiple_of(tl.load(starts), 16) + tl.arange(0, 16)
    tl.store(out + r, tl.sum(tl.load(x + r[:, None] * 256 + tl.arange(0, 256)[None, :]), 1))


@pytest.mark.parametrize("mode", ["cheapest", "random"])
def test_a_false_alignment_that_stock_does_not_use_makes_no_vector(mode, monkeypatch):
    always_ours(monkeypatch)
    x = whole(19, 256)
    out = run(sum_rows_from, dict(x=x, starts=AT[3:4], out=normal(19)), "cuda:90", mode)["out"]
    np.testing.assert_array_equal(out[3:], x[3:].sum(1))


@triton.jit
def wrapped_copy(x, out, n, first, FORM: tl.constexpr):
    program = tl.program_id(0)
    if FORM == "argument":
        tile = first
    elif FORM == "grouped":
        tile = program % n // tl.minimum(n - first, 8)
    elif FORM == "within a group":
        tile = (program - first) % n
    elif FORM == "spelled remainder":
        tile = program - program // first * first
    elif FORM == "reversed":
        tile = tl.num_programs(0) - 1 - program
    elif FORM == "from the last tile":
        tile = n - 1 - program % n
    elif FORM == "from a group's start":
        tile = program - tl.load(x).to(tl.int32)
    elif FORM == "assumed":
        tile = program - first
        tl.assume(tile >= 0)
    at = tl.arange(0, 1024)
    if FORM == "counting down":
        for step in range(first - 1, -1, -1):
            tl.store(out + step * 1024 + at, tl.load(x + (step * 1024 + at) % n))
    elif FORM == "rolled":
        tl.store(out + at, tl.load(x + (at + n - 16 * first) % n))
    else:
        tl.store(out + at, tl.load(x + (tile * 1024 + at) % n))


ORDINARY = [
    "argument", "grouped", "within a group", "spelled remainder", "reversed", "from the last tile",
    "from a group's start", "assumed", "counting down", "rolled",
]  # fmt: skip


@pytest.mark.parametrize("form", ORDINARY)
def test_ordinary_index_arithmetic_keeps_its_vectors(form):
    with layouts("cheapest"):
        arguments = dict(x=normal(16), out=normal(16), n=4096, first=3, FORM=form)
        llir = simt.compile_kernel(wrapped_copy, arguments, "cuda:90").llir
    assert len(re.findall(r"ld\.global\.v4", llir)) >= 2
