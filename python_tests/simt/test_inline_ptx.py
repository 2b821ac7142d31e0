"""Hand-written PTX, and LLVM's own scalar instructions, against NumPy and values worked out by hand."""

import numpy as np
import pytest

from triton_ext import simt

X, Y = np.random.default_rng(0).integers(0, 1 << 32, (2, 64), np.uint32)
SIGNED_X, SIGNED_Y = X.view(np.int32).astype(int), Y.view(np.int32).astype(int)
THREAD, LANE = np.arange(64), np.arange(64) % 32


def run(body, x=X, y=Y):
    """Run LLVM IR on two warps. It makes `%result` from `%x`, `%y` and `%at`, which points to `%x`."""
    llir = f"""define ptx_kernel void @test(ptr addrspace(1) %xs, ptr addrspace(1) %ys) {{
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %at = getelementptr i32, ptr addrspace(1) %xs, i32 %id
  %slot = getelementptr i32, ptr addrspace(1) %ys, i32 %id
  %x = load i32, ptr addrspace(1) %at, align 4
  %y = load i32, ptr addrspace(1) %slot, align 4
  {body.replace(" ; ", chr(10) + "  ")}
  store i32 %result, ptr addrspace(1) %slot, align 4
  ret void
}}"""
    arrays = {"xs": np.resize(x, 64).view(np.uint32), "ys": np.resize(y, 64).view(np.uint32)}
    simt.execute(simt.Program(llir, "", ("xs", "ys"), 2, 32, 0, "cuda:90"), (1,), arrays)
    return arrays["ys"]


def assemble(text, *words):
    """`$0` is the result, `$1` is x, `$2` is y, and `$3` points to x."""
    template = "{.reg .pred p,q;.reg .b8 b<4>;.reg .b16 h<2>;.reg .b32 a,%r<2>;.reg .b64 l;" + text + "}"
    template = template.replace("\n", r"\0A")
    return run(
        f'%result = call i32 asm "{template}", "=r,r,r,l"(i32 %x, i32 %y, ptr addrspace(1) %at)', *words
    )


def by_warp(reduce, words):
    return np.repeat(reduce(words.reshape(2, 32), axis=1), 32)


MEANINGS = {
    "shr.s32 $0, $1, 40;": SIGNED_X >> 31,
    "shf.l.wrap.b32 $0, $1, $2, 37;": Y << 5 | X >> 27,
    "shf.r.clamp.b32 $0, $1, $2, 37;": Y,
    "mul.hi.s32 $0, $1, $2;": SIGNED_X * SIGNED_Y >> 32,
    "mad.wide.u32 l, $1, $2, 7; mov.b64 {_, $0}, l;": X.astype(np.uint64) * Y + 7 >> 32,
    "add.sat.s32 $0, $1, $2;": np.clip(SIGNED_X + SIGNED_Y, -(2**31), 2**31 - 1),
    "add.cc.u32 a, $1, $2; addc.u32 $0, 010, 0;": 8 + (X.astype(int) + Y >> 32),
    "sub.cc.u32 a, $1, $2; subc.u32 $0, 5U, 0b1;": 4 - (X < Y),
    "bfe.s32 $0, $1, 4, 8;": (X >> 4).astype(np.int8),
    "bfi.b32 $0, $1, $2, 28, 8;": X << 28 | Y & 0x0FFFFFFF,
    "shr.u32 a, $1, 9; bfind.u32 $0, a;": np.frexp(X >> 9)[1] - 1,
    "prmt.b32.b4e $0, $1, $2, 3;": X.byteswap(),
    "dp4a.s32.u32 $0, $1, $2, 1;": (X.view(np.int8).astype(int) * Y.view(np.uint8)).reshape(-1, 4).sum(1) + 1,
    "mov.b32 {b0, b1, b2, b3}, $1; cvt.s32.s8 $0, b2;": (X >> 16).astype(np.int8),
    "cvt.sat.s8.s32 $0, $1;": np.clip(SIGNED_X, -128, 127),
    "setp.lt.s32 p|q, $1, $2; @p mov.u32 $0, 1; @q mov.u32 $0, 2;": 2 - (SIGNED_X < SIGNED_Y),
    "setp.lo.u32 p, $1, $2; setp.gt.and.s32 q, $1, 0, !p; selp.b32 $0, 3, 4, q;": 4
    - (X >= Y) * (SIGNED_X > 0),
    "{ .reg .b32 t; not.b32 t, $1; mov.b32 a, t; } /* a; */ { .reg .b32 t; mov.b32 $0, a; } // }\n": ~X,
    "mov.u32 $0, 0; mov.u32 %r0, %laneid; again: setp.eq.u32 p, %r0, 0; @p bra done;"
    "add.u32 $0, $0, %r0; sub.u32 %r0, %r0, 1; bra.uni again; done:": LANE * (LANE + 1) // 2,
    "mov.u32 a, %tid.x; mov.u32 %r1, %ntid.x; mad.lo.u32 $0, a, 100, %r1;": THREAD * 100 + 64,
    "mov.u32 $0, %lanemask_lt;": 2**LANE - 1,
    "shfl.sync.up.b32 a|p, $1, 1, 0, -1; selp.b32 $0, a, 0, p;": np.roll(X, 1) * (LANE > 0),
    "redux.sync.min.s32 $0, $1, 0xffffffff;": by_warp(np.min, SIGNED_X),
    "mov.u32 a, %laneid; setp.lt.u32 p, a, 4; mov.u32 $0, 0; @p redux.sync.add.u32 $0, a, 15;": 6
    * (LANE < 4),
    "setp.lt.u32 p, $1, $2; vote.sync.ballot.b32 $0, p, -1;": by_warp(np.sum, (X < Y) << LANE),
    "mov.u32 a, %laneid; and.b32 a, a, 1; match.any.sync.b32 $0, a, -1;": 0x55555555 << LANE % 2,
    "ld.global.nc.L1::no_allocate.s8 $0, [$3+1];": (X >> 8).astype(np.int8),
    "add.u64 l, $3, 4; ld.v2.u16 {h0, h1}, [l + -4]; mov.b32 $0, {h1, h0};": X >> 16 | X << 16,
    "atom.global.max.s32 a, [$3], $2; ld.global.u32 $0, [$3];": np.maximum(SIGNED_X, SIGNED_Y),
    "red.relaxed.gpu.global.inc.u32 [$3], $2; ld.global.u32 $0, [$3];": (X + 1) * (X < Y),
    "atom.cas.b32 a, [$3], $1, $2; fence.acq_rel.gpu; ld.u32 $0, [$3];": Y,
    "st.global.u32 [$3], $2; bar.sync 0; xor.b64 l, $3, 128; ld.global.u32 $0, [l];": Y[THREAD ^ 32],
}


