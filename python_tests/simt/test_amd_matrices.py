"""AMD's matrix instructions, and the loads that feed them, on stock's code against NumPy."""

import re
from dataclasses import replace

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.kernels.arrays import narrow
from support.against_stock import whole
from triton_ext import host, simt
from triton_ext.simt.small_floats import FORMATS

since_3_8 = pytest.mark.skipif(host.RELEASE < 308, reason="older releases choose other instructions")
SMALL = {"e4m3": tl.float8e4nv, "e5m2": tl.float8e5, "e4m3fnuz": tl.float8e4b8, "e5m2fnuz": tl.float8e5b16}


@triton.jit
def tile(M: tl.constexpr, N: tl.constexpr):
    return tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]


@triton.jit
def multiply(a, b, c, A: tl.constexpr, B: tl.constexpr, SHAPE: tl.constexpr, PRECISION: tl.constexpr):
    M: tl.constexpr = SHAPE // 1000000
    N: tl.constexpr = SHAPE // 1000 % 1000
    K: tl.constexpr = SHAPE % 1000
    left, right, start = tl.load(a + tile(M, K)), tl.load(b + tile(K, N)), tl.load(c + tile(M, N))
    if A is not None:
        left, right = left.to(A, bitcast=True), right.to(B, bitcast=True)
    tl.store(c + tile(M, N), tl.dot(left, right, start, input_precision=PRECISION, out_dtype=start.dtype))


def stored(numbers, name):
    if name in FORMATS:
        return FORMATS[name].encode(numbers, saturate=False)
    return narrow(numbers, {"i8": np.int8, "i32": np.int32, "fp64": np.float64}.get(name, name))


def product(gpu, types, shape, a, b, c, precision="ieee"):
    """Return the program's text and its result."""
    (first, second, result), (m, n, k) = types.split(), shape
    arguments = dict(a=stored(a, first), b=stored(b, second), c=stored(c, result), PRECISION=precision)
    arguments |= dict(A=SMALL.get(first), B=SMALL.get(second), SHAPE=(m * 1000 + n) * 1000 + k)
    program = simt.compile_kernel(multiply, arguments, f"hip:{gpu}", num_warps=1 if min(m, n) < 32 else 2)
    simt.execute(program, (1,), arguments)
    return program.llir, arguments["c"]


@pytest.mark.parametrize(
    ("gpu", "types", "shape", "instruction"),
    [
        ("gfx942", "fp32 fp32 fp32", (32, 32, 16), "mfma.f32.32x32x2f32"),
        ("gfx942", "fp32 fp32 fp32", (16, 16, 16), "mfma.f32.16x16x4f32"),
        ("gfx942", "fp64 fp64 fp64", (16, 32, 16), "mfma.f64.16x16x4f64"),
        ("gfx942", "bf16 bf16 fp32", (16, 16, 32), "mfma.f32.16x16x16bf16.1k"),
        ("gfx942", "i8 i8 i32", (32, 32, 32), "mfma.i32.32x32x16.i8"),
        ("gfx942", "e4m3fnuz e5m2fnuz fp32", (16, 16, 32), "mfma.f32.16x16x32.bf8.fp8"),
        ("gfx942", "fp16 fp16 fp32", (4, 64, 64), "mfma.f32.4x4x4f16"),
        ("gfx942", "fp32 fp32 fp32", (64, 4, 16), "mfma.f32.4x4x1f32"),
        ("gfx942", "fp16 fp16 fp32", (8, 8, 4), "fdot2"),
        ("gfx942", "i8 i8 i32", (8, 8, 4), "sdot4"),
        ("gfx950", "bf16 bf16 fp32", (8, 8, 4), "fdot2.f32.bf16"),
        ("gfx950", "fp16 fp16 fp32", (32, 32, 32), "mfma.f32.32x32x16.f16"),
        ("gfx950", "bf16 bf16 fp32", (16, 16, 64), "ds.read.tr16.b64"),
        ("gfx950", "i8 i8 i32", (16, 16, 64), "mfma.i32.16x16x64.i8"),
        ("gfx950", "e5m2 e4m3 fp32", (32, 32, 16), "mfma.f32.32x32x16.fp8.bf8"),
        ("gfx950", "e4m3 e5m2 fp32", (32, 32, 64), "mfma.scale.f32.32x32x64.f8f6f4"),
        ("gfx1100", "fp16 fp16 fp32", (32, 32, 32), "wmma.f32.16x16x16.f16"),
        ("gfx1100", "bf16 bf16 fp32", (16, 16, 16), "wmma.f32.16x16x16.bf16"),
        ("gfx1100", "fp16 fp16 fp16", (32, 16, 32), "wmma."),
        ("gfx1100", "i8 i8 i32", (16, 32, 32), "wmma.i32.16x16x16.iu8"),
    ],
)
@since_3_8
def test_a_product_of_whole_numbers_is_exact(gpu, types, shape, instruction):
    m, n, k = shape
    a, b, c = whole(m, k), whole(k, n, seed=1), whole(m, n, seed=2)
    llir, found = product(gpu, types, shape, a, b, c)
    assert f"@llvm.amdgcn.{instruction}" in llir
    np.testing.assert_array_equal(found, a @ b + c)


def test_xf32_keeps_ten_bits_of_a_fraction():
    a = whole(32, 32) * np.float32(1 + 2**-10 + 2**-12)
    _, found = product("gfx942", "fp32 fp32 fp32", (32, 32, 32), a, np.eye(32), a * 0, "tf32")
    np.testing.assert_array_equal(found, (a.view(np.uint32) & 0xFFFFE000).view(np.float32))


