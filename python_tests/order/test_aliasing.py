"""Any two pointers may be one array: where stock's code orders two accesses, so does ours."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from support.against_stock import assert_same_as_stock, both_vendors, normal, run, whole
from triton_ext import simt

# A few roundings of fp16, since the two sides sum in different orders.
HALF = 4e-3


@triton.jit
def softmax(out, x, x_stride, out_stride, n, BLOCK: tl.constexpr):
    row, col = tl.program_id(0), tl.arange(0, BLOCK)
    value = tl.load(x + row * x_stride + col, col < n, -float("inf")).to(tl.float32)
    value = tl.exp(value - tl.max(value, 0))
    tl.store(out + row * out_stride + col, value / tl.sum(value, 0), col < n)


def softmax_in_place(n=256):
    x = normal(2, n, dtype=np.float16)
    return dict(out=x, x=x, x_stride=n, out_stride=n, n=n, BLOCK=n)


@both_vendors
@pytest.mark.parametrize("n", [128, 256, 512])
def test_softmax_in_place_with_a_stride_argument_for_each_pointer(n, target):
    assert_same_as_stock(softmax, softmax_in_place(n), target, tolerance=HALF, grid=(2,))


@triton.jit
def rms_norm_backward(
    dy, dy_stride, dx, dx_stride, x, x_stride, w, scales, dw, rows, ROWS: tl.constexpr, N: tl.constexpr
):
    col = tl.arange(0, N)[None, :]
    weight, total = tl.load(w + col), tl.zeros((N,), tl.float32)
    for start in range(0, rows, ROWS):
        row = start + tl.arange(0, ROWS)[:, None]
        gradient = tl.load(dy + row * dy_stride + col, row < rows, 0.0).to(tl.float32)
        scale = tl.load(scales + row, row < rows, 0.0)
        normed = tl.load(x + row * x_stride + col, row < rows, 0.0).to(tl.float32) * scale
        weighted = gradient * weight
        change = scale * (weighted - normed * tl.sum(weighted * normed, 1, keep_dims=True) / N)
        total += tl.sum(gradient * normed, 0) if ROWS > 1 else (gradient * normed).reshape(N)
        tl.store(dx + row * dx_stride + col, change, row < rows)
    tl.store(dw + tl.arange(0, N), total)


def rms_norm_backward_in_place(block=4, n=128):
    rows = 2 * block
    dy, x, w = (normal(count, n, dtype=np.float16, seed=seed) for seed, count in enumerate((rows, rows, 1)))
    sizes = dict(dy_stride=n, dx_stride=n, x_stride=n, rows=rows, ROWS=block, N=n)
    return dict(dy=dy, dx=dy, x=x, w=w, scales=normal(rows), dw=normal(n), **sizes)


@both_vendors
@pytest.mark.parametrize(("block", "n"), [(1, 512), (2, 128), (4, 64), (16, 64)])
def test_rms_norm_backward_overwrites_its_gradient(block, n, target):
    assert_same_as_stock(rms_norm_backward, rms_norm_backward_in_place(block, n), target, tolerance=HALF)


@triton.jit
def append(k, cache, length, H: tl.constexpr, D: tl.constexpr, S: tl.constexpr):
    n = tl.load(length)
    at = tl.arange(0, H)[:, None] * D + tl.arange(0, D)[None, :]
    tl.store(cache + at * S + n, tl.load(k + at))
    tl.store(length, n + 1)


def append_fourth():
    k, cache = normal(8, 128, dtype=np.float16), np.zeros((8, 128, 16), np.float16)
    return dict(k=k, cache=cache, length=np.array([3], np.int32), H=8, D=128, S=16)


@both_vendors
def test_scalar_read_at_the_top_and_raised_at_the_bottom(target):
    assert_same_as_stock(append, append_fourth(), target)


@triton.jit
def rotate_half(out, x, cos, sin, M: tl.constexpr, D: tl.constexpr):
    row, k = tl.arange(0, M)[:, None], tl.arange(0, D)[None, :]
    a = tl.load(x + row * D + k).to(tl.float32)
    b = tl.load(x + row * D + (k + D // 2) % D).to(tl.float32)
    c, s = tl.load(cos + k), tl.load(sin + k)
    tl.store(out + row * D + k, tl.where(k < D // 2, a * c - b * s, a * c + b * s))


def rotate_half_in_place():
    x = normal(8, 128, dtype=np.float16)
    return dict(out=x, x=x, cos=np.cos(normal(128)), sin=np.sin(normal(128)), M=8, D=128)


@both_vendors
def test_in_place_at_offsets_rotated_within_a_row(target):
    assert_same_as_stock(rotate_half, rotate_half_in_place(), target, tolerance=HALF)


@triton.jit
def transpose(out, x, out_stride, x_stride, N: tl.constexpr):
    row, col = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    tl.store(out + col * out_stride + row, tl.load(x + row * x_stride + col))


def transpose_in_place(n=32):
    x = normal(n, n)
    return dict(out=x, x=x, out_stride=n, x_stride=n, N=n)


@both_vendors
@pytest.mark.parametrize("n", [16, 32, 64])
def test_transposition_in_place(n, target):
    assert_same_as_stock(transpose, transpose_in_place(n), target)


@triton.jit
def read_back(src, scratch, out, R: tl.constexpr, C: tl.constexpr):
    at = tl.arange(0, R)[:, None] * C + tl.arange(0, C)[None, :]
    tl.store(scratch + at, tl.load(src + at).to(tl.float32) * 3)
    tl.store(out + at, (tl.load(scratch + at) + 1).to(tl.float16))


@both_vendors
def test_a_store_read_back_through_one_argument(target):
    """A barrier is required although stock races."""
    src = whole(8, 256, dtype=np.float16)
    arguments = dict(src=src, scratch=normal(8, 256), out=np.zeros_like(src), R=8, C=256)
    np.testing.assert_array_equal(run(read_back, arguments, target)["out"], src * 3 + 1)


@triton.jit
def widen(narrow, wide):
    """Stock converts between these two accesses, with a barrier that we have no other need of."""
    at = tl.arange(0, 1024)
    tl.store(wide + at, tl.load(narrow + at))


def reversal(**more):
    x = normal(256)
    return dict(out=x, x=x, narrow=whole(1024, dtype=np.int8), wide=np.zeros(1024, np.int64)) | more


@triton.jit
def reverse_either(out, other, x, narrow, wide, flag, FIRST: tl.constexpr):
    at = tl.arange(0, 256)
    source = tl.where(flag == 0, x, other) if FIRST else tl.where(flag != 0, other, x)
    value = tl.load(source + at)
    widen(narrow, wide)
    tl.store(x + (255 - at), value)
    tl.store(out + 256 + at, value)


@both_vendors
@pytest.mark.parametrize("first", [True, False])
def test_a_select_of_pointers_may_be_either(first, target):
    arguments = reversal(out=normal(512), other=normal(256, seed=1), flag=0, FIRST=first)
    assert_same_as_stock(reverse_either, arguments, target)


@triton.jit
def reverse(out, x, narrow, wide, count, BETWEEN: tl.constexpr):
    at = tl.arange(0, 256)
    value = tl.load(x + at)
    if BETWEEN == "convert in a branch":
        if count > 0:
            widen(narrow, wide)
    elif BETWEEN == "convert in a loop":
        for _ in range(count):
            widen(narrow, wide)
    else:
        widen(narrow, wide)
        if BETWEEN == "barrier in a branch":  # noqa: SIM102, the outer test is made at compile time
            if count > 0:
                tl.debug_barrier()
        if BETWEEN == "barrier in a loop":
            for _ in range(count):
                tl.debug_barrier()
    tl.store(out + (255 - at), value)


@both_vendors
@pytest.mark.parametrize("between", ["barrier in a branch", "barrier in a loop"])
def test_a_barrier_on_a_path_not_taken_orders_nothing(between, target):
    assert_same_as_stock(reverse, reversal(count=0, BETWEEN=between), target)


@both_vendors
@pytest.mark.parametrize("between", ["convert in a branch", "convert in a loop"])
def test_what_stock_orders_on_only_some_paths_is_ordered_on_those(between, target):
    assert_same_as_stock(reverse, reversal(count=2, BETWEEN=between), target)


def barriers(kernel, arguments, target):
    """Count the barriers executed with an array for each argument, as TRITON_EXT_DISJOINT requires."""
    apart = {
        name: np.copy(value) if isinstance(value, np.ndarray) else value for name, value in arguments.items()
    }
    with layouts("cheapest"):
        return simt.launch(kernel, (1,), apart, target).barriers


@both_vendors
@pytest.mark.parametrize(
    ("kernel", "build"),
    [
        (softmax, softmax_in_place),
        (rms_norm_backward, rms_norm_backward_in_place),
        (append, append_fourth),
        (rotate_half, rotate_half_in_place),
        (transpose, transpose_in_place),
    ],
)
def test_disjoint_never_costs_a_barrier(kernel, build, target, monkeypatch):
    cautious = barriers(kernel, build(), target)
    monkeypatch.setenv("TRITON_EXT_DISJOINT", kernel.__name__)
    assert barriers(kernel, build(), target) <= cautious


@both_vendors
def test_disjoint_saves_a_barrier_in_the_kernels_that_it_matches(target, monkeypatch):
    arguments = reversal(count=0, BETWEEN="convert")
    monkeypatch.setenv("TRITON_EXT_DISJOINT", "softmax")
    assert barriers(reverse, arguments, target) > 0
    monkeypatch.setenv("TRITON_EXT_DISJOINT", "reverse")
    assert barriers(reverse, arguments, target) == 0


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < n) + tl.load(y + at, at < n), at < n)


@both_vendors
@pytest.mark.parametrize(("n", "block"), [(1024, 1024), (1000, 1024), (32, 32)])
def test_a_vector_add_has_no_barrier(n, block, target):
    arguments = dict(x=normal(n), y=normal(n), out=normal(n), n=n, BLOCK=block)
    assert barriers(add, arguments, target) == 0


@triton.jit
def transposed(x, out, M: tl.constexpr, N: tl.constexpr):
    row, col = tl.arange(0, M), tl.arange(0, N)
    tl.store(out + col[:, None] * M + row[None, :], tl.trans(tl.load(x + row[:, None] * N + col[None, :])))


@both_vendors
def test_a_kernel_that_stock_runs_without_a_barrier_gets_none(target):
    assert barriers(transposed, dict(x=normal(2, 4), out=normal(4, 2), M=2, N=4), target) == 0


@triton.jit
def centre_then_peek(y, out, SCALAR: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    row = tl.arange(0, M)
    at = y + row[:, None] * N + tl.arange(0, N)[None, :]
    tile = tl.load(at)
    tl.store(at, tile - tl.max(tile, 1)[:, None])
    if SCALAR:
        tl.store(out, tl.load(y + (M - 1) * N))
    else:
        tl.store(out + row, tl.load(y + row * N + 1))


@pytest.mark.parametrize("scalar", [False, True])
def test_what_stock_reads_back_in_the_warp_that_wrote_it_stays_in_order(scalar):
    """The executor cannot judge: it also flags the copies that stock loads and never uses."""
    arguments = dict(y=normal(4, 512), out=normal(4), SCALAR=scalar, M=4, N=512)
    with layouts("cheapest"):
        ttgir = simt.compile_kernel(centre_then_peek, arguments, "cuda:90").ttgir
    layout, between = re.search(r"tt\.store .*4x512.*(#\w+)>\n((?s:.*?))tt\.load", ttgir).groups()
    assert "barrier" in between or re.search(rf"{layout} = .*warpsPerCTA = \[1, 4\]", ttgir)


@triton.jit
def overlapping_rows(x, stride, ATOMIC: tl.constexpr):
    col = tl.arange(0, 512)[None, :]
    at = x + tl.arange(0, 4)[:, None] * stride + col
    old = tl.load(at)
    centred = old - tl.max(old, 1)[:, None]
    if ATOMIC:
        tl.atomic_add(at, centred)
    else:
        tl.store(at, centred, col < stride)


@pytest.mark.parametrize(("stride", "atomic"), [(496, False), (0, True)])
def test_rows_may_overlap_under_a_stride_that_is_known_only_at_run_time(stride, atomic):
    assert_same_as_stock(overlapping_rows, dict(x=whole(4, 512), stride=stride, ATOMIC=atomic), "cuda:90")