@pytest.mark.parametrize("text", MEANINGS)
def test_integer_assembly(text):
    np.testing.assert_array_equal(assemble(text), MEANINGS[text].astype(np.uint32))


def pair(low, high):
    return np.float16([low, high]).view(np.uint32)[0]


F = np.float32
FLOAT_CASES = [
    ("fma.rn.f32 $0, $1, 0f40000000, -1.5e+0;", F(4), F(0), F(6.5)),
    ("add.sat.f32 $0, $1, $2;", F(np.nan), F(1), F(0)),
    ("mul.ftz.f32 $0, $1, $2;", F(-1e-40), F(1e30), F(-0.0)),
    ("div.approx.f32 $0, $1, $2;", F(3e38), F(2e38), F(0)),
    ("ex2.approx.ftz.f32 a, $1; rcp.approx.f32 $0, a;", F(3), F(0), F(0.125)),
    ("tanh.approx.f32 $0, $1;", F(-20), F(0), F(-1)),
    ("min.f32 $0, $1, $2;", F(0), F(-0.0), F(-0.0)),
    ("max.f32 $0, $1, $2;", F(np.nan), F(2), F(2)),
    ("min.xorsign.abs.f32 $0, $1, $2;", F(-7), F(2), F(-2)),
    ("copysign.f32 $0, $1, $2;", F(-7), F(2), F(-2)),
    ("set.gtu.f32.f32 $0, $1, $2;", F(np.nan), F(2), F(1)),
    ("testp.subnormal.f32 p, $1; selp.f32 $0, 1.0, 2.0, p;", F(1e-40), F(0), F(1)),
    ("fma.rn.relu.f16x2 $0, $1, $2, $2;", pair(2, -3), pair(0.5, 4), pair(1.5, 0)),
    ("sub.bf16x2 $0, $1, $2;", np.uint32(0x4040_3F80), np.uint32(0x3F80_4000), np.uint32(0x4000_BF80)),
    ("cvt.rni.s32.f32 $0, $1;", F(-2.5), F(0), np.int32(-2)),
    ("cvt.rzi.u32.f32 $0, $1;", F(1e20), F(0), np.int32(-1)),
    ("cvt.rna.tf32.f32 $0, $1;", F(1 + 2**-11), F(0), F(1 + 2**-10)),
    ("cvt.rn.tf32.f32 $0, $1;", F(1 + 2**-11), F(0), F(1)),
    ("cvt.rn.satfinite.f16x2.f32 $0, $1, $2;", F(1e9), F(-1), pair(-1, 65504)),
    ("cvt.rz.bf16x2.f32 $0, $1, $2;", F(1.999), F(-1), np.uint32(0x3FFF_BF80)),
    ("cvt.rn.satfinite.e4m3x2.f32 h0, $1, $2; cvt.rn.f16x2.e4m3x2 $0, h0;", F(1e9), F(-17), pair(-16, 448)),
    ("cvt.rn.satfinite.e2m1x2.f32 b0, $1, $2; cvt.rn.f16x2.e2m1x2 $0, b0;", F(5), F(-0.8), pair(-1, 4)),
    (
        "cvt.rp.satfinite.ue8m0x2.f32 h0, $1, $2; cvt.u32.u16 $0, h0;",
        F(4),
        F(1.01),
        np.uint32(129 << 8 | 128),
    ),
    ("cvt.pack.sat.s16.s32 $0, $1, $2;", np.int32(-(10**6)), np.int32(-2), np.uint32(0x8000_FFFE)),
]


