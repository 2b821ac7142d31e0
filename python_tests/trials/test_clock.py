"""The clock's path for a real GPU, on a simulation of one."""

import gc
import statistics

import numpy as np
import pytest
import triton
import triton.language as tl

import triton_ext
from support.numpy_tensors import zeros
from support.simulated_clock import FLOOR, SimulatedGpu
from trials import kernels
from triton_ext.launches import rounds
from triton_ext.simt import virtual_gpu
from triton_ext.trials import clock, timing, winners

pytestmark = pytest.mark.once


@pytest.fixture(autouse=True)
def session():
    with virtual_gpu("cuda:90") as found:
        yield found


def launch_of(function, *values, **options):
    return clock.Launch(function.warmup(*values, grid=(1,), **options), (1, 1, 1), values)


def bench(monkeypatch, ours_us, seeds):
    """Yield the row that `bench` gives a kernel of 2 us, once for each seed."""
    gpu = SimulatedGpu(monkeypatch, lambda kernel, _: ours_us if hasattr(kernel, "triton_ext") else 2)
    with triton_ext.enabled():
        launch = launch_of(kernels.column_sums, kernels.noise(4096), zeros(64), 64, False)
        for seed in seeds:
            gpu.random.seed(seed)
            (watcher := timing.Timing(None, None))(*launch)
            assert not watcher.skipped
            yield from winners.rows_of(watcher.sites, "us")


def test_two_percent_of_two_microseconds_win(monkeypatch):
    rows = list(bench(monkeypatch, 1.96, range(10)))
    assert [row["winner"] for row in rows] == ["ours"] * 10
    assert statistics.mean(row["stock"]["us"] - row["ours"]["us"] for row in rows) == pytest.approx(
        0.04, rel=0.2
    )
    assert all(row["stock"]["us"] == pytest.approx(2 + FLOOR / 16, rel=0.03) for row in rows)


def test_equally_fast_code_does_not_win(monkeypatch):
    assert [row["winner"] for row in bench(monkeypatch, 2, range(10))] == ["stock"] * 10


def test_cold_launches_find_nothing_in_the_cache_and_warm_ones_everything(monkeypatch):
    SimulatedGpu(monkeypatch, lambda _, is_warm: 100 if is_warm else 200, runs_kernels=True)
    launches = [
        launch_of(kernels.add_one, zeros(128), zeros(128), 128),
        launch_of(kernels.add_one, *[zeros(128)] * 2, 128),
    ]
    for found in clock.time_launches(launches, 1, warm=True):
        assert (*found.cold, *found.warm) == pytest.approx((200, 100), rel=0.08)


@triton.jit(debug=True)
def count_from_zero(counter):
    tl.device_assert(tl.load(counter) == 0)
    tl.store(counter, tl.load(counter) + 1)


def test_each_launch_starts_from_the_programs_counter(monkeypatch, session):
    SimulatedGpu(monkeypatch, lambda *_: 2, runs_kernels=True)
    counter = zeros(1, np.int32)
    clock.time_launches([launch_of(count_from_zero, counter, num_warps=1)], 2, warm=True, per_graph=3)
    assert session.launches > 30 and not counter.array.any()


def test_an_update_in_place_is_timed_on_the_programs_numbers(monkeypatch):
    gpu, seen = SimulatedGpu(monkeypatch, None), []

    def add_one(values):
        numbers = np.frombuffer(values[0].base.view, np.float32)
        gpu.submit(lambda: seen.append(numbers[0]) or np.add(numbers, 1, out=numbers).size)

    rounds.time_calls([rounds.Call(add_one, [zeros(4)])], 3, warm=True)
    # The one exception is the launch that shows a second one to differ.
    assert len(seen) > 200 and [number for number in seen if number] == [1]


@triton.jit
def copy_by_descriptor(source, result):
    descriptor = tl.make_tensor_descriptor(source, [16, 16], [16, 1], [16, 16])
    at = tl.arange(0, 16)
    tl.store(result + at[:, None] * 16 + at[None, :], descriptor.load([0, 0]))


def test_scratch_memory_is_allocated_before_the_capture_and_not_by_the_program(monkeypatch, session):
    SimulatedGpu(monkeypatch, lambda *_: 2, runs_kernels=True)
    launch = launch_of(copy_by_descriptor, kernels.noise(256), zeros(256))
    clock.time_launches([launch], 1, per_graph=2)
    assert launch.kernel.metadata.global_scratch_size and session.launches == 5


@pytest.mark.parametrize(("free", "count"), [(0, 1), (8 << 10, 5), (1 << 30, 16)])
def test_a_graph_has_fewer_launches_if_memory_is_short(monkeypatch, free, count):
    gpu = SimulatedGpu(monkeypatch, lambda *_: 2)
    gpu.free_bytes = free
    clock.time_launches([launch_of(kernels.add_one, zeros(128), zeros(128), 128)], 1)
    assert gpu.graph_sizes == [count]


def test_a_failed_launch_ends_the_capture(monkeypatch):
    gpu = SimulatedGpu(monkeypatch, None)
    with pytest.raises(ZeroDivisionError):
        rounds.time_calls([rounds.Call(lambda _: 1 / (gpu.capture is None), ())])
    assert gpu.capture is None and gc.isenabled()


def test_long_launches_get_few_rounds(monkeypatch):
    SimulatedGpu(monkeypatch, lambda *_: 10_000)
    [found] = clock.time_launches([launch_of(kernels.add_one, zeros(128), zeros(128), 128)], 100, seconds=0.5)
    assert len(found.cold) == rounds.ROUNDS
