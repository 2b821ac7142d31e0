"""Time stock Triton and ours on a GPU, interleaved, each at its best launch configuration."""

import argparse
import functools
import importlib.util
import json
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean, median, quantiles
from typing import Any, Protocol

import numpy as np

from benchmarks import gpu_workers
from benchmarks.gpu_workloads import WORKLOADS, Workload
from examples.kernels.problem import Problem

Configuration = Mapping[str, int]
ROUNDS = 21
TUNING_ROUNDS = 3
# Tuning shares out the budget, and no kernel starts after the overtime: together under eight minutes.
BUDGET_SECONDS = 390
OVERTIME_SECONDS = 50


class Device(Protocol):
    """A problem on a GPU, as `gpu_problems.DeviceProblem` is."""

    def launch(self, configuration: Configuration, ours: bool) -> Any: ...
    def seconds(self, launches: Sequence[Any], rounds: int) -> list[list[float]]: ...
    def code(self, launch: Any) -> str: ...


@dataclass(frozen=True)
class Result:
    name: str
    stock_seconds: float
    ours_seconds: float
    speedup: float  # the median over rounds of stock's time over ours
    spread: tuple[float, float]  # its first and ninth deciles
    bytes_moved: int
    changed: bool
    stock_configuration: Configuration
    ours_configuration: Configuration
    configurations_tried: int


def configurations(problem: Problem) -> list[Configuration]:
    """Return the configurations to try, the likeliest first, since time may run out."""
    return [{**tile, "num_warps": warps} for warps in (4, 8, 2, 1) for tile in ({}, *problem.other_tiles)]


def tune(
    candidates: Sequence[Configuration], device: Device, out_of_time: Callable[[], bool]
) -> tuple[list[tuple[Any, Configuration]], int]:
    """Return stock's best and ours, from the same candidates, and how many those were."""
    best: dict[bool, tuple[float, Any, Configuration]] = {}
    tried = 0
    for configuration in candidates:
        if len(best) == 2 and out_of_time():
            break
        tried += 1
        for ours in (False, True):
            if launch := device.launch(configuration, ours):
                seconds = min(device.seconds([launch], TUNING_ROUNDS)[0])
                if ours not in best or seconds < best[ours][0]:
                    best[ours] = seconds, launch, configuration
    if len(best) < 2:
        raise RuntimeError("no launch configuration fits this device")
    return [best[ours][1:] for ours in (False, True)], tried


def measure(name: str, problem: Problem, device: Device, out_of_time: Callable[[], bool]) -> Result:
    ((stock, stock_choice), (ours, our_choice)), tried = tune(configurations(problem), device, out_of_time)
    stock_times, our_times = device.seconds([stock, ours], ROUNDS)
    deciles = quantiles((a / b for a, b in zip(stock_times, our_times, strict=True)), n=10)
    return Result(
        name=name,
        stock_seconds=median(stock_times),
        ours_seconds=median(our_times),
        speedup=deciles[4],
        spread=(deciles[0], deciles[-1]),
        bytes_moved=sum(
            value.nbytes for value in problem.arguments.values() if isinstance(value, np.ndarray)
        ),
        changed=device.code(stock) != device.code(ours),
        stock_configuration=stock_choice,
        ours_configuration=our_choice,
        configurations_tried=tried,
    )


HEADER = f"{'kernel':30}stock us   ours us  speed-up       spread  stock, ours of peak  configurations"


def format_result(result: Result, peak: float | None) -> str:
    times = result.stock_seconds, result.ours_seconds
    shares = [f"{result.bytes_moved / seconds / peak:.0%}" if peak else "-" for seconds in times]
    return (
        f"{result.name:28}{result.stock_seconds * 1e6:10.2f}{result.ours_seconds * 1e6:10.2f}"
        f"{result.speedup:10.3f}{result.spread[0]:7.3f}-{result.spread[1]:.3f}{shares[0]:>15}{shares[1]:>6}"
        f"  {result.configurations_tried}{'' if result.changed else ', same code'}"
    )


def summarise(results: Sequence[Result]) -> str:
    groups = {
        "kernels": results,
        "kernels whose code changed": [result for result in results if result.changed],
    }
    return "\n".join(
        f"geomean speed-up over {len(group)} {label}: {geometric_mean(r.speedup for r in group):.3f}"
        for label, group in groups.items()
        if group
    )


def _measure_workload(share: float, last_start: float, workload: Workload) -> Result | None:
    from benchmarks.gpu_problems import DeviceProblem

    if (start := time.monotonic()) > last_start:
        return None
    problem = workload.build()
    return measure(workload.name, problem, DeviceProblem(problem), lambda: time.monotonic() > start + share)


def gpu_present() -> bool:
    return bool(importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.is_available())


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--match", default="", help="only kernels whose name contains this")
    parser.add_argument("--seconds", type=float, default=BUDGET_SECONDS, help="the time to share among them")
    parser.add_argument("--peak", type=float, metavar="GB/s", help="default: from the memory clock and bus")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--jobs", type=int, default=gpu_workers.DEFAULT_JOBS, help="compiling processes")
    options = parser.parse_args(argv)
    workloads = [workload for workload in WORKLOADS if options.match in workload.name]
    if not workloads:
        parser.error(f"no kernel matches {options.match!r}")
    if not gpu_present():
        parser.exit(1, "This benchmark needs torch with a CUDA or ROCm GPU; `make bench` runs without one.\n")
    from benchmarks.gpu_problems import describe_device

    # A fallback would be timed as ours.
    os.environ["TRITON_EXT_STRICT"] = "1"
    device, peak = describe_device()
    peak = options.peak * 1e9 if options.peak else peak
    bandwidth = f"{peak / 1e9:.0f} GB/s" if peak else "unknown (give --peak)"
    print(f"{device}, peak {bandwidth}\n{HEADER}")
    share = options.seconds * min(options.jobs / len(workloads), 1)
    task = functools.partial(_measure_workload, share, time.monotonic() + options.seconds + OVERTIME_SECONDS)
    results = []
    for workload, result in gpu_workers.run(task, workloads, options.jobs):
        if isinstance(result, Result):
            results.append(result)
            print(format_result(result, peak), flush=True)
        else:
            print(f"{workload.name}: not measured: {result or 'out of time'}", flush=True)
    print(summarise(results))
    if options.json:
        report = {"device": device, "peak_bytes_per_second": peak, "results": list(map(asdict, results))}
        options.json.write_text(json.dumps(report, indent=1))
    return int(len(results) < len(workloads))


if __name__ == "__main__":
    sys.exit(main())
