"""The clock: its multiprocessor on hand-made traces, its tracer on real cubins, and its command."""

import json
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl

from benchmarks.clock import accuracy, launches, summary
from benchmarks.clock.__main__ import main
from benchmarks.clock.measuring import Untimed, compile_launch, measure
from benchmarks.gpu_workloads import WORKLOADS
from benchmarks.pairs import PAIRS
from benchmarks.pairs.pair import unfilled
from examples.kernels.problem import Problem
from examples.modes import layouts
from triton_ext.host.assembly import registers_of
from triton_ext.sass import multiprocessor as sm
from triton_ext.sass.disassembly import disassemble
from triton_ext.sass.model import Estimate, floor_us
from triton_ext.sass.tracing import ARRAY_SHIFT, follow
from triton_ext.trials import recorded

STORED = Path(__file__).with_name("stored")
NO_SCOREBOARD = 7


def steps_of(count, **fields):
    steps = np.zeros(count, sm.STEP)
    usual = {"write_scoreboard": NO_SCOREBOARD, "read_scoreboard": NO_SCOREBOARD, "pipe_cycles": 1}
    for name, value in (usual | fields).items():
        steps[name] = value
    return steps


def cycles(steps, warps, dram_rate=1e9):
    return sm.replay(steps, warps, 1, 1, dram_rate, 1e9)


@pytest.mark.parametrize(
    ("warps", "fields", "each"),
    [
        (4, {}, 1),
        (8, {}, 2),
        (4, {"stall": 4}, 4),
        (16, {"stall": 4}, 4),
        (4, {"pipe": sm.Pipe.HALF_RATE, "pipe_cycles": 2}, 2),
        (4, {"pipe": sm.Pipe.LOAD_STORE}, 4),
    ],
)
def test_four_schedulers_issue_at_the_rate_of_their_unit_and_hide_stalls(warps, fields, each):
    assert cycles(steps_of(10_000, **fields), warps) == pytest.approx(10_000 * each, rel=0.02)


def test_a_load_costs_its_latency_only_if_the_next_waits_for_it():
    load = {"pipe": sm.Pipe.LOAD_STORE, "kind": sm.Kind.LOAD, "latency": 600, "write_scoreboard": 0}
    assert cycles(steps_of(100, **load, wait_mask=1), 1) == pytest.approx(99 * 600, rel=0.01)
    assert cycles(steps_of(100, **load), 1) < 600


def test_stores_take_as_long_as_memory_needs():
    stores = steps_of(1000, pipe=sm.Pipe.LOAD_STORE, kind=sm.Kind.STORE, dram_bytes=512)
    assert cycles(stores, 4, dram_rate=16) == pytest.approx(4 * 1000 * 512 / 16, rel=0.01)


