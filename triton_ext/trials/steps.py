"""Finds the steps of a program that runs unwatched, and times them on the device (docs/bench.md).

A *marker* is something that the program calls: a Triton kernel, a compiled graph or a CUDA graph. A step
lasts from one call of a marker to the next, so it takes in the host and the libraries too.
"""

import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import triton

from ..hooks import table
from ..launches.copies import is_capturing
from ..launches.rounds import virtual_session

_TIMED_CALLS = 64
"""Later calls are only counted. So a marker that every layer calls soon costs next to nothing."""
_WARM_UP = 2
"""The steps that compile, tune, and record CUDA graphs."""
LEAST_CALLS = _WARM_UP + 3

Run = dict[str, Any]
"""Has the `whole` run's length, and for each of the `markers` its `calls` and the lengths of its `steps`."""


@dataclass
class _Marker:
    calls: int = 0
    moments: list[Any] = field(default_factory=list)
    """Events of the device, or on a virtual one the counts of instructions so far."""


def _now() -> Any:
    if session := virtual_session():
        return session.instructions
    event = triton.runtime.driver.active.get_device_interface().Event(enable_timing=True)
    event.record()
    return event


def _between(start: Any, end: Any) -> float:
    if isinstance(start, int):
        return float(end - start)
    start.synchronize()
    end.synchronize()
    return 1e3 * float(start.elapsed_time(end))


class Recorder:
    def __init__(self, is_virtual: bool) -> None:
        self._is_virtual, self._start = is_virtual, time.perf_counter()
        self._markers: dict[tuple[str, int], _Marker] = {}
        self._graph_numbers: dict[int, int] = {}
        table.install(table.when_finding_steps, self._on_kernel, self._on_graph, self._on_replay)

    def _mark(self, name: str) -> None:
        # Events of two devices cannot be compared.
        if (key := (name, triton.runtime.driver.active.get_current_device())) not in self._markers:
            self._markers[key] = _Marker()
        marker = self._markers[key]
        marker.calls += 1
        if marker.calls <= _TIMED_CALLS and not is_capturing():
            marker.moments.append(_now())

    def _on_kernel(self, stock: Any, kernel: Any, grid: Any) -> Any:
        function = kernel
        while hasattr(function, "fn"):
            function = function.fn
        self._mark(f"kernel {getattr(function, '__name__', None) or kernel.name}")
        return stock(kernel, grid)

    def _on_graph(self, stock: Any, graph: Any, *args: Any) -> Any:
        # A graph on the CPU must not start the GPU.
        if "cuda" in graph.device_types or self._is_virtual:
            number = self._graph_numbers.setdefault(id(graph), len(self._graph_numbers) + 1)
            self._mark(f"compiled graph {number}")
        return stock(graph, *args)

    def _on_replay(self, stock: Any, graph: Any) -> Any:
        # The patch adds a frame. A line tells the program's replays from those of autotuners.
        caller = sys._getframe(2)
        self._mark(f"the CUDA graph at {caller.f_code.co_filename}:{caller.f_lineno}")
        return stock(graph)

    def run(self) -> Run:
        markers = {
            name + f" on device {device}" * (device != 0 and not self._is_virtual): {
                "calls": marker.calls,
                "steps": [_between(*pair) for pair in pairwise(marker.moments[_WARM_UP:])],
            }
            for (name, device), marker in self._markers.items()
            if len(marker.moments) >= LEAST_CALLS
        }
        whole = _now() if self._is_virtual else 1e6 * (time.perf_counter() - self._start)
        return {"whole": whole, "markers": markers}


def _main_marker(runs: Sequence[Run]) -> str | None:
    """Of the markers whose loops fill most of the run, take the one that is called least."""
    markers = {
        name: marker
        for name, marker in runs[0]["markers"].items()
        if all(run["markers"].get(name, {}).get("calls") == marker["calls"] for run in runs)
    }
    spans = {
        name: marker["calls"] * statistics.median_low(marker["steps"]) for name, marker in markers.items()
    }
    long = [name for name in markers if 2 * spans[name] >= max(spans.values())]
    return min(long, key=lambda name: markers[name]["calls"], default=None)


def summarize(off: Sequence[Run], on: Sequence[Run], unit: str) -> dict[str, Any]:
    """Return the entry `program` of a file of choices."""
    marker = _main_marker([*off, *on])

    def side(runs: Sequence[Run]) -> dict[str, Any]:
        found: dict[str, Any] = {"run": {unit: round(min(run["whole"] for run in runs))}}
        if marker:
            steps = [step for run in runs for step in run["markers"][marker]["steps"]]
            first, _, third = statistics.quantiles(steps, method="inclusive")
            # A median leaves out the steps that compile again, or that save a checkpoint.
            typical, spread = round(statistics.median_low(steps), 2), round((third - first) / 2, 2)
            found["step"] = {unit: typical, f"spread_{unit}": spread, "count": len(steps)}
        return found

    return {"marker": marker, "off": side(off), "on": side(on)}
