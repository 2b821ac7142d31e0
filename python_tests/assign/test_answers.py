"""Kernels whose numbers depend on layouts get the right ones, or stock's where only stock defines them."""

import numpy as np
import pytest
import triton
import triton.language as tl

from cases import gather_long_index
from examples.kernels.arrays import narrow, widen
from fuzz import numpy_language
from support.against_stock import assert_same_as_stock, both_vendors, normal, run, whole


@triton.jit
def tile(ROWS: tl.constexpr, COLS: tl.constexpr):
    return tl.arange(0, ROWS)[:, None] * COLS + tl.arange(0, COLS)[None, :]


def random_bytes(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


# Packed assembly


@triton.jit
def unpack_nibbles(w, out, M: tl.constexpr, K: tl.constexpr):
    a, b = tl.inline_asm_elementwise(
        "and.b32 $0, $4, 0x000f000f; shr.b32 $1, $4, 4; and.b32 $1, $1, 0x000f000f;"
        "shr.b32 $2, $4, 8; and.b32 $2, $2, 0x000f000f; shr.b32 $3, $4, 12; and.b32 $3, $3, 0x000f000f;",
        "=&r,=&r,=&r,=&r,r", [tl.load(w + tile(M, K))], (tl.int16, tl.int16),
        is_pure=True, pack=4)  # fmt: skip
    tl.store(out + tile(M, 2 * K), tl.join(a, b).reshape(M, K // 4, 4, 2).trans(0, 1, 3, 2).reshape(M, 2 * K))


@pytest.mark.parametrize(("rows", "depth", "num_warps"), [(16, 128, 4), (64, 32, 2), (4, 512, 8)])
def test_packed_assembly_gets_the_elements_that_stock_gives_it(rows, depth, num_warps):
    arguments = dict(w=random_bytes(rows, depth), out=np.zeros((rows, 2 * depth), np.int16), M=rows, K=depth)
    assert_same_as_stock(unpack_nibbles, arguments, "cuda:90", num_warps=num_warps)


@triton.jit
def rotate_bytes(x, out, TEXT: tl.constexpr, REGISTERS: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    y = tl.inline_asm_elementwise(TEXT, REGISTERS, [tl.load(x + tile(M, N))], tl.uint8, is_pure=True, pack=4)
    tl.store(out + tile(N, M), tl.trans(y).to(tl.int32))


@pytest.mark.parametrize(
    ("target", "text", "registers"),
    [
        ("cuda:90", "prmt.b32 $0, $1, 0, 0x0321;", "=r,r"),
        ("hip:gfx942", "v_alignbit_b32 $0, $1, $1, 8", "=v,v"),
    ],
)
def test_packed_assembly_before_a_transposed_store(target, text, registers):
    arguments = dict(x=random_bytes(32, 64), out=np.zeros((64, 32), np.int32), M=32, N=64)
    assert_same_as_stock(rotate_bytes, arguments | dict(TEXT=text, REGISTERS=registers), target)


@triton.jit
def fp4_matmul(w, x, out, steps, M: tl.constexpr, K: tl.constexpr):
    total = tl.zeros((M, M), tl.float32)
    for step in range(steps):
        # Four bytes hold eight weights. Each shift brings two of them to the sign, exponent and fraction of
        # a pair of halves, so a weight's place in the row depends on which bytes share the register.
        a, b = tl.inline_asm_elementwise(
            "{ .reg .b32 sign;"
            "shl.b32 $0, $4, 9; shl.b32 sign, $4, 12; and.b32 $0, $0, 0x0e000e00;"
            "lop3.b32 $0, $0, sign, 0x80008000, 0xf8;"
            "shl.b32 $1, $4, 5; shl.b32 sign, $4, 8; and.b32 $1, $1, 0x0e000e00;"
            "lop3.b32 $1, $1, sign, 0x80008000, 0xf8;"
            "shl.b32 $2, $4, 1; shl.b32 sign, $4, 4; and.b32 $2, $2, 0x0e000e00;"
            "lop3.b32 $2, $2, sign, 0x80008000, 0xf8;"
            "shr.b32 $3, $4, 3; and.b32 $3, $3, 0x0e000e00; lop3.b32 $3, $3, $4, 0x80008000, 0xf8; }",
            "=&r,=&r,=&r,=&r,r", [tl.load(w + step * M * K // 2 + tile(M, K // 2))], (tl.float16, tl.float16),
            is_pure=True, pack=4)  # fmt: skip
        weights = tl.join(a, b).reshape(M, K // 8, 4, 2).trans(0, 1, 3, 2).reshape(M, K) * 16384.0
        total = tl.dot(weights.to(tl.float16), tl.load(x + step * K * M + tile(K, M)), total)
    tl.store(out + tile(M, M), total)


@pytest.mark.parametrize(("size", "depth", "num_warps"), [(64, 64, 4), (32, 128, 2)])
def test_fp4_weights_unpacked_by_assembly_feed_a_dot(size, depth, num_warps):
    w, x = random_bytes(2, size, depth // 2), whole(2, depth, size, dtype=np.float16)
    arguments = dict(w=w, x=x, out=np.zeros((size, size), np.float32), steps=2, M=size, K=depth)
    assert_same_as_stock(fp4_matmul, arguments, "cuda:90", num_warps=num_warps)


# Scaled dots


@triton.jit
def scaled_dot(a, b, scale, out, A: tl.constexpr, B: tl.constexpr, M: tl.constexpr, K: tl.constexpr):
    left = tl.load(a + tile(M, K // 2 if A == "e2m1" else K))
    right = tl.load(b + tile(K // 2 if B == "e2m1" else K, M))
    exponents = tl.load(scale + tile(M, K // 32))
    if A == "fp16" or A == "bf16":
        product = tl.dot_scaled(left, None, A, right, exponents, B)
    else:
        product = tl.dot_scaled(left, exponents, A, right, None, B)
    tl.store(out + tile(M, M), product)


@both_vendors
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("wide", ["fp16", "bf16"])
@pytest.mark.parametrize("format", ["e5m2", "e4m3", "e2m1"])
def test_scaled_dot(format, wide, side, target):
    # Exponents near one keep the sums exact.
    codes = {
        "e5m2": random_bytes(32, 64) & 0x87 | 0x38,
        "e4m3": random_bytes(32, 64) & 0x8F | 0x30,
        "e2m1": random_bytes(32, 32),
    }[format]
    scale, numbers = random_bytes(32, 2, seed=1) % 5 + 125, narrow(whole(64, 32), wide)
    expected = numpy_language.dot_scaled(codes, scale, format, widen(numbers), None, wide)
    arguments = dict(a=codes, b=numbers, A=format, B=wide)
    if side == "right":
        arguments, expected = dict(a=numbers.T.copy(), b=codes.T.copy(), A=wide, B=format), expected.T
    arguments |= dict(scale=scale, out=np.zeros((32, 32), np.float32), M=32, K=64)
    np.testing.assert_array_equal(run(scaled_dot, arguments, target)["out"], expected)


# Masks on the way into a dot


@triton.jit
def dropout(q, k, v, keep, out, MASKED: tl.constexpr, N: tl.constexpr):
    at = tile(N, N)
    kept, values = tl.load(keep + at) != 0, tl.load(v + at)
    scores = tl.load(q + at) if MASKED == "load" else tl.dot(tl.load(q + at), tl.load(k + at))
    if MASKED == "right operand":
        values = tl.where(kept, values, 0.0)
    else:
        scores = tl.where(kept, scores, 0.0)
    tl.store(out + at, tl.dot(scores.to(tl.float16), values.to(tl.float16)))


@both_vendors
@pytest.mark.parametrize("size", [32, 64])
@pytest.mark.parametrize("masked", ["product", "load", "right operand"])
def test_mask_on_the_way_into_a_dot(masked, size, target):
    """A convert of booleans to a dot operand would become a buffer, which does not verify."""
    q, k, v = (whole(size, size, dtype=np.float16, seed=seed) for seed in range(3))
    keep = whole(size, size, dtype=np.int8, seed=3)
    arguments = dict(q=q, k=k, v=v, keep=keep, out=whole(size, size), MASKED=masked, N=size)
    scores, kept = widen(q) if masked == "load" else widen(q) @ k, keep != 0
    expected = scores @ (v * kept) if masked == "right operand" else scores * kept @ v
    np.testing.assert_array_equal(run(dropout, arguments, target)["out"], expected)


# Scans in three dimensions


@triton.jit
def outer_scan_sum(
    k, v, out, T: tl.constexpr, K: tl.constexpr, V: tl.constexpr, AXIS: tl.constexpr, REVERSE: tl.constexpr
):
    outer = tl.load(k + tile(T, K))[:, :, None] * tl.load(v + tile(T, V))[:, None, :]
    tl.store(out + tile(T, V), tl.sum(tl.cumsum(outer, AXIS, REVERSE), 1))


@both_vendors
@pytest.mark.parametrize(("axis", "reverse"), [(0, False), (0, True), (1, False), (2, True)])
@pytest.mark.parametrize(
    ("shape", "num_warps"), [((32, 16, 16), 4), ((16, 8, 8), 2), ((64, 4, 16), 8), ((8, 16, 4), 1)], ids=str
)
def test_scan_of_an_outer_product(shape, num_warps, axis, reverse, target):
    steps, keys, values = shape
    k, v = whole(steps, keys), whole(steps, values, seed=1)
    arguments = dict(k=k, v=v, out=np.zeros_like(v), T=steps, K=keys, V=values, AXIS=axis, REVERSE=reverse)
    expected = numpy_language.cumsum(k[:, :, None] * v[:, None, :], axis, reverse).sum(1)
    np.testing.assert_array_equal(
        run(outer_scan_sum, arguments, target, num_warps=num_warps)["out"], expected
    )


# What OptimizeThreadLocality rewrites. Stock gets most of these wrong, or aborts.


@triton.jit
def accumulate(x, out, steps, UPDATE: tl.constexpr):
    row = tl.arange(0, 4)
    state, history = tl.full((4,), 2, tl.float32), tl.zeros((4,), tl.float32)
    for step in range(steps):
        rows = tl.load(x + step * 4096 + tile(4, 1024))
        if UPDATE == "largest sum":
            state = tl.maximum(state, tl.sum(rows, 1))
        elif UPDATE == "less maxima":
            state -= tl.max(rows, 1)
        elif UPDATE == "last sum":
            state = tl.abs(tl.sum(rows, 1))
        elif UPDATE == "decayed":
            state = state * 0.5 + tl.sum(rows, 1)
        else:
            if UPDATE == "second user" or UPDATE == "result unused":
                history += state
            state += tl.sum(rows, 1)
    if UPDATE == "result twice":
        history = state * 3
    if UPDATE != "result unused":
        tl.store(out + row, state)
    tl.store(out + 4 + row, history)


STEPS = whole(3, 4, 1024)
SUMS = STEPS.sum(2)
STATE_AND_HISTORY = {
    "sum": (2 + SUMS.sum(0), 0),
    "largest sum": (SUMS.max(0), 0),
    "less maxima": (2 - STEPS.max(2).sum(0), 0),
    "last sum": (abs(SUMS[2]), 0),
    "decayed": (0.25 + SUMS[0] / 4 + SUMS[1] / 2 + SUMS[2], 0),
    "second user": (2 + SUMS.sum(0), 6 + 2 * SUMS[0] + SUMS[1]),
    "result unused": (0, 6 + 2 * SUMS[0] + SUMS[1]),
    "result twice": (2 + SUMS.sum(0), 6 + 3 * SUMS.sum(0)),
}


@both_vendors
@pytest.mark.parametrize("update", STATE_AND_HISTORY)
def test_reduce_in_a_loop(update, target):
    arguments = dict(x=STEPS, out=np.zeros((2, 4), np.float32), steps=3, UPDATE=update)
    expected = np.broadcast_arrays(*STATE_AND_HISTORY[update])
    np.testing.assert_array_equal(run(accumulate, arguments, target)["out"], expected)


@both_vendors
@pytest.mark.parametrize(("rows", "source", "picked"), [(4, 4, 256), (16, 32, 64), (1, 16, 1024)])
def test_gather_with_an_index_longer_than_its_source(rows, source, picked, target):
    table, picks = normal(rows, source), random_bytes(rows, picked).astype(np.int32) % source
    arguments = dict(table=table, picks=picks, dst=normal(rows, picked), R=rows, SRC=source, OUT=picked)
    found = run(gather_long_index.kernel, arguments, target)["dst"]
    np.testing.assert_array_equal(found, np.take_along_axis(table, picks, 1))


# TRITON_EXT_KEEP_ORDER


@triton.jit
def rms_norm(x, w, y, squares, rows, N: tl.constexpr, ROWS: tl.constexpr):
    row, col = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, N)
    at, inside = row[:, None] * N + col[None, :], (row < rows)[:, None]
    value = tl.load(x + at, inside, 0.0).to(tl.float32)
    total = tl.sum(value * value, 1)
    tl.store(squares + row, total, row < rows)
    tl.store(y + at, value * tl.rsqrt(total / N + 1e-6)[:, None] * tl.load(w + col)[None, :], inside)


@both_vendors
@pytest.mark.parametrize("rows", [1, 15, 16])
def test_keep_order_gives_a_row_stocks_sum_in_every_batch(rows, target):
    x = normal(16, 512, dtype=np.float16)
    arguments = dict(x=x, w=x[0].copy(), y=x.copy(), squares=normal(16), rows=rows, N=512, ROWS=8)
    assert_same_as_stock(rms_norm, arguments, target, "keep-order", grid=(2,))


@triton.jit
def fold(x, weights, out, HOW: tl.constexpr, AXIS: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    # Operands of two widths and orders leave a choice of layouts.
    value = tl.load(x + tile(M, N)).to(tl.float32) * tl.trans(tl.load(weights + tile(N, M)))
    if HOW == "scan":
        tl.store(out + tile(M, N), tl.cumsum(value, AXIS))
    elif AXIS is None:
        tl.store(out, tl.sum(value))
    else:
        result = tl.sum(value, AXIS) if HOW == "sum" else tl.argmax(value, AXIS, HOW == "first argmax")
        tl.store(out + tl.arange(0, M if AXIS else N), result)


SHAPES = pytest.mark.parametrize("shape", [(8, 256), (64, 32)], ids=str)


def assert_folds_as_stock(x, weights, how, axis, target):
    rows, cols = x.shape
    arguments = dict(x=x, weights=weights, out=normal(rows, cols), HOW=how, AXIS=axis, M=rows, N=cols)
    assert_same_as_stock(fold, arguments, target, "keep-order")


@both_vendors
@SHAPES
@pytest.mark.parametrize(("how", "axis"), [("sum", 0), ("sum", 1), ("sum", None), ("scan", 0), ("scan", 1)])
def test_keep_order_rounds_as_stock_does(how, axis, shape, target):
    assert_folds_as_stock(normal(*shape, dtype=np.float16), normal(*shape[::-1], seed=1), how, axis, target)


@both_vendors
@SHAPES
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("how", ["first argmax", "any argmax"])
def test_keep_order_picks_stocks_winner_among_ties_and_nans(how, axis, shape, target):
    x = whole(*shape, dtype=np.float16)
    x[normal(*shape, seed=1) > 2] = np.nan
    assert_folds_as_stock(x, np.ones(shape[::-1], np.float32), how, axis, target)


@both_vendors
def test_keep_order_sums_over_a_loop_as_stock_does(target):
    arguments = dict(x=normal(3, 4, 1024), out=normal(2, 4), steps=3, UPDATE="sum")
    assert_same_as_stock(accumulate, arguments, target, "keep-order")
