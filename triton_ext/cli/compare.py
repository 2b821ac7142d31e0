"""Compile kernels with stock Triton and with the plugin, and compare the machine code."""

import argparse
import functools
import json
import time
from pathlib import Path
from typing import Any

from ..core.errors import TritonExtError
from ..measure import machine_code
from ..measure.ratios import geomean_ratios, summarise
from ..report.table import format_table
from . import kernels

_SIDES = {"stock": False, "ours": True}
_EMPTY_KERNEL = "module { tt.func public @empty() { tt.return } }"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kernels.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


@functools.cache
def _warm_up(target: str) -> None:
    """Load the backend and the plugin, or the side that a process compiles first would be timed doing it."""
    empty = kernels.Kernel(name="empty", path=Path(), ttir=_EMPTY_KERNEL, options={})
    kernels.compile_kernel(empty, target, plugin=True)


def _measure(kernel: kernels.Kernel, target: str, plugin: bool) -> dict[str, float]:
    from ..compiler.stage import EXACT  # It imports Triton, which `doctor` must do without.

    _warm_up(target)
    start = time.perf_counter()
    compiled = kernels.compile_kernel(kernel, target, plugin)
    seconds = round(time.perf_counter() - start, 3)
    proof = {"exact": getattr(compiled.metadata, EXACT, False)} if plugin else {}
    return {**machine_code.measure(compiled), "seconds": seconds, **proof}


def _print(target: str, rows: list[dict[str, Any]]) -> None:
    lines = [[f"{target} (stock -> ours)", *(metric.replace("_", " ") for metric in machine_code.METRICS)]]
    for row in rows:
        cells = (
            " -> ".join(str(row[side].get(metric, "?")) for side in _SIDES) for metric in machine_code.METRICS
        )
        lines.append([row["kernel"], *cells])
    if len(rows) > 1:
        ratios = geomean_ratios(rows)
        cells = (f"{ratios[metric]:.2f}" if metric in ratios else "-" for metric in machine_code.METRICS)
        lines.append(["geomean ratio", *cells])
    print(format_table(lines))
    if (summary := summarise(rows))["compiled"] > 1:
        print(
            f"compile time {summary['compile_time']:.2f} of stock's; "
            f"optimum proved for {summary['exact']} of {summary['compiled']}; "
            f"clearly worse: {', '.join(summary['worse']) or 'none'}"
        )
    for row in rows:
        for side in _SIDES:
            if "error" in row[side]:
                print(f"{row['kernel']}: {side} fails: {row[side]['error']}")


def run(arguments: argparse.Namespace) -> int:
    targets = kernels.targets(arguments)
    with kernels.workers(arguments) as pool:
        loaded = kernels.load(arguments, pool)
        pairs = [(kernel, target) for target in targets for kernel in loaded]
        results = iter(
            pool.map(_measure, [(*pair, on) for pair in pairs for on in _SIDES.values()], "compiling")
        )

    rows: list[dict[str, Any]] = []
    for kernel, target in pairs:
        rows.append({"kernel": kernel.name, "path": str(kernel.path), "target": target})
        for side, result in zip(_SIDES, results, strict=False):
            rows[-1][side] = {"error": str(result)} if isinstance(result, TritonExtError) else result
    by_target = {target: [row for row in rows if row["target"] == target] for target in targets}
    if arguments.json:
        geomeans = {target: geomean_ratios(own) for target, own in by_target.items()}
        summaries = {target: summarise(own) for target, own in by_target.items()}
        print(json.dumps({"kernels": rows, "geomean": geomeans, "summary": summaries}, indent=1))
    else:
        for index, (target, own) in enumerate(by_target.items()):
            print(end="\n" if index else "")
            _print(target, own)
    return int(any("error" in row["ours"] for row in rows))
