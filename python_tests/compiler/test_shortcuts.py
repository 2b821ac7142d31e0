"""The work that the driver leaves out where it cannot matter."""

import numpy as np
import pytest
import triton
import triton.language as tl

from cases import compile_case, compile_kernel
from examples.modes import layouts
from fuzz import trial
from support.against_stock import both_vendors, normal
from support.buffer_kernels import compile_with_report
from support.guard import always_ours, stocks_where_right
from support.stage_passes import watch
from triton_ext import host, simt
from triton_ext.compiler import baseline, runner
from triton_ext.host import pipeline


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")


def assignments(calls):
    return [passes for passes, _ in calls if "assign-layouts" in passes]


@triton.jit
def doubled(x, out):
    at = tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + at) * 2)


@both_vendors
def test_with_nothing_to_gain_stocks_code_ships_and_no_pass_of_tritons_runs_twice(target, monkeypatch):
    types = dict(x="*fp32", out="*fp32")
    with layouts("stock"):
        stock = compile_kernel(doubled, types, {}, types, target)
    monkeypatch.setattr(runner.Runner, "run", None)
    with layouts("cheapest"):
        ours = compile_kernel(doubled, types, {}, types, target)
    assert (ours.metadata.triton_ext_layouts, ours.asm["ttgir"]) == ("stock", stock.asm["ttgir"])


@both_vendors
@pytest.mark.parametrize(
    ("name", "is_simple"), [("welford_loop_normalise", True), ("matmul_add_tile", False)]
)
def test_a_kernel_without_a_dot_takes_one_call_and_no_search_for_buffers(
    name, is_simple, target, monkeypatch
):
    always_ours(monkeypatch)
    calls = watch(monkeypatch)
    with layouts("cheapest"):
        compile_case(name, target)
    assert (len(assignments(calls)) == 1) == is_simple
    assert any("purge-buffers" in passes for passes, _ in calls) != is_simple


@both_vendors
def test_the_passes_that_a_simple_kernel_skips_would_change_nothing(target, monkeypatch):
    always_ours(monkeypatch)
    calls, simple = watch(monkeypatch), 0
    for seed in range(12):
        kernel = trial.kernel_of(seed, target, "cheapest", kinds=())
        calls.clear()
        skipping = trial.compile_generated(kernel, seed, target, "cheapest").ttgir
        if calls[0][1]["mark-ops"]["is_simple"]:
            simple += 1
            with monkeypatch.context() as patch:
                patch.setattr(pipeline.Pass, "is_idle_on_simple_kernels", False)
                assert trial.compile_generated(kernel, seed, target, "cheapest").ttgir == skipping
    assert simple >= 3


class BuiltError(BaseException):
    """Ends a compile once it has its baseline."""


@pytest.mark.parametrize("target", [*simt.TARGETS, "cuda:100", "hip:gfx950"])
def test_the_reference_of_a_simple_kernel_is_stocks_code_to_the_letter(target, monkeypatch):
    build, texts = baseline.build, []

    def both_ways(job, ttir):
        if (short := build(job, ttir)).survey.is_simple and short.reference:
            assert any(step.is_inert_on_simple_kernels for step in job.pipeline) == host.is_tried()
            with monkeypatch.context() as patch:
                patch.setattr(pipeline.Pass, "is_inert_on_simple_kernels", False)
                texts.append([each.reference.code.text for each in (short, build(job, ttir))])
        raise BuiltError

    monkeypatch.setattr(baseline, "build", both_ways)
    for seed in range(12):
        with pytest.raises(BuiltError):
            trial.compile_generated(
                trial.kernel_of(seed, target, "cheapest", kinds=()), seed, target, "cheapest"
            )
    assert len(texts) >= 3 and all(short == whole for short, whole in texts)


@triton.jit
def row_sums(x, out, n, STAGES: tl.constexpr):
    at, total = tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :], tl.zeros((16,), tl.float32)
    for step in tl.range(n, num_stages=STAGES):
        total += tl.sum(tl.load(x + step * 1024 + at), 1)
    tl.store(out + tl.arange(0, 16), total)


def test_a_loop_that_asks_for_pipelining_keeps_it(monkeypatch):
    always_ours(monkeypatch)
    types = dict(x="*fp32", out="*fp32", n="i32")
    with layouts("cheapest"):
        ours = compile_kernel(row_sums, types, dict(STAGES=3), ("x", "out"), "cuda:90")
    assert "async_copy_global_to_local" in ours.asm["ttgir"]


@triton.jit
def running_totals(x, out, n):
    at, total = tl.arange(0, 16)[:, None] * 64 + tl.arange(0, 64)[None, :], tl.zeros((16,), tl.float32)
    for step in range(n):
        total = tl.maximum(total, tl.sum(tl.load(x + step * 1024 + at), 1))
    tl.store(out + tl.arange(0, 16), total)


def test_stocks_code_with_a_fault_is_fixed_first_and_the_report_still_has_the_original(monkeypatch):
    """OptimizeThreadLocality takes the maximum for part of the sum."""
    stocks_where_right(monkeypatch)
    built, build = [], baseline.build
    monkeypatch.setattr(baseline, "build", lambda *args: built.append(build(*args)) or built[-1])
    arguments = dict(x=normal(2, 16, 64), out=np.zeros(16, np.float32), n=2)
    program, report = compile_with_report(running_totals, arguments, "cuda:90")
    if "efficient_layout" not in built[-1].reference.code.text:
        pytest.skip("this release of Triton does not have the fault")
    assert report["layouts"]["solutions"][-1]["keeps_stock"] and "efficient_layout" not in program.ttgir
    assert any(len(convert["shape"]) == 1 for convert in report["layouts"]["stock_converts"])


@triton.jit
def transposed(x, out):
    row, column = tl.arange(0, 64)[:, None], tl.arange(0, 512)[None, :]
    tl.store(out + column * 64 + row, tl.load(x + row * 512 + column))


def test_a_kernel_for_which_stock_needs_too_much_shared_memory_does_not_stop_early():
    arguments = dict(x=normal(1), out=normal(1))
    with layouts("cheapest"):
        assert simt.compile_kernel(transposed, arguments, "cuda:86", num_warps=16).shared_bytes <= 99 << 10


@triton.jit
def specialized_product(a, b, out, n):
    left = tl.make_tensor_descriptor(a, [n, n], [n, 1], [128, 16])
    right = tl.make_tensor_descriptor(b, [n, n], [n, 1], [16, 128])
    total = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, n, 16, warp_specialize=True):
        total = tl.dot(left.load([0, k]), right.load([k, 0]), total)
    tl.store(out + tl.arange(0, 128)[:, None] * n + tl.arange(0, 128)[None, :], total)


@pytest.mark.once
def test_the_bound_on_shared_memory_counts_the_scratch_of_each_partition(monkeypatch):
    half, calls = np.zeros(1, np.float16), watch(monkeypatch)
    with layouts("cheapest"):
        program = simt.compile_kernel(
            specialized_product, dict(a=half, b=half, out=normal(1), n=512), "cuda:90", num_stages=2
        )
    assert "ttg.warp_specialize" in program.ttgir
    assert calls[-1][1]["estimate-cost"]["shared_bound"] >= program.shared_bytes
