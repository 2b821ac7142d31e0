"""What finished code uses of a GPU, and the time that the model makes of it."""

import numpy as np
import pytest
import triton
import triton.language as tl

from cost.pieces import MMA, array, blocked, cycles, estimate, pointers, tensor
from examples.modes import layouts
from support.guard import always_ours
from triton_ext import simt
from triton_ext.core.errors import TritonExtError

OPERAND = f"#ttg.dot_op<{{opIdx = 0, parent = {MMA}, kWidth = 2}}>"
ROWS, LINE = blocked([1, 8], [4, 8], [4, 1]), blocked([4], [32], [4])


def holding(per_thread, options=""):
    tile = tensor([128 * per_thread], "f32", LINE)
    return estimate(f"%x: {tile}", f"%y = arith.addf %x, %x : {tile}", options=options)


@pytest.mark.parametrize(("per_thread", "blocks"), [(4, 16), (128, 3), (512, 2)])
def test_registers_bound_the_blocks_that_share_a_multiprocessor(per_thread, blocks):
    times = holding(per_thread)["full_gpu"]
    assert int(times[-1]["blocks"]) == blocks
    assert [time["shared_limit"] for time in times[:2]] == [227 << 10, 113 << 10]


@pytest.mark.parametrize(("registers", "blocks"), [(32, 16), (33, 12), (40, 12), (41, 10), (255, 2)])
def test_the_assemblers_registers_give_whole_steps_of_occupancy(registers, blocks):
    found = holding(128, f"registers={registers}")
    assert (found["full_gpu"][-1]["blocks"], found["registers_at_full_occupancy"]) == (blocks, 32)


def test_the_assemblers_spills_replace_the_estimated_ones():
    none, some = (cycles(holding(512, f"registers=255 spills={spills}"))[0] for spills in (0, 50))
    assert none < some < cycles(holding(512))[0]
    with pytest.raises(TritonExtError, match="spills only together with registers"):
        holding(4, "spills=1")


def test_spills_are_charged_to_a_loop_that_needs_nearly_as_many_registers_as_the_peak_after_it():
    ops, at = pointers("y", (256, 128), "f32", ROWS)

    def cost_of_spills(per_thread):
        carried = tensor([128 * per_thread], "f32", LINE)
        body = (
            "%one = arith.constant 1 : i32",
            f"%sum = scf.for %i = %one to %n step %one iter_args(%last = %x) -> {carried} : i32 {{",
            f"%next = arith.mulf %last, %last : {carried}",
            f"scf.yield %next : {carried} }}",
            ops,
            f"%v = tt.load %y_at : {at}",
            f"tt.store %y_at, %v : {at}",
        )
        arguments = f"%x: {carried}, %n: i32, {array('y', 'f32')}"
        none, some = (estimate(arguments, *body, options=f"registers=255 spills={n}") for n in (0, 50))
        return cycles(some)[0] - cycles(none)[0]

    assert cost_of_spills(256) > 3 * cost_of_spills(4)


def test_each_further_block_hides_more_latency_but_ever_less():
    gains = -np.diff([time["cycles"] for time in holding(4)["full_gpu"]])
    assert all(gains > 0) and all(np.diff(gains) < 0)


def test_a_spill_costs_more_than_the_arithmetic():
    fitting, spilling = holding(128), holding(512)
    assert fitting["registers"] < fitting["register_limit"] < spilling["registers"]
    assert cycles(spilling)[0] > 2 * 4 * cycles(fitting)[0]


def test_a_barrier_slows_one_wave_and_hardly_a_gpu_that_memory_bounds():
    ops, at = pointers("x", (64, 64), "f32", ROWS)
    free, waiting = (
        estimate(array("x", "f32"), ops, f"%v = tt.load %x_at : {at}", *["gpu.barrier"] * count)
        for count in (0, 8)
    )
    one_wave, full_gpu = np.divide(cycles(waiting), cycles(free))
    assert free["full_gpu"][-1]["bound"] == "DRAM"
    assert one_wave > 1.5 and full_gpu < 1.02


