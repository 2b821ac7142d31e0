"""Compile kernels with stock Triton and with the plugin, and compare the machine code."""

import argparse
import contextlib
import functools
import json
import re
import time
from pathlib import Path
from typing import Any

from ..core import settings
from ..core.errors import TritonExtError
from ..measure import machine_code
from ..measure.ratios import geomean_ratios, summarise
from ..report.table import format_table
from . import kernels
from .worker import Workers

_SIDES = {"stock": False, "ours": True}
_TABLES = {
    "": machine_code.METRICS,
    "resources and predicted time": ("spill_bytes", "resident_blocks", "one_wave_cycles", "full_gpu_cycles"),
    "in loops": ("loop_barriers", "loop_shared_accesses", "loop_global_accesses", "loop_instructions"),
    "SASS": tuple(
        f"sass_{name}"
        for name in ("barriers", "shared_accesses", "global_accesses", "local_accesses", "instructions")
    ),
}
_EMPTY_KERNEL = "module { tt.func public @empty() { tt.return } }"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kernels.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument(
        "--fail-on-worse", action="store_true", help="exit with 1 if a kernel is clearly worse"
    )


@functools.cache
def _warm_up(target: str) -> None:
    """Load the backend and the plugin, or the side that a process compiles first would be timed doing it."""
    empty = kernels.Kernel(name="empty", path=Path(), ttir=_EMPTY_KERNEL, options={})
    kernels.compile_kernel(empty, target, plugin=True)


def _measure(kernel: kernels.Kernel, target: str, plugin: bool) -> dict[str, float]:
    # These import Triton, which `doctor` must do without.
    from ..compiler.stage import EXACT, REWRITES
    from ..measure.predictions import predict

    _warm_up(target)
    start = time.perf_counter()
    compiled = kernels.compile_kernel(kernel, target, plugin)
    seconds = round(time.perf_counter() - start, 3)
    proof = {"exact": getattr(compiled.metadata, EXACT, False)} if plugin else {}
    if getattr(compiled.metadata, REWRITES, None):
        proof["restructured"] = True
    counts = machine_code.measure(compiled)
    # The model may refuse what the plugin skipped.
    with contextlib.suppress(TritonExtError):
        counts |= predict(compiled, target, counts["registers"], settings.current().gpu)
    return {**counts, "seconds": seconds, **proof}


def _table(heading: str, metrics: tuple[str, ...], rows: list[dict[str, Any]]) -> str:
    lines = [[heading, *(re.sub("^(loop|sass)_", "", metric).replace("_", " ") for metric in metrics)]]
    for row in rows:
        cells = (" -> ".join(str(row[side].get(metric, "?")) for side in _SIDES) for metric in metrics)
        lines.append([row["kernel"], *cells])
    if len(rows) > 1:
        ratios = geomean_ratios(rows)
        lines.append(
            ["geomean ratio", *(f"{ratios[name]:.2f}" if name in ratios else "-" for name in metrics)]
        )
    return format_table(lines)


def _print(target: str, rows: list[dict[str, Any]]) -> None:
    for title, metrics in _TABLES.items():
        if not title:
            print(_table(f"{target} (stock -> ours)", metrics, rows))
        elif shown := [
            row for row in rows if any(row[side].get(name) for side in _SIDES for name in metrics)
        ]:
            print(f"\n{_table(title, metrics, shown)}")
    if (summary := summarise(rows))["compiled"] > 1 or summary["worse"]:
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
    settings.current()
    with Workers(arguments.jobs) as pool:
        pairs = kernels.jobs(arguments, pool)
        results = iter(
            pool.map(_measure, [(*pair, on) for pair in pairs for on in _SIDES.values()], "compiling")
        )

    rows: list[dict[str, Any]] = []
    for kernel, target in pairs:
        rows.append({"kernel": kernel.name, "path": str(kernel.path), "target": target})
        for side, result in zip(_SIDES, results, strict=False):
            rows[-1][side] = {"error": str(result)} if isinstance(result, TritonExtError) else result
    by_target = {target: [row for row in rows if row["target"] == target] for _, target in pairs}
    if arguments.json:
        geomeans = {target: geomean_ratios(own) for target, own in by_target.items()}
        summaries = {target: summarise(own) for target, own in by_target.items()}
        print(json.dumps({"kernels": rows, "geomean": geomeans, "summary": summaries}, indent=1))
    else:
        for index, (target, own) in enumerate(by_target.items()):
            print(end="\n" if index else "")
            _print(target, own)
    is_worse = arguments.fail_on_worse and bool(summarise(rows)["worse"])
    return int(is_worse or any("error" in row["ours"] for row in rows))
