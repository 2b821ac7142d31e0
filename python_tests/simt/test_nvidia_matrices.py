"""NVIDIA's matrix instructions, on stock's code against NumPy."""

import re
from dataclasses import replace

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.kernels.arrays import narrow
from support.against_stock import normal, whole
from triton_ext import simt
from triton_ext.simt import small_floats

FP8 = {"e5m2": tl.float8e5, "e4m3": tl.float8e4nv}
DTYPES = {"f16": np.float16, "tf32": np.float32, "f32": np.float32, "f64": np.float64}
DTYPES |= {"s8": np.int8, "s32": np.int32}


@triton.jit
def tile(base, ROWS: tl.constexpr, COLUMNS: tl.constexpr, BY_COLUMN: tl.constexpr):
    row, column = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    return base + (row + column * ROWS if BY_COLUMN else row * COLUMNS + column)


@triton.jit
def multiply_add(a, b, c, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, FORM: tl.constexpr,
                 LEFT: tl.constexpr, RIGHT: tl.constexpr):  # fmt: skip
    left, right = tl.load(tile(a, M, K, FORM[0] == "T")), tl.load(tile(b, K, N, FORM[1] == "T"))
    if LEFT is not None:
        left, right = left.to(LEFT, bitcast=True), right.to(RIGHT, bitcast=True)
    out = tile(c, M, N, False)
    tl.store(out, tl.dot(left, right, tl.load(out), out_dtype=c.dtype.element_ty))


def encoded(numbers, name):
    if name in FP8:
        return small_floats.FORMATS[name].encode(numbers, saturate=False)
    return narrow(numbers, name) if name == "bf16" else numbers.astype(DTYPES[name])


