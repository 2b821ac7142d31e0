"""Compile kernels with stock Triton and with the plugin, and compare the machine code."""

import argparse
import contextlib
import functools
import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core import settings
from ..core.errors import TritonExtError
from ..launches import code
from ..measure import machine_code
from ..measure.ratios import geomean_ratios, summarise
from ..report import configs
from . import comparison, kernels
from .worker import Workers

if TYPE_CHECKING:
    from ..measure.predictions import Forecast

_SIDES = {"stock": False, "ours": True}
_EMPTY_KERNEL = "module { tt.func public @empty() { tt.return } }"


class _Measured(NamedTuple):
    counts: dict[str, Any]
    forecast: "Forecast | None"
    code: str
    """A digest of the machine code."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kernels.add_arguments(parser)
    parser.add_argument("--all", action="store_true", help="also show the unchanged kernels, and every count")
    parser.add_argument("--json", action="store_true", help="print all of that as JSON instead")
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
    facts: dict[str, Any] = {"exact": getattr(compiled.metadata, stage.EXACT, False)} if plugin else {}
    if getattr(compiled.metadata, stage.REWRITES, None):
        facts["restructured"] = True
    counts, forecast = machine_code.measure(compiled), None
    registers = Registers(counts["registers"], counts["spill_bytes"] // 4)
    # The model may refuse what the plugin skipped.
    with contextlib.suppress(TritonExtError):
        forecast = predict(compiled, target, registers, settings.current().gpu, next(iter(made), None))
        counts |= forecast.counts(compiled.metadata.num_warps)
        if forecast.obstacle:
            facts["cannot_launch"] = forecast.obstacle
    return _Measured({**counts, "seconds": seconds, **facts}, forecast, code.traits(compiled).code)


def _sides(stock: _Measured | TritonExtError, ours: _Measured | TritonExtError) -> dict[str, Any]:
    sides: dict[str, Any] = {
        name: {"error": str(side)} if isinstance(side, TritonExtError) else side.counts
        for name, side in zip(_SIDES, (stock, ours), strict=True)
    }
    if not isinstance(ours, _Measured):
        return sides | {"same_code": False}
    theirs = stock if isinstance(stock, _Measured) else _Measured({}, None, "")
    limits = ours.forecast.limits_crossed(theirs.forecast) if ours.forecast and theirs.forecast else []
    sides["ours"] |= {"worse": bool(limits), "limits": limits}
    return sides | {"same_code": ours.code == theirs.code}


def run(arguments: argparse.Namespace) -> int:
    settings.current()
    with Workers(arguments.jobs) as pool:
        pairs = kernels.jobs(arguments, pool)
        results = iter(
            pool.map(_measure, [(*pair, on) for pair in pairs for on in _SIDES.values()], "compiling")
        )

    rows: list[dict[str, Any]] = []
    words = configs.tell_apart(
        [(f"{kernel.title} {target}", kernel.config(target)) for kernel, target in pairs]
    )
    for (kernel, target), config in zip(pairs, words, strict=True):
        names = {"kernel": kernel.name, "name": kernel.title, "config": config}
        rows.append(
            {**names, "path": str(kernel.path), "target": target, **_sides(next(results), next(results))}
        )
    by_target = {target: [row for row in rows if row["target"] == target] for _, target in pairs}
    if arguments.json:
        geomeans = {target: geomean_ratios(own) for target, own in by_target.items()}
        summaries = {target: summarise(own) for target, own in by_target.items()}
        print(json.dumps({"kernels": rows, "geomean": geomeans, "summary": summaries}, indent=1))
    else:
        comparison.show(rows, arguments.all)
    is_worse = arguments.fail_on_worse and bool(summarise(rows)["worse"])
    return int(is_worse or any("error" in row["ours"] for row in rows))
