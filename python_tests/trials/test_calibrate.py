"""`triton-ext calibrate`, and the file that it writes."""

import functools
import json
import re
from collections import Counter
from itertools import pairwise

import pytest
import triton
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource

from support.commands import triton_ext
from triton_ext import host
from triton_ext.core import gpu_files
from triton_ext.launches import memory, rounds
from triton_ext.simt import grid, virtual_gpu
from triton_ext.simt.driver import launches
from triton_ext.trials import calibration, clock, probe_kernels
from triton_ext.trials.calibration import Calibration


@pytest.mark.once
def test_the_file_has_every_speed_and_steers_the_predictions(tmp_path):
    result = triton_ext(tmp_path, "calibrate", "--target", "cuda:90")
    assert result.returncode == 0 and "These are no timings" in result.stdout, result.stderr
    assert "applies only on a virtual GPU" in result.stdout
    written = json.loads((tmp_path / "triton-ext-gpu.json").read_text())
    assert written["figures"].keys() == gpu_files.describe("cuda:90")["speeds"].keys()
    assert all(figure["source"] in written["sources"] for figure in written["figures"].values())
    assert all(
        "not plausible" in figure.get("note", "not plausible") for figure in written["figures"].values()
    )
    with virtual_gpu("cuda:90"):
        use = gpu_files.passes_for(gpu_files.condense(str(tmp_path / "triton-ext-gpu.json")), "cuda:90")
    figures = {name: figure["value"] for name, figure in written["figures"].items()}
    assert gpu_files.describe("cuda:90", use)["speeds"] == figures


@pytest.mark.parametrize(
    ("kernel", "argument", "load"),
    [("chase", {"table": "*i32"}, "LDG"), ("chase_shared", {"first": "i32"}, "LDS")],
)
def test_a_latency_probe_waits_for_nothing_but_its_loads(kernel, argument, load):
    function = getattr(probe_kernels, kernel)
    signature = {"out": "*i32", "iterations": "i32", **argument, "LANES": "constexpr"}
    source = (GluonASTSource if function.is_gluon() else ASTSource)(function, signature, {"LANES": 32})
    sass = triton.compile(source, host.gpu_target("cuda:90"), {"num_warps": 1}).asm["sass"]
    loads = list(re.finditer(rf"{load}\S* (R\d+), .*\[(R\d+)", sass))
    # Each load's address is the register that the one before it filled, and no barrier lies between.
    assert all(later[2] == earlier[1] for earlier, later in pairwise(loads[1:17]))
    assert len(loads) > 16 and "BAR" not in sass[loads[0].start() :]


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
def test_each_probe_does_the_work_that_it_is_credited_with(target, monkeypatch):
    """Each figure is timed by a clock that charges only for its own unit, at the built-in speed."""
    monkeypatch.setenv("AMDGCN_USE_BUFFER_OPS", "0")
    speeds, lanes = gpu_files.describe(target)["speeds"], 64 if "gfx9" in target else 32
    per_cycle = speeds["memory_gb_per_s"] * 1e3 / speeds["clock_mhz"] / speeds["multiprocessors"]
    prices = {
        "arithmetic_latency": ("instructions", speeds["arithmetic_latency"]),
        "arithmetic_lanes": ("instructions", lanes / speeds["arithmetic_lanes"]),
        "shuffle_latency": ("shuffles", speeds["shuffle_latency"]),
        "shuffle_lanes": ("shuffles", lanes / speeds["shuffle_lanes"]),
        "barrier_latency": ("barriers", speeds["barrier_latency"]),
        "shared_latency": ("wavefronts", speeds["shared_latency"] * 32 / lanes),
        "shared_bytes_per_cycle": ("wavefronts", 128 / speeds["shared_bytes_per_cycle"]),
        "l1_bytes_per_cycle": ("sectors", 32 / speeds["l1_bytes_per_cycle"]),
        "l2_bytes_per_cycle": ("sectors", 32 / speeds["l2_bytes_per_cycle"]),
        "memory_gb_per_s": ("sectors", 32 / per_cycle),
        "atomic_lanes": ("sectors", 8 * speeds["multiprocessors"] / speeds["atomic_lanes"]),
        **{
            f"{level}_latency": ("sectors", speeds[f"{level}_latency"] / 4)
            for level in ("l1", "l2", "memory")
        },
    }
    counts, commit, time_iteration = Counter(), grid.Launch.commit, Calibration._cycles_per_iteration

    def with_its_own_clock(owner, probe):
        unit, price = prices.get(probe.figure, ("instructions", 0))

        def cycles(call):
            counts.clear()
            call.run(())
            return rounds.Rounds([counts[unit] * price], [])

        monkeypatch.setattr(calibration, "time_calls", lambda calls, *_, **__: map(cycles, calls))
        return time_iteration(owner, probe)

    # The executor counts sectors from the start of a storage.
    monkeypatch.setattr(memory, "ALIGNMENT", 16)
    monkeypatch.setattr(launches, "Launch", functools.partial(grid.Launch, counts_traffic=True))
    monkeypatch.setattr(grid.Launch, "commit", lambda run: (counts.update(vars(run.counts)), commit(run)))
    monkeypatch.setattr(Calibration, "_cycles_per_iteration", with_its_own_clock)
    with virtual_gpu(target):
        found = Calibration(clock.find_gpu())
        list(found.measure())
    measured = {name: each["value"] for name, each in found.figures.items() if each["source"] == "measured"}
    if target.startswith("hip") and host.RELEASE < 308:
        # Its transposes have bank conflicts, as the program's own converts will.
        assert speeds["shared_bytes_per_cycle"] / measured.pop("shared_bytes_per_cycle") in (1, 2)
        del prices["shared_bytes_per_cycle"]
    assert measured == pytest.approx({name: speeds[name] for name in prices}, rel=0.12)
