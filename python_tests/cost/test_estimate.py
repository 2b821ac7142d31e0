"""The price of finished code, and the costs whose absence an H100 showed."""

import numpy as np
import pytest
import triton
import triton.language as tl

from triton_ext import host, simt
from triton_ext.compiler import compilation
from triton_ext.core import library
from triton_ext.measure.modes import layouts

MODULE = """
#mma = #ttg.nvidia_mma<{{versionMajor = 2, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 8]}}>
#operand = #ttg.dot_op<{{opIdx = 0, parent = #mma, kWidth = 2}}>
#rows = #ttg.blocked<{{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1],
                      order = [1, 0]}}>
#line = #ttg.blocked<{{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}}>
module attributes {{"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90",
                   "ttg.threads-per-warp" = 32 : i32}} {{
  tt.func public @kernel({arguments}) {{
    {body}
    tt.return
  }}
}}"""


def findings(arguments, body):
    module = host.parse(MODULE.format(arguments=arguments, body=body), host.new_context())
    return library.run(host.generic_form(module), "estimate-cost", host.RELEASE).report["estimate-cost"]


def estimate(arguments, body):
    return findings(arguments, body)["cost"]


@pytest.mark.parametrize(("elements", "blocks"), [(512, 8), (16384, 4), (65536, 2)])
def test_registers_bound_the_blocks_that_share_a_multiprocessor(elements, blocks):
    tile = f"tensor<{elements}xf32, #line>"
    shares = findings(f"%x: {tile}", f"%y = arith.addf %x, %x : {tile}")["shared_by_blocks"]
    assert len(shares) == blocks
    assert shares[:2] == [227 << 10, 113 << 10]


def reading(layout, phases):
    shared = f"#ttg.swizzled_shared<{{vec = 8, perPhase = 1, maxPhase = {phases}, order = [1, 0]}}>"
    buffer = f"!ttg.memdesc<64x64xf16, {shared}, #ttg.shared_memory>"
    return estimate(f"%b: {buffer}", f"%x = ttg.local_load %b : {buffer} -> tensor<64x64xf16, {layout}>")


def test_bank_conflicts_grow_as_the_swizzle_shrinks():
    """An operand's eight rows of 128 bytes all start in one bank, unless each has a phase of its own."""
    free, twofold, fourfold, eightfold = (reading("#operand", phases) for phases in (8, 4, 2, 1))
    assert twofold > free
    assert (fourfold - free, eightfold - free) == (3 * (twofold - free), 7 * (twofold - free))
    assert reading("#rows", 1) == reading("#rows", 8)


def updating(operation, element, order):
    values, pointers = f"tensor<512x{element}, #line>", f"tensor<512x!tt.ptr<{element}>, #line>"
    return estimate(
        f"%base: !tt.ptr<{element}> {{tt.divisibility = 16 : i32}}, %x: {values}",
        f"""%i = tt.make_range {{end = 512 : i32, start = 0 : i32}} : tensor<512xi32, #line>
            %p = tt.splat %base : !tt.ptr<{element}> -> {pointers}
            %at = tt.addptr %p, %i : {pointers}, tensor<512xi32, #line>
            %old = tt.atomic_rmw {operation}, {order}, gpu, %at, %x : ({pointers}, {values}) -> {values}""",
    )


def test_an_ordered_atomic_waits_once_for_each_instruction_and_only_floats_are_vectors():
    floats, integers = (
        updating(*kind, "acq_rel") - updating(*kind, "relaxed") for kind in (("fadd", "f32"), ("add", "i32"))
    )
    assert integers == pytest.approx(4 * floats) and floats > 0


def test_a_long_loop_weighs_its_trips():
    def looping(trips):
        return estimate(
            "%x: tensor<512xf32, #line>",
            f"""%first = arith.constant 0 : i32
                %last = arith.constant {trips} : i32
                %step = arith.constant 1 : i32
                scf.for %i = %first to %last step %step : i32 {{
                  %y = math.exp2 %x : tensor<512xf32, #line>
                }}""",
        )

    assert looping(96) == 8 * looping(12) > 0


@triton.jit
def gated_product(keys, gates, values, out, trips, N: tl.constexpr):
    """The left operand is computed from two tiles whose neighbours lie down its columns."""
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    total = tl.zeros((N, N), tl.float32)
    for trip in range(trips):
        down = trip * N * N + tl.trans(at)
        tile = tl.load(keys + down) * tl.exp2(tl.load(gates + down))
        total = tl.dot(tile.to(tl.float16), tl.load(values + trip * N * N + at), total)
    tl.store(out + at, total)


def test_an_operand_is_not_read_across_the_rows_of_a_buffer_without_a_swizzle(monkeypatch):
    monkeypatch.setattr(compilation, "_CLEAR_GAIN", -9)
    wavefronts = {}
    for mode in ("stock", "cheapest"):
        tiles, out = np.ones((4, 64, 64), np.float16), np.zeros((64, 64), np.float32)
        arguments = dict(
            keys=tiles, gates=tiles.astype(np.float32), values=tiles.copy(), out=out, trips=4, N=64
        )
        with layouts(mode):
            wavefronts[mode] = simt.launch(gated_product, (1,), arguments, "cuda:90", num_stages=2).wavefronts
        np.testing.assert_array_equal(out, 512)
    assert wavefronts["cheapest"] <= wavefronts["stock"]