def multiply(target, types, a, b, c, form="NT", edit=str, **options):
    """Return the result, and the IR. `types` are as in PTX: the sum's, and each factor's."""
    total, left, right = types.split(".")
    a, b = (np.ascontiguousarray(x.T if order == "T" else x) for x, order in zip((a, b), form, strict=True))
    arguments = dict(a=encoded(a, left), b=encoded(b, right), c=encoded(c, total), FORM=form)
    arguments |= dict(M=len(c), N=c.shape[1], K=a.size // len(c), LEFT=FP8.get(left), RIGHT=FP8.get(right))
    program = simt.compile_kernel(multiply_add, arguments, target, **options)
    simt.execute(replace(program, llir=edit(program.llir)), (1,), arguments)
    return arguments["c"], program.llir


def check_product(target, types, m, n, k, form="NT", **options):
    a, b, c = whole(m, k, seed=1), whole(k, n, seed=2), whole(m, n, seed=3)
    found, llir = multiply(target, types, a, b, c, form, **options)
    np.testing.assert_array_equal(found, a @ b + c)
    return llir


COMMON = ["f32.f16.f16", "f16.f16.f16", "f32.bf16.bf16", "f32.tf32.tf32", "s32.s8.s8"]
NARROW = ["f32.e5m2.e4m3", "f32.e4m3.e5m2", "f16.e4m3.e4m3"]


@pytest.mark.parametrize("types", [*COMMON, *NARROW, "f64.f64.f64"])
def test_mma_of_each_type(types):
    llir = check_product("cuda:89" if types in NARROW else "cuda:80", types, 32, 16, 32, num_warps=2)
    assert re.search(rf"mma\.sync\S*\.{types}", llir)


@pytest.mark.parametrize("types", COMMON + NARROW)
def test_wgmma_of_each_type(types):
    assert re.search(rf"wgmma\.mma_async\S*\.{types}", check_product("cuda:90", types, 64, 16, 64))


@pytest.mark.parametrize("form", ["NT", "TN"])
@pytest.mark.parametrize("shape", [(64, 16, 16), (128, 32, 32), (128, 128, 128)], ids=str)
def test_wgmma_reads_each_swizzle_either_way_round(shape, form):
    assert "wgmma" in check_product("cuda:90", "f32.f16.f16", *shape, form, num_warps=shape[0] // 16)


def test_ldmatrix_transposes():
    assert re.search(r"ldmatrix\S*\.trans", check_product("cuda:80", "f32.f16.f16", 32, 32, 32, "TN"))


@triton.jit
def chain(a, b, out):
    right = tl.load(tile(b, 32, 32, False))
    middle = tl.dot(tl.load(tile(a + tl.program_id(0) * 2048, 64, 32, False)), right).to(tl.float16)
    if tl.program_id(0) != 1:
        middle = tl.dot(middle, right).to(tl.float16)
    tl.store(tile(out + tl.program_id(0) * 2048, 64, 32, False), middle)


def test_wgmma_takes_registers_in_the_programs_that_reach_it():
    a, b = whole(3, 64, 32, dtype=np.float16), np.sign(whole(32, 32, dtype=np.float16))
    arguments = dict(a=a, b=b, out=np.zeros_like(a))
    program = simt.compile_kernel(chain, arguments, "cuda:90")
    assert re.search(r"wgmma\.mma_async\S* \{[^}]*\}, \{", program.llir)
    simt.execute(program, (3,), arguments)
    np.testing.assert_array_equal(arguments["out"], [a[0] @ b @ b, a[1] @ b, a[2] @ b @ b])


@pytest.mark.parametrize("target", ["cuda:80", "cuda:90"])
def test_tf32_drops_the_low_bits(target):
    a = normal(64, 16)
    found, _ = multiply(target, "f32.tf32.tf32", a, np.eye(16), a * 0)
    kept = (a.view(np.uint32) >> 13 << 13).view(np.float32)
    # A release may round before the instruction.
    rounded = (a.view(np.uint32) + 0x1000 >> 13 << 13).view(np.float32)
    assert (found == kept).all() or (found == rounded).all()


@pytest.mark.parametrize(("target", "expected"), [("cuda:80", 2**31 - 1), ("cuda:90", -(2**31) + 22)])
def test_integer_sums_saturate_only_where_the_instruction_says(target, expected):
    ones, start = np.ones((64, 32)), np.full((64, 32), 2**31 - 10)
    np.testing.assert_array_equal(multiply(target, "s32.s8.s8", ones, ones[:32], start)[0], expected)


def test_wgmma_negates_a_factor():
    a, b, c = whole(64, 16, seed=1), whole(16, 16, seed=2), whole(64, 16, seed=3)
    found, _ = multiply(
        "cuda:90", "f32.f16.f16", a, b, c, edit=lambda ir: ir.replace("1, 1, 0, 0;", "1, -1, 0, 0;")
    )
    np.testing.assert_array_equal(found, c - a @ b)


@pytest.mark.parametrize(
    ("old", "new"),
    [("row.col", "col.col"), ("mma.sync", "mma.sp.sync"), ("k16", "k32"), (".f16.f16", ".f16.bf16")],
)
def test_other_forms_of_mma_are_unknown(old, new):
    with pytest.raises(simt.UnknownInstruction):
        check_product("cuda:80", "f32.f16.f16", 16, 16, 16, edit=lambda llir: llir.replace(old, new))


@triton.jit
def transpose_in_warp(x):
    at = x + tl.arange(0, 32)
    text: tl.constexpr = "movmatrix.sync.aligned.m8n8.trans.b16 $0, $1;"
    tl.store(at, tl.inline_asm_elementwise(text, "=r,r", [tl.load(at)], tl.uint32, is_pure=True, pack=1))


def test_movmatrix_transposes():
    halves = np.arange(64, dtype=np.uint16).reshape(8, 8)
    simt.launch(transpose_in_warp, (1,), dict(x=halves.view(np.uint32)), "cuda:80", num_warps=1)
    np.testing.assert_array_equal(halves.T.ravel(), np.arange(64))
