"""The benchmarks' tuning, statistics and reports. The GPU's clock is replaced by scripted times."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks import compile_time, counts, gpu
from benchmarks.gpu_bandwidth import peak_bytes_per_second
from benchmarks.gpu_workloads import WORKLOADS
from examples.kernels import norms
from examples.kernels.suite import CASES
from triton_ext.simt import virtual_gpu


def measure(seconds_of, out_of_time=lambda: False):
    def launch(configuration, ours):
        seconds = seconds_of(configuration["num_warps"], ours)
        return seconds and (seconds, str(configuration))

    device = SimpleNamespace(launch=launch, code=lambda launch: launch[1])
    device.seconds = lambda launches, rounds: [[seconds] * rounds for seconds, _ in launches]
    return gpu.measure("rms_norm", norms.rms_norm(10, 100, "fp32"), device, out_of_time)


def test_each_side_runs_at_its_own_best_configuration():
    result = measure(lambda warps, ours: 1e-6 * (warps if ours else 16 / warps))
    assert (result.stock_configuration["num_warps"], result.ours_configuration["num_warps"]) == (8, 1)
    assert (result.speedup, *result.spread) == pytest.approx((2, 2, 2))
    # Two matrices and a vector, 8,400 bytes, in 2 and in 1 microseconds.
    assert gpu.format_result(result, 16.8e9).split()[-3:-1] == ["25%", "50%"]


@pytest.mark.parametrize(
    ("arch", "megahertz", "bits", "published"),
    [
        (None, 2619, 5120, 3350),  # H100 SXM
        ("gfx90a:sramecc+:xnack-", 1600, 4096, 1638),  # MI210
        ("gfx942:sramecc+:xnack-", 1300, 8192, 5300),  # MI300X
        ("gfx950", 2000, 8192, 8000),  # MI355X
        ("gfx1201", 1258, 256, 640),  # RX 9070 XT
    ],
)
def test_peak_bandwidth_is_the_vendors_figure(arch, megahertz, bits, published):
    properties = {"mem_clock_rate": 1000 * megahertz, "mem_bus_width": bits} | (
        {"arch": arch} if arch else {}
    )
    assert peak_bytes_per_second(properties) == pytest.approx(published * 1e9, rel=0.03)


def test_unknown_memory_gets_no_share_of_peak():
    peak = peak_bytes_per_second({"arch": "gfx1151", "mem_clock_rate": 1000000, "mem_bus_width": 256})
    assert gpu.format_result(measure(lambda warps, ours: warps), peak).split()[-5:-3] == ["-", "-"]


def test_tuning_stops_when_time_is_out_but_not_before_both_sides_fit():
    result = measure(lambda warps, ours: None if warps == 4 and ours else 1 / warps, lambda: True)
    assert (result.configurations_tried, result.ours_configuration) == (3, {"num_warps": 8})


def test_a_kernel_that_never_fits_is_an_error():
    with pytest.raises(RuntimeError, match="no launch configuration"):
        measure(lambda warps, ours: None)


def test_the_benchmarks_launches_reach_the_clock():
    pytest.importorskip("torch")
    from benchmarks.gpu_problems import DeviceProblem

    with virtual_gpu("cuda:90"):
        device = DeviceProblem(norms.rms_norm(10, 100, "fp32"))
        launches = [device.launch({"num_warps": warps}, False) for warps in (1, 4)]
        few, many = device.seconds(launches, 2)
    assert 0 < few[0] == few[1] != many[0] and device.code(launches[0]) != device.code(launches[1])


def test_the_summary_sets_unchanged_kernels_apart():
    faster, same = measure(lambda warps, ours: warps if ours else 32 / warps), measure(lambda warps, _: warps)
    assert gpu.summarise([faster, same]).splitlines() == [
        "geomean speed-up over 2 kernels: 2.000",
        "geomean speed-up over 1 kernels whose code changed: 4.000",
    ]


def test_the_gpu_benchmark_covers_every_kernel_of_the_suite():
    assert {workload.builder for workload in WORKLOADS} == {case.builder for case in CASES}


@pytest.mark.parametrize("workload", WORKLOADS[::2], ids=lambda workload: workload.name)
def test_every_configuration_sets_only_constexprs_of_its_kernel(workload):
    problem = workload.build()
    constexprs = {parameter.name for parameter in problem.kernel.params if parameter.is_constexpr}
    assert set(problem.arguments) == set(problem.kernel.arg_names)
    assert {name for choice in gpu.configurations(problem) for name in choice} <= {"num_warps", *constexprs}


@pytest.mark.parametrize(("sectors", "flagged"), [(105, False), (106, True)])
def test_counts_flag_over_five_percent_more_sectors(sectors, flagged):
    stock = dict.fromkeys(counts.COUNTERS, 100)
    row = counts.Row("kernel", stock, stock | {"sectors": sectors})
    assert ("MORE SECTORS" in counts.table("cuda:90", [row])) == flagged


def test_counts_report_both_sides_as_json(tmp_path):
    path = tmp_path / "counts.json"
    assert counts.main(["--match", "batch_norm_parts-3-128", "--target", "cuda:90", "--json", str(path)]) == 0
    (kernel,) = json.loads(path.read_text())["cuda:90"]["kernels"]
    assert 0 < kernel["ours"]["instructions"] < kernel["stock"]["instructions"]


def test_compile_time_counts_a_helper_that_is_still_running():
    work = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True); input()"
    start = compile_time.processor_seconds()
    with subprocess.Popen(
        [sys.executable, "-c", work], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as helper:
        helper.stdout.readline()
        assert compile_time.processor_seconds() - start >= 0.2
        helper.communicate(b"\n")
