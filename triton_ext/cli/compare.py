"""Compile kernels with stock Triton and with the plugin, and compare the machine code."""

import argparse
import json
import statistics
import time
from typing import Any

from ..errors import TritonExtError
from . import kernels, machine_code
from .table import print_table

_SIDES = {"stock": False, "ours": True}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kernels.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def _measure(kernel: kernels.Kernel, target: str, plugin: bool) -> dict[str, float]:
    start = time.perf_counter()
    compiled = kernels.compile_kernel(kernel, target, plugin)
    seconds = round(time.perf_counter() - start, 3)
    return {**machine_code.measure(compiled), "seconds": seconds}


def geomean_ratios(rows: list[dict[str, Any]]) -> dict[str, float]:
    """Return ours over stock for each metric, with one added to both so that zeros count."""
    compiled = [row for row in rows if not any("error" in row[side] for side in _SIDES)]
    ratios = {}
    for metric in machine_code.METRICS:
        pairs = [(row["ours"][metric], row["stock"][metric]) for row in compiled]
        if each := [(ours + 1) / (stock + 1) for ours, stock in pairs if ours or stock]:
            ratios[metric] = round(statistics.geometric_mean(each), 3)
    return ratios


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
    print_table(lines)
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
        print(json.dumps({"kernels": rows, "geomean": geomeans}, indent=1))
    else:
        for index, (target, own) in enumerate(by_target.items()):
            print(end="\n" if index else "")
            _print(target, own)
    return int(any("error" in row["ours"] for row in rows))
