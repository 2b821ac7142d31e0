"""Set the clock and the cost model beside the times that `benchmarks.gpu` measured for stock on an H100.

The stored times are of Triton 3.6, so run this with that release. Never fit a model to them. Given folders
of launches, it sets the cost model beside the clock instead.
"""

import argparse
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.clock import cache, launches
from benchmarks.clock.measuring import Untimed, compile_launch, measure
from benchmarks.gpu_workloads import WORKLOADS, Workload
from triton_ext import host
from triton_ext.core import files
from triton_ext.estimation import predicting
from triton_ext.report.table import format_table
from triton_ext.sass.model import TARGET, floor_us

MODELS = "clock", "cost model", "estimate"
"""The last is whichever of the two `triton-ext estimate` takes."""
_TIMINGS = Path(__file__).parents[1] / "timings" / "h100_suite.json"
_LARGE_US = 5


class Comparison(NamedTuple):
    name: str
    size: str
    reference: float
    times: dict[str, float]
    """By the name of each model that applies, in microseconds."""


def _times(launch: launches.Launch, folder: Path) -> dict[str, float]:
    side = predicting.by_cost_model(compile_launch(launch, False, folder), launch, predicting.Gpu.of(TARGET))
    if not isinstance(found := measure(launch, False, folder), Untimed):
        side = side._replace(by_clock=predicting.Time(found.us, found.bound, tuple(found.assumptions)))
    times = side.by_clock, side.by_cost_model, side.by_clock if side.trusts_clock else side.by_cost_model
    return {name: time.us for name, time in zip(MODELS, times, strict=True) if time}


def with_h100(workloads: Sequence[Workload], folder: Path) -> Iterator[Comparison]:
    timings = {each["name"]: each for each in files.read_object(str(_TIMINGS))["results"]}
    for workload in workloads:
        if timed := timings.get(workload.name):
            problem, chosen = workload.build(), timed["stock_configuration"]
            tiles = {name: value for name, value in chosen.items() if name in problem.arguments}
            options = {name: value for name, value in chosen.items() if name not in tiles}
            problem = replace(problem, arguments=problem.arguments | tiles)
            settings = {"num_stages": 3, "floor_bytes": timed["bytes_moved"]} | options
            times = _times(launches.of_problem("suite", workload.name, problem, **settings), folder)
            yield Comparison(workload.name, workload.size, timed["stock_seconds"] * 1e6, times)


def with_clock(paths: Sequence[Path], folder: Path) -> Iterator[Comparison]:
    for launch in (launches.read(file) for path in paths for file in sorted(path.rglob("*.ttir"))):
        if "clock" in (times := _times(launch, folder)):
            size = "large" if floor_us(launch) >= _LARGE_US else "small"
            yield Comparison(launch.name[-50:], size, times["clock"], {"cost model": times["cost model"]})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.clock.accuracy", description=__doc__)
    parser.add_argument("folders", metavar="FOLDER", nargs="*", type=Path)
    folders = parser.parse_args().folders
    found = with_clock(folders, cache.USUAL_FOLDER) if folders else with_h100(WORKLOADS, cache.USUAL_FOLDER)
    rows = [[f"Triton {host.VERSION}", "clock us" if folders else "measured us", *MODELS]]
    ratios: dict[tuple[str, str], list[float]] = {}
    for name, size, reference, times in found:
        cells = (f"{times[model] / reference:.2f}" if model in times else "" for model in MODELS)
        rows.append([name, f"{reference:.1f}", *cells])
        for model, us in times.items():
            ratios.setdefault((model, size), []).append(us / reference)
    print(format_table(rows))
    for (model, size), each in sorted(ratios.items()):
        error = statistics.median(abs(ratio - 1) for ratio in each)
        spread = f"ratios from {min(each):.2f} to {max(each):.2f}"
        print(f"{model}, {len(each)} {size}: median error {error:.0%}, {spread}")


if __name__ == "__main__":
    main()