@triton.jit
def scramble(src, dst, count, divisor, BLOCK: tl.constexpr):
    for start in range(0, count, BLOCK):
        at = start + tl.arange(0, BLOCK) + tl.program_id(0)
        tl.store(dst + at, tl.load(src + (at * 37 ^ 21) // divisor % 1000), at % 3 != 0)


@triton.jit
def copy(src, dst, BLOCK: tl.constexpr, ROUNDS: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(src + at)
    for _ in range(ROUNDS):
        x = x * x + 0.25
    tl.store(dst + at, x)


@triton.jit
def halve(src, dst):
    x = tl.load(src)
    while x > 1.0:
        x *= 0.5
    tl.store(dst, x)


@triton.jit
def rotate(src, dst):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(dst + at, tl.sin(tl.load(src + at)))


def launch_of(kernel, size, blocks, warps=4, **arguments):
    arrays = {"src": unfilled(size), "dst": unfilled(size)}
    problem = Problem(kernel, arrays | arguments, [(blocks, None)], None)
    return launches.of_problem("test", kernel.__name__, problem, num_warps=warps)


def test_the_trace_has_the_addresses_and_masks_that_the_kernel_computes(tmp_path):
    launch = launch_of(scramble, 1000, 4, warps=1, count=150, divisor=7, BLOCK=32)
    program = disassemble(compile_launch(launch, False, tmp_path).asm["cubin"])
    trace = follow(program, launch, ["*fp32", "*fp32", "i32", "i32"], 1)
    addresses = np.concatenate([each for _, each in trace.accesses.values()])
    loads, stores = (addresses[addresses >> ARRAY_SHIFT == n] % (1 << ARRAY_SHIFT) // 4 for n in (1, 2))
    # The second block is the one that is traced.
    at = np.arange(160) + 1
    assert sorted(loads) == sorted((at * 37 ^ 21) // 7 % 1000)
    assert sorted(stores) == sorted(at[at % 3 != 0])
    assert not trace.assumptions


def test_a_copy_is_bound_by_memory_and_long_arithmetic_by_issue(tmp_path):
    size = 1 << 24
    plain, busy = (launch_of(copy, size, size // 1024, BLOCK=1024, ROUNDS=rounds) for rounds in (0, 400))
    found = measure(plain, False, tmp_path)
    assert floor_us(plain) == pytest.approx(8 * size / 3.05e6)
    assert found.bound == "memory" and 1 < found.us / floor_us(plain) < 1.1
    # 132 multiprocessors of 128 lanes each do one multiply-add a cycle, at 1,850 MHz.
    found = measure(busy, False, tmp_path)
    assert found.bound == "issue" and 1 < found.us / (400 * size / 132 / 128 / 1850) < 1.25


def test_what_the_model_cannot_follow_gets_a_reason_and_no_time(tmp_path):
    steered = measure(launch_of(halve, 1, 1), False, tmp_path)
    assert steered.kind == "not modelled" and "the data decides" in steered.reason
    overrun = measure(launch_of(copy, 1024, 4, BLOCK=1024, ROUNDS=0), False, tmp_path)
    assert "outside its array" in overrun.reason


def test_the_path_of_sin_for_huge_angles_is_not_taken_and_its_array_is_no_spill(tmp_path):
    launch = launch_of(rotate, 1 << 24, 1 << 16)
    found = measure(launch, False, tmp_path)
    assert found.assumptions == ["no slow path or assertion is reached"] and found.instructions < 150
    assert found.spilled_bytes and not registers_of(compile_launch(launch, False, tmp_path).asm).spills


def test_a_kept_result_is_not_given_for_another_grid(tmp_path):
    few, many = (launch_of(copy, 1 << 24, blocks, BLOCK=1024, ROUNDS=400) for blocks in (4096, 16384))
    first = measure(few, False, tmp_path)
    assert measure(many, False, tmp_path).us > 3 * first.us
    assert measure(few, False, tmp_path) == first


def test_both_models_are_near_a_time_that_an_h100_gave(tmp_path):
    workloads = [each for each in WORKLOADS if each.name == "subtract_argmax large"]
    [found] = accuracy.with_h100(workloads, tmp_path)
    assert found.times == pytest.approx(dict.fromkeys(accuracy.MODELS, found.reference), rel=0.3)


def test_each_side_counts_at_its_best_and_a_kernel_by_its_launches():
    def launch(kernel, count):
        return launches.Launch(
            "", {"kernel": kernel, "launches": count, "floor_bytes": 6 * 3_050_000, "arrays": []}, "g", ""
        )

    def times(*numbers):
        return [Estimate(us, *[0] * 8, []) if us else Untimed("failed", "") for us in numbers]

    given = [launch("a", 3), launch("a", 3), launch("b", 1), launch("c", 1), launch("c", 1)]
    rows = summary.rows_of(given, {"stock": times(40, 20, 7, 9, 9), "ours": times(10, 30, 14, 1, None)})
    totals = summary.summaries(rows)
    assert totals["all"] == pytest.approx((2, 1, 67, 44, 24, 1, 1))
    assert totals["slow in stock"] == pytest.approx((1, 2, 60, 30, 18, 1, 0))


@pytest.mark.parametrize(("other_us", "kernels"), [(100, 1), (300, 0)])
def test_a_trace_that_was_cut_is_passed_over_only_if_it_cannot_be_the_fastest(other_us, kernels):
    given = [launches.Launch("", {"kernel": "a", "arrays": []}, "g", "")] * 2
    results = [Untimed("not modelled", "", at_least_us=270), Estimate(other_us, *[0] * 8, [])]
    assert len(summary.rows_of(given, {"stock": results, "ours": results})) == kernels


def run(tmp_path, *arguments):
    return main([*map(str, arguments), "--jobs", "1", "--cache", str(tmp_path / "cache")])


def test_the_command_times_a_stored_launch_and_names_one_that_fails(tmp_path, capsys):
    [path] = STORED.glob("*.json")
    (folder := tmp_path / "broken").mkdir()
    recorded.save(folder, "not TTIR", recorded.read(path))
    assert run(tmp_path, STORED, folder, "--json", tmp_path / "times.json") == 1
    [row] = json.loads((tmp_path / "times.json").read_text())["kernels"]
    assert row["group"] == "stored" and 1 < row["sides"]["ours"]["us"] < 3
    assert "FAILED broken/scale" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ("{", "not valid JSON"),
        ('{"format_version": 2}', "not a recorded launch of version 1"),
        ('{"format_version": 1}', "has no 'num_warps'"),
    ],
)
def test_a_bad_record_is_refused_by_name(record, message, tmp_path, capsys):
    (tmp_path / "bad.ttir").write_text("module {}")
    (tmp_path / "bad.json").write_text(record)
    with pytest.raises(SystemExit):
        run(tmp_path, tmp_path)
    assert "bad.json" in (said := capsys.readouterr().err) and message in said


@pytest.mark.parametrize(("side", "mode"), [("written", "cheapest"), ("ideal", "stock")])
@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)
def test_both_sides_of_a_pair_give_numpys_answers(pair, side, mode):
    with layouts(mode):
        pair.check(side, "cuda:90")