def reading(layout, phases):
    shared = f"#ttg.swizzled_shared<{{vec = 8, perPhase = 1, maxPhase = {phases}, order = [1, 0]}}>"
    buffer = f"!ttg.memdesc<64x64xf16, {shared}, #ttg.shared_memory>"
    found = estimate(f"%b: {buffer}", f"%x = ttg.local_load %b : {buffer} -> tensor<64x64xf16, {layout}>")
    return found["usage"]["wavefronts"]


def test_bank_conflicts_grow_as_the_swizzle_shrinks():
    """An operand's eight rows of 128 bytes all start in one bank, unless each has a phase of its own."""
    free, twofold, fourfold, eightfold = (reading(OPERAND, phases) for phases in (8, 4, 2, 1))
    assert twofold > free
    assert (fourfold - free, eightfold - free) == (3 * (twofold - free), 7 * (twofold - free))
    assert reading(ROWS, 1) == reading(ROWS, 8)


def updating(operation, element, order):
    values, tile = f"tensor<512x{element}, {LINE}>", f"tensor<512x!tt.ptr<{element}>, {LINE}>"
    return estimate(
        f"%base: !tt.ptr<{element}> {{tt.divisibility = 16 : i32}}, %x: {values}",
        f"""%i = tt.make_range {{end = 512 : i32, start = 0 : i32}} : tensor<512xi32, {LINE}>
            %p = tt.splat %base : !tt.ptr<{element}> -> {tile}
            %at = tt.addptr %p, %i : {tile}, tensor<512xi32, {LINE}>
            %old = tt.atomic_rmw {operation}, {order}, gpu, %at, %x : ({tile}, {values}) -> {values}""",
    )["usage"]["waits"]


def test_an_ordered_atomic_waits_once_for_each_instruction_and_only_floats_are_vectors():
    floats, integers = (
        updating(*kind, "acq_rel") - updating(*kind, "relaxed") for kind in (("fadd", "f32"), ("add", "i32"))
    )
    assert integers == pytest.approx(4 * floats) and floats > 0


def test_a_long_loop_weighs_its_iterations():
    def looping(iterations):
        return estimate(
            f"%x: tensor<512xf32, {LINE}>",
            f"""%first = arith.constant 0 : i32
                %last = arith.constant {iterations} : i32
                %step = arith.constant 1 : i32
                scf.for %i = %first to %last step %step : i32 {{
                  %y = math.exp2 %x : tensor<512xf32, {LINE}>
                }}""",
        )["usage"]["specials"]

    assert looping(96) == 8 * looping(12) > 0


@triton.jit
def gated_product(keys, gates, values, out, iterations, N: tl.constexpr):
    """The left operand is computed from two tiles whose neighbours lie down its columns."""
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    total = tl.zeros((N, N), tl.float32)
    for iteration in range(iterations):
        down = iteration * N * N + tl.trans(at)
        tile = tl.load(keys + down) * tl.exp2(tl.load(gates + down))
        total = tl.dot(tile.to(tl.float16), tl.load(values + iteration * N * N + at), total)
    tl.store(out + at, total)


def test_an_operand_is_not_read_across_the_rows_of_a_buffer_without_a_swizzle(monkeypatch):
    always_ours(monkeypatch)
    wavefronts = {}
    for mode in ("stock", "cheapest"):
        tiles, out = np.ones((4, 64, 64), np.float16), np.zeros((64, 64), np.float32)
        arguments = dict(
            keys=tiles, gates=tiles.astype(np.float32), values=tiles.copy(), out=out, iterations=4, N=64
        )
        with layouts(mode):
            wavefronts[mode] = simt.launch(gated_product, (1,), arguments, "cuda:90", num_stages=2).wavefronts
        np.testing.assert_array_equal(out, 512)
    assert wavefronts["cheapest"] <= wavefronts["stock"]


def test_memory_is_slower_for_each_gap_in_what_an_instruction_reaches():
    def loaded_bytes(layout):
        ops, at = pointers("x", (32, 128), "f32", layout)
        return estimate(array("x", "f32"), ops, f"%v = tt.load %x_at : {at}")["usage"]["bytes"]

    whole, halves, quarters = (loaded_bytes(blocked([1, 4], [n, 32 // n], [4, 1])) for n in (1, 2, 4))
    assert whole == 32 * 128 < halves < quarters