@triton.jit
def scaled(a, b, s, t, c, A: tl.constexpr, B: tl.constexpr, SIDE: tl.constexpr, ALONG_K: tl.constexpr):
    SHRINK_A: tl.constexpr = 2 if A == "e2m1" else 1
    SHRINK_B: tl.constexpr = 2 if B == "e2m1" else 1
    left = tl.load(a + (tile(SIDE, 256 // SHRINK_A) if ALONG_K else tile(SIDE // SHRINK_A, 256)))
    right = tl.load(b + tile(256 // SHRINK_B, SIDE))
    first, second = tl.load(s + tile(SIDE, 8)), tl.load(t + tile(SIDE, 8))
    tl.store(c + tile(SIDE, SIDE), tl.dot_scaled(left, first, A, right, second, B, lhs_k_pack=ALONG_K))


@since_3_8
@pytest.mark.parametrize(
    ("first", "second", "side", "along_k"),
    [("e4m3", "e2m1", 32, True), ("e2m1", "e5m2", 16, True), ("e2m1", "e2m1", 32, False)],
)
def test_each_block_of_a_scaled_product_has_its_own_scale(first, second, side, along_k):
    def packed(numbers, name, axis):
        codes = np.moveaxis(stored(numbers, name), axis, 0)
        return np.moveaxis(codes[0::2] | codes[1::2] << 4 if name == "e2m1" else codes, 0, axis).copy()

    a, b, (s, t) = whole(side, 256), whole(256, side, seed=1), whole(2, side, 8, seed=2)
    arguments = dict(a=packed(a, first, int(along_k)), b=packed(b, second, 0), c=whole(side, side))
    arguments |= dict(s=np.uint8(127 + s), t=np.uint8(127 + t), A=first, B=second, SIDE=side, ALONG_K=along_k)
    program = simt.compile_kernel(scaled, arguments, "hip:gfx950", num_warps=2)
    assert "mfma.scale" in program.llir
    assert along_k or "ds.read.tr4" in program.llir
    simt.execute(program, (1,), arguments)
    np.testing.assert_array_equal(arguments["c"], a * 2 ** s.repeat(32, 1) @ (b * 2 ** t.repeat(32, 1).T))


@triton.jit
def long_product(a, b, c, K):
    at, total = tl.arange(0, 64), tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + at[:, None] * K + at[None, :] + k, at[None, :] + k < K, 0.0)
        total += tl.dot(left, tl.load(b + k * 64 + tile(64, 64), at[:, None] + k < K))
    tl.store(c + tile(64, 64), total)


@since_3_8
@pytest.mark.parametrize("buffer_ops", [True, False])
def test_loads_into_shared_memory_must_be_awaited(buffer_ops):
    a, b = whole(64, 208, dtype=np.float16), whole(208, 64, dtype=np.float16, seed=1)
    arguments = dict(a=a, b=b, c=whole(64, 64), K=208)
    program = simt.compile_kernel(long_product, arguments, "hip:gfx950", buffer_ops=buffer_ops, num_stages=3)
    assert ("buffer.load.async.lds" if buffer_ops else "global.load.async.lds") in program.llir
    simt.execute(program, (1,), arguments)
    np.testing.assert_array_equal(arguments["c"], a.astype(float) @ b)
    hasty = re.sub(r"(?<=wait.asyncmark\(i16 )\d+", lambda count: str(int(count[0]) + 1), program.llir)
    with pytest.raises(simt.Race, match="is read before the wait"):
        simt.execute(replace(program, llir=hasty), (1,), arguments)


def test_a_modifier_that_is_not_modelled_is_refused():
    arguments = dict(a=whole(32, 32), b=whole(32, 32), c=whole(32, 32), A=None, B=None, SHAPE=32032032)
    program = simt.compile_kernel(multiply, arguments | dict(PRECISION="ieee"), "hip:gfx942")
    swizzled = re.sub(r"(call .*mfma.*)i32 0\)", r"\1i32 1)", program.llir)
    with pytest.raises(simt.UnknownInstruction, match="modifiers"):
        simt.execute(replace(program, llir=swizzled), (1,), arguments)


@triton.jit
def wide_product(a, b, c, K):
    row, inner, total = tl.arange(0, 256), tl.arange(0, 64), tl.zeros((256, 128), tl.float32)
    for k in range(0, K, 64):
        left = tl.load(a + row[:, None] * K + inner[None, :] + k)
        total = tl.dot(left, tl.load(b + k * 128 + tile(64, 128)), total)
    tl.store(c + tile(256, 128), total)


@since_3_8
def test_waves_may_run_a_barrier_apart_but_must_all_pass_as_many():
    a, b = whole(256, 192, dtype=np.float16), whole(192, 128, dtype=np.float16, seed=1)
    arguments = dict(a=a, b=b, c=whole(256, 128), K=192)
    program = simt.compile_kernel(wide_product, arguments, "hip:gfx942", buffer_ops=False, num_warps=8)
    *_, last = lone = list(re.finditer(r"(?<=\n).*s\.barrier.*\n(?=  br label)", program.llir))
    assert len(lone) >= 2
    simt.execute(program, (1,), arguments)
    np.testing.assert_array_equal(arguments["c"], a.astype(float) @ b)
    uneven = replace(program, llir=program.llir[: last.start()] + program.llir[last.end() :])
    with pytest.raises(simt.ExecutionError, match="only some threads of a program reach a barrier"):
        simt.execute(uneven, (1,), arguments)
