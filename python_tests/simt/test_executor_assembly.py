"""The executor's narrow floats and hand-written assembly, on stock's code against NumPy."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.kernels.arrays import narrow
from support.against_stock import both_vendors, run
from triton_ext import host, simt
from triton_ext.simt import small_floats

WORDS = np.random.default_rng(0).integers(0, 1 << 32, (2, 256), np.uint32)
X, Y = WORDS


def test_the_tables_hold_each_formats_landmarks():
    tables = {name: format.table for name, format in small_floats.FORMATS.items()}
    halves = (np.arange(256, dtype=np.uint16) << 8).view(np.float16)
    np.testing.assert_array_equal(tables["e5m2"], halves)
    np.testing.assert_array_equal(tables["e2m1"][:9], [0, 0.5, 1, 1.5, 2, 3, 4, 6, 0])
    np.testing.assert_array_equal(tables["e4m3"][[1, 0x38, 0xFE, 0xFF]], [2**-9, 1, -448, np.nan])
    np.testing.assert_array_equal(tables["e4m3fnuz"][[1, 0x40, 0xFF, 0x80]], [2**-10, 1, -240, np.nan])


@triton.jit
def assemble(x, y, out, TEXT: tl.constexpr, REGISTERS: tl.constexpr):
    at = tl.arange(0, 256)
    operands = [tl.load(x + at), tl.load(y + at)]
    tl.store(out + at, tl.inline_asm_elementwise(TEXT, REGISTERS, operands, tl.uint32, is_pure=True, pack=1))


def run_assembly(text):
    target, registers = ("hip:gfx942", "=&v,v,v") if text.startswith("v_") else ("cuda:90", "=&r,r,r")
    return run(assemble, dict(x=X, y=Y, out=X * 0, TEXT=text, REGISTERS=registers), target, "stock")["out"]


MEANINGS = {
    "and.b32 $0, $1, -16; xor.b32 $0, $0, $2;": X >> 4 << 4 ^ Y,
    "shl.b32 $0, $1, 5; or.b32 $0, $0, $2; shr.u32 $0, $0, 1;": (X << 5 | Y) >> 1,
    "prmt.b32 $0, $1, $2, 0x5432;": X >> 16 | Y << 16,
    "lop3.b32 $0, $1, $2, 0xff00, 0xca;": X & Y | ~X & 0xFF00,
    "{ .reg .b16 h<2>; mov.b32 {h0, h1}, $1; mov.b32 $0, {h1, h0}; }": X >> 16 | X << 16,
    "v_and_b32 $0, 0xff, $1\nv_lshlrev_b32 $0, 3, $0\nv_or_b32 $0, $0, $2": (X & 0xFF) << 3 | Y,
    "v_lshrrev_b32 $0, 7, $1\nv_xor_b32 $0, $0, $2": X >> 7 ^ Y,
    "v_alignbit_b32 $0, $1, $2, 8": X << 24 | Y >> 8,
}


@pytest.mark.parametrize("text", MEANINGS)
def test_bitwise_assembly(text):
    np.testing.assert_array_equal(run_assembly(text), MEANINGS[text])


@pytest.mark.parametrize(
    "text", ["vadd.u32.u32.u32 $0, $1, $2;", "mov.u32 $0, %pm0;", "v_bfe_u32 $0, $1, 4, 4"]
)
def test_other_assembly_is_unknown(text):
    with pytest.raises(simt.UnknownInstruction):
        run_assembly(text)


@triton.jit
def widen_by_dot(codes, scale, identity, out, FORMAT: tl.constexpr, WIDE: tl.constexpr, K: tl.constexpr):
    row, col = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    left, right = tl.load(codes + row * K + tl.arange(0, K)[None, :]), tl.load(identity + row * 32 + col)
    tl.store(out + row * 32 + col, tl.dot_scaled(left, tl.load(scale + row), FORMAT, right, None, WIDE))


@both_vendors
@pytest.mark.parametrize("wide", ["fp16", "bf16"])
@pytest.mark.parametrize("format", ["e5m2", "e4m3", "e2m1"])
def test_a_scaled_dot_widens_every_finite_code(format, wide, target):
    if target.startswith("hip") and host.RELEASE < 308:
        pytest.skip("stock does not compile this kernel")
    table = small_floats.FORMATS[format].table
    codes = np.resize(np.flatnonzero(np.isfinite(table)), (32, 32)).astype(np.uint8)
    packed = codes[:, 0::2] | codes[:, 1::2] << 4 if format == "e2m1" else codes
    arguments = dict(codes=packed, scale=np.full(32, 126, np.uint8), identity=narrow(np.eye(32), wide))
    arguments |= dict(out=np.zeros((32, 32), np.float32), FORMAT=format, WIDE=wide, K=packed.shape[1])
    found = run(widen_by_dot, arguments, target, "stock", num_warps=1)["out"]
    np.testing.assert_array_equal(found, table[codes] / 2)
