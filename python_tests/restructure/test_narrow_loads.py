"""A load whose elements come in runs takes one element of each."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

from restructure.trial import run
from support.against_stock import both_vendors, normal, whole
from triton_ext.host import RELEASE

NAME = "narrow-loads"


@triton.jit
def scale_tile(
    x,
    scales,
    out,
    start,
    limit,
    group,
    FORM: tl.constexpr,
    DOT: tl.constexpr,
    M: tl.constexpr,
    N: tl.constexpr,
):
    m, n = tl.arange(0, M)[:, None], tl.arange(0, N)[None, :]
    middle = scales + 4096
    rows = middle + m * N
    if FORM == "columns":
        s = tl.load(rows + n // 16)
    elif FORM == "rows":
        s = tl.load(middle + m // 32 * N + n)
    elif FORM == "blocks":
        s = tl.load(middle + m // 4 * N + n // 8)
    elif FORM == "one for the row":
        s = tl.load(rows + (tl.program_id(0) * N + n) // (2 * N))
    elif FORM == "group of 24":
        s = tl.load(rows + n // 24)
    elif FORM == "group at run time":
        s = tl.load(rows + n // group)
    elif FORM == "shifted, below zero":
        s = tl.load(rows + ((n + start) >> 4))
    elif FORM == "late range":
        s = tl.load(rows + tl.arange(8, 8 + N)[None, :] // 16)
    elif FORM == "wrapped":
        s = tl.load(rows + (n + 16) % group // 32)
    elif FORM == "wide index":
        s = tl.load(rows + n.to(tl.int64) // 16)
    elif FORM == "masked":
        s = tl.load(rows + n // 32, (n < limit) & (m != 3), m.to(scales.dtype.element_ty))
    elif FORM == "transposed":
        s = tl.load(middle + tl.trans(tl.arange(0, N)[:, None] // 16 + tl.arange(0, M)[None, :] * N))
    elif FORM == "indirect":
        s = tl.load(rows + tl.load(rows + n // 16).to(tl.int32))
    elif FORM == "divided, below zero":
        s = tl.load(rows + (n + start) // 16, n != limit + 1, 0)
    elif FORM == "overflowed, then masked":
        s = tl.load(rows + ((tl.num_programs(0) * 65536 * 32768 + n) // 16 & 127))
    elif FORM == "hashed":
        s = tl.load(rows + 16 + ((tl.program_id(0) + 3) * 0x30000000 + n) % 256 // 16)
    elif FORM == "unknown sign":
        s = tl.load(rows + (n + limit) // 16)
    elif FORM == "out of step":
        s = tl.load(rows + (n + 1) // 16)
    elif FORM == "group of 3":
        s = tl.load(rows + n // 3)
    elif FORM == "mask cuts runs":
        s = tl.load(rows + n // 16, n <= limit, 7)
    elif FORM == "fill varies":
        s = tl.load(rows + n // 16, m < 2, n.to(scales.dtype.element_ty))
    elif FORM == "volatile":
        s = tl.load(rows + n // 16, volatile=True)
    elif FORM == "written":
        s = tl.load(rows + n // 16)
        tl.store(scales, 1)
    v = tl.load(x + m * N + n)
    scaled = v * (s.to(tl.float32) * 2 + m) + s
    if DOT:
        scaled = tl.dot(scaled.to(tl.float16), v.to(tl.float16))
    tl.store(out + m * N + n, scaled)


NARROWED = [
    "columns", "rows", "blocks", "one for the row", "group of 24", "group at run time", "shifted, below zero",
    "late range", "wrapped", "wide index", "masked", "transposed", "indirect",
]  # fmt: skip
LEFT = [
    "divided, below zero", "unknown sign", "out of step", "group of 3", "mask cuts runs", "fill varies",
    "volatile", "written", "overflowed, then masked", "hashed",
]  # fmt: skip
# Triton itself takes these quotients to come in runs, so the layout decides which elements are wrong.
WRONG_IN_STOCK = ["divided, below zero", "overflowed, then masked", "hashed"]


def assert_as_stock(form, target, mode="cheapest", dtype=np.float32, shape=(32, 128), num_warps=4, dot=False):
    scales = np.random.default_rng(1).integers(0, 100, 8192 + 2 * np.prod(shape)).astype(dtype)
    arguments = dict(x=whole(*shape), scales=scales, out=np.zeros(shape, np.float32), FORM=form)
    arguments |= dict(start=-32, limit=48, group=48, DOT=dot, M=shape[0], N=shape[1])
    stock, ours = (run(scale_tile, arguments, target, side, num_warps=num_warps) for side in ("stock", mode))
    if form not in WRONG_IN_STOCK:
        np.testing.assert_array_equal(ours.out, stock.out)
    return ours


@pytest.mark.parametrize("form", NARROWED)
def test_runs_are_loaded_once(form):
    assert NAME in assert_as_stock(form, "cuda:90").rewrites


@both_vendors
@pytest.mark.parametrize("form", ["blocks", "masked"])
def test_runs_that_go_into_a_dot_are_loaded_once(form, target):
    assert NAME in assert_as_stock(form, target, dot=True, shape=(64, 64)).rewrites


def test_other_loads_are_left_to_llvm_on_amd():
    assert not assert_as_stock("columns", "hip:gfx942").rewrites


@pytest.mark.parametrize(
    ("form", "dtype", "shape", "num_warps"),
    [
        ("columns", np.uint8, (2, 2048) if RELEASE >= 308 else (32, 128), 2),
        ("rows", np.float16, (64, 256), 8),
        ("blocks", np.int64, (16, 16), 1),
    ],
)
def test_any_layouts_will_do(form, dtype, shape, num_warps):
    assert NAME in assert_as_stock(form, "cuda:90", "random", dtype, shape, num_warps).rewrites


@pytest.mark.once
@pytest.mark.parametrize("form", LEFT)
def test_loads_without_proved_runs_are_left_alone(form):
    assert not assert_as_stock(form, "cuda:90").rewrites


def test_kept_order_leaves_loads_alone():
    assert not assert_as_stock("columns", "cuda:90", "keep-order").rewrites


@triton.jit
def scale_in_place(scales, out, N: tl.constexpr):
    n = tl.arange(0, N)
    tl.store(out + n, tl.load(scales + n // 4 * 4) + tl.load(out + n))


@pytest.mark.parametrize("mode", ["cheapest", "random"])
def test_a_store_through_another_argument_stays_after_the_load(mode):
    both = normal(1024)
    trial = run(scale_in_place, dict(scales=both, out=both, N=1024), "cuda:90", mode)
    assert NAME in trial.rewrites
    np.testing.assert_array_equal(trial.out, both + both[::4].repeat(4))


@triton.jit
def grouped_matmul(
    a, w, scales, out, depth, GROUP: tl.constexpr, CARRIED: tl.constexpr, M: tl.constexpr, K: tl.constexpr
):
    m, k = tl.arange(0, M), tl.arange(0, K)
    total, rows = tl.zeros((M, M), tl.float32), k[:, None]
    for step in range(tl.cdiv(depth, K)):
        if not CARRIED:
            rows = step * K + k[:, None]
        left = tl.load(a + m[:, None] * depth + step * K + k[None, :])
        scale = tl.load(scales + rows // GROUP * M + m[None, :])
        total = tl.dot(left, tl.load(w + rows * M + m[None, :]).to(tl.float16) * scale, total)
        rows += K
    tl.store(out + m[:, None] * M + m[None, :], total)


@pytest.mark.parametrize("target", ["cuda:80", "cuda:90", "hip:gfx942", "hip:gfx950"])
@pytest.mark.parametrize(("group", "carried"), [(32, False), (32, True), (128, False)])
def test_group_scales_of_a_matmul_stay_pipelined(group, carried, target):
    size, depth = 64, 256
    a, w = whole(size, depth, dtype=np.float16), whole(depth, size, dtype=np.int8, seed=1)
    scales = whole(depth // group, size, dtype=np.float16, seed=2)
    arguments = dict(a=a, w=w, scales=scales, out=np.zeros((size, size), np.float32), depth=depth)
    arguments |= dict(GROUP=group, CARRIED=carried, M=size, K=64)
    stock, ours = (run(grouped_matmul, arguments, target, side) for side in ("stock", "cheapest"))
    assert NAME in ours.rewrites
    np.testing.assert_array_equal(ours.out, np.float32(a) @ np.float32(w * scales.repeat(group, 0)))

    def loads_ahead(ttgir):
        return len(re.findall(r"tt\.load|buffer_load|async_copy_global", ttgir.split("scf.for")[0]))

    assert loads_ahead(ours.ttgir) >= loads_ahead(stock.ttgir) > 0
