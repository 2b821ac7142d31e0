"""Compile kernels with stock Triton and with the plugin, and compare the machine code."""

import argparse
import contextlib
import functools
import json
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core import settings
from ..core.errors import TritonExtError
from ..measure import machine_code
from ..measure.ratios import geomean_ratios, summarise
from ..report.table import format_table
from . import kernels
from .worker import Workers

if TYPE_CHECKING:
    from ..measure.predictions import Forecast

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


class _Measured(NamedTuple):
    counts: dict[str, float]
    forecast: "Forecast | None"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kernels.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    parser.add_argument(
        "--fail-on-worse", action="store_true", help="exit with 1 if a kernel is predicted to be slower"
    )


@functools.cache
def _warm_up(target: str) -> None:
    """Load the backend and the plugin, or the side that a process compiles first would be timed doing it."""
    empty = kernels.Kernel(name="empty", path=Path(), ttir=_EMPTY_KERNEL, options={})
    kernels.compile_kernel(empty, target, plugin=True)


def _measure(kernel: kernels.Kernel, target: str, plugin: bool) -> _Measured:
    # These import Triton, which `doctor` must do without.
    from ..compiler import stage
    from ..host.assembly import Registers
    from ..measure.predictions import predict

    _warm_up(target)
    start = time.perf_counter()
    with stage.decisions() as made:
        compiled = kernels.compile_kernel(kernel, target, plugin)
    seconds = round(time.perf_counter() - start, 3)
    proof = {"exact": getattr(compiled.metadata, stage.EXACT, False)} if plugin else {}
    if getattr(compiled.metadata, stage.REWRITES, None):
        proof["restructured"] = True
    counts, forecast = machine_code.measure(compiled), None
    registers = Registers(counts["registers"], counts["spill_bytes"] // 4)
    # The model may refuse what the plugin skipped.
    with contextlib.suppress(TritonExtError):
        forecast = predict(compiled, target, registers, settings.current().gpu, next(iter(made), None))
        counts |= forecast.counts(compiled.metadata.num_warps)
    return _Measured({**counts, "seconds": seconds, **proof}, forecast)


def _sides(stock: _Measured | TritonExtError, ours: _Measured | TritonExtError) -> dict[str, dict[str, Any]]:
    sides: dict[str, dict[str, Any]] = {
        name: {"error": str(side)} if isinstance(side, TritonExtError) else side.counts
        for name, side in zip(_SIDES, (stock, ours), strict=True)
    }
    if isinstance(ours, _Measured):
        theirs = stock.forecast if isinstance(stock, _Measured) else None
        sides["ours"]["worse"] = bool(ours.forecast and theirs and ours.forecast.is_worse_than(theirs))
    return sides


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
        sides = _sides(next(results), next(results))
        rows.append({"kernel": kernel.name, "path": str(kernel.path), "target": target, **sides})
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
