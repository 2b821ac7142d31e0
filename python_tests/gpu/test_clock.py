"""The clock, with a real GPU's graphs and events."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import triton
import triton.language as tl

import triton_ext
from trials import kernels
from triton_ext.launches import rounds
from triton_ext.trials import clock

torch = pytest.importorskip("torch", reason="the GPU suite needs torch")


@pytest.fixture(autouse=True)
def real_gpu():
    if not torch.cuda.is_available() or rounds.virtual_session():
        pytest.skip("this needs a real GPU")


@triton.jit(do_not_specialize=["count"])
def wait(result, count):
    x = tl.load(result)
    for _ in range(count):
        x = tl.fma(x, x, 0.1)
    tl.store(result + 1, x)


def launch_of(function, *values):
    return clock.Launch(function.warmup(*values, grid=(1,)), (1, 1, 1), values)


def compare(*counts):
    result = torch.zeros(2, device="cuda")
    timed = clock.time_launches([launch_of(wait, result, count) for count in counts], 100)
    return rounds.compare(*(each.cold for each in timed))


@pytest.mark.timed
def test_two_percent_of_a_short_kernel_are_resolved_and_equal_code_never_wins():
    slope = compare(20_064, 64)
    short, per_iteration = slope.ours, (slope.stock - slope.ours) / 20_000
    # A multiple of the unrolling, so that both launches take the same branches.
    more = 16 * -int(-0.02 * short / per_iteration // 16)
    found = compare(64 + more, 64)
    assert short < 4 and found.stock - found.ours > found.spread
    assert all(same.stock - same.ours <= same.spread for same in (compare(64, 64) for _ in range(5)))


def test_a_counter_survives_and_another_thread_may_allocate_meanwhile():
    counter, tickets = (torch.zeros(1, dtype=torch.int32, device="cuda") for _ in range(2))
    done, kept = threading.Event(), []

    def allocate():
        while not done.wait(0.001):
            kept.append(torch.empty(1 << 20, device="cuda"))
        kept.append("no error")

    (thread := threading.Thread(target=allocate)).start()
    try:
        with torch.inference_mode():
            [found] = clock.time_launches([launch_of(kernels.take_ticket, counter, tickets)], warm=True)
    finally:
        done.set()
        thread.join()
    assert min(found.cold + found.warm) > 0.5 and not counter.item() and isinstance(kept[-1], str)


def test_without_a_capture_another_thread_may_draw_random_numbers_and_wait_for_the_device():
    done, launch = threading.Event(), launch_of(wait, torch.zeros(2, device="cuda"), 64)

    def draw():
        while not done.wait(0.0005):
            torch.rand(8, device="cuda")
            torch.cuda.synchronize()

    with ThreadPoolExecutor() as threads:
        drawing = threads.submit(draw)
        try:
            [found] = clock.time_launches([launch], 30, captures=False)
        finally:
            done.set()
    assert drawing.exception() is None and min(found.cold) > 0.5


def test_autotuning_times_a_lone_config_and_leaves_no_trace(monkeypatch):
    """A timing that fails gives our code in silence, so only the times show that it ran."""
    monkeypatch.setenv("TRITON_EXT_AUTOTUNE", "1")
    tile, sums = torch.randn(64, 64, device="cuda"), torch.ones(64, device="cuda")
    tuner = triton.autotune([triton.Config({})], [])(kernels.column_sums)
    with triton_ext.enabled():
        tuner[(1,)](tile, sums, 64)
    assert [0 < times[0] < math.inf for times in tuner.configs_timings.values()] == [True, True]
    torch.testing.assert_close(sums, 1 + tile.sum(0))