@pytest.mark.parametrize(("text", "x", "y", "expected"), FLOAT_CASES, ids=[case[0] for case in FLOAT_CASES])
def test_float_assembly(text, x, y, expected):
    assert (assemble(text, x, y) == expected.view(np.uint32)).all()


@pytest.mark.parametrize(
    "text",
    [
        "add.rn.rz.f32 $0, $1, $2;",
        "add.relu.f32 $0, $1, $2;",
        "add.f32 $0, $1, 3;",
        "add.u32 $0, $1;",
        "add.u32 $0, $1, undeclared;",
        "add.u32 $0, $1, 2 * 3;",
        "add.u32 $0, $1, 2 - 3;",
        "mul.u32 $0, $1, $2;",
        "cvt.s32.f32 $0, $1;",
        "cvt.rs.f16x2.f32 $0, $1, $2, $2;",
        "ld.local.u32 $0, [$3];",
        "ld.global.v2.u32 $0, [$3];",
        "bar.sync 1, 32;",
        "{ .reg .b32 a; mov.b32 a, $1; }",
        "bra elsewhere;",
        "spin: bra spin;",
    ],
)
def test_what_is_not_modelled_is_refused(text):
    with pytest.raises(simt.UnknownInstruction):
        assemble(text)


def test_only_strong_accesses_may_overlap_another_warps():
    text = "bar.sync 0; xor.b64 l, $3, 128; st.{}global.u32 [l], $2; ld.{}global.u32 $0, [$3];"
    np.testing.assert_array_equal(assemble(text.format("release.gpu.", "acquire.gpu.")), Y[THREAD ^ 32])
    with pytest.raises(simt.Race):
        assemble(text.format("", ""))


def test_a_lane_that_misses_its_warps_shuffle_is_an_error():
    with pytest.raises(simt.ExecutionError, match="only some lanes"):
        assemble("setp.lt.u32 p, $1, $2; @p shfl.sync.idx.b32 $0, $1, 0, 31, -1;")


def test_a_trap_stops_only_the_threads_that_reach_it():
    text = "mov.u32 $0, %tid.x; setp.eq.u32 p, $0, {}; @p trap;"
    np.testing.assert_array_equal(assemble(text.format(64)), THREAD)
    with pytest.raises(simt.DeviceAssertion, match="thread 40"):
        assemble(text.format(40))


REAL = SIGNED_X.astype(np.float32)
LLVM_MEANINGS = {
    "%result = call i32 @llvm.uadd.sat.i32(i32 %x, i32 %y)": np.minimum(X.astype(int) + Y, 2**32 - 1),
    "%result = call i32 @llvm.ssub.sat.i32(i32 %x, i32 %y)": np.clip(
        SIGNED_X - SIGNED_Y, -(2**31), 2**31 - 1
    ),
    "%result = call i32 @llvm.scmp.i32.i32(i32 %x, i32 %y)": np.sign(SIGNED_X - SIGNED_Y),
    "%result = call i32 @llvm.ctlz.i32(i32 %x, i1 false)": 32 - np.frexp(X)[1],
    "%a = sext i32 %x to i128 ; %b = mul i128 %a, 1208925819614629174706177 ; %c = ashr i128 %b, 90"
    " ; %result = trunc i128 %c to i32": (SIGNED_X.astype(object) * (2**80 + 1) >> 90).astype(int),
    "%a = sitofp i32 %x to float ; %b = call { float, i32 } @llvm.frexp.f32.i32(float %a)"
    " ; %result = extractvalue { float, i32 } %b, 1": np.frexp(REAL)[1],
    "%a = sitofp i32 %x to float ; %b = call float @llvm.ldexp.f32.i32(float %a, i32 -15)"
    " ; %c = call i16 @llvm.fptosi.sat.i16.f32(float %b)"
    " ; %result = sext i16 %c to i32": np.clip(REAL / 2**15, -32768, 32767).astype(int),
    "%a = insertvalue { i8, [2 x i32] } zeroinitializer, i32 %x, 1, 1 ; %p = alloca [12 x i8], align 4"
    " ; %q = alloca i32, i32 3, align 4 ; store { i8, [2 x i32] } %a, ptr %p, align 4"
    " ; call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %p, i64 12, i1 false)"
    " ; %r = getelementptr i8, ptr %q, i32 8 ; %result = load i32, ptr %r, align 4": X,
    "%a = atomicrmw nand ptr addrspace(1) %at, i32 %y monotonic, align 4"
    " ; %result = load i32, ptr addrspace(1) %at, align 4": ~(X & Y),
}


@pytest.mark.parametrize("body", LLVM_MEANINGS)
def test_llvm_instructions(body):
    np.testing.assert_array_equal(run(body), LLVM_MEANINGS[body].astype(np.uint32))
