"""Measures the rates and latencies of the GPU in use, for the cost model.

Each *probe* is timed at two trip counts. The difference is free of the launch, the loop's surroundings and
the first misses. Cycles are those of the driver's nominal clock.
"""

import functools
import math
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import triton

from ..core import gpu_files, switch
from ..launches.memory import Memory, Pointer
from ..launches.rounds import ROUNDS, Call, time_calls
from . import probe_kernels as kernels
from . import sides
from .clock import Gpu

_SECONDS = 150
"""Once this much has passed, the remaining figures stay the built-in ones."""
_LONG_ENOUGH_US, _MAX_TRIP_COUNT = 200, 1 << 20
_WARPS = 8
_PLAUSIBLE, _PLAUSIBLE_FOR_WHOLE_GPU = 8, 100
"""How many times the built-in figure a measured one may be, or the other way round."""
_OF_WHOLE_GPU = ("multiprocessors", "memory_gb_per_s", "atomic_lanes")
_STEPS, _LINE_BYTES = kernels.STEPS.value, 8 * kernels.LINE.value


class Probe(NamedTuple):
    figure: str
    launch: Callable[[int], object]
    """Takes the trip count."""
    value: Callable[[float], float]
    """Takes the cycles of one iteration."""
    least_count: int = 1


class Calibration:
    def __init__(self, gpu: Gpu) -> None:
        driver = triton.runtime.driver.active
        self._gpu, self._lanes = gpu, driver.get_current_target().warp_size
        self._properties = driver.utils.get_device_properties(driver.get_current_device())
        self.built_in = gpu_files.describe(gpu.target)
        self.speeds: dict[str, float] = dict(self.built_in["speeds"])
        self.figures: dict[str, dict[str, Any]] = {}
        self._busy = 1 if gpu.is_virtual else self._properties["multiprocessor_count"]
        """The multiprocessors that a probe fills. The virtual GPU is too slow for more."""
        self._out = self._array(1 << 20)

    def _array(self, size: int) -> Pointer:
        return Pointer(Memory.allocate(size, device=self._gpu.device), dtype=triton.language.int32)

    def _table(self, size: int) -> tuple[Pointer, int]:
        """Return a cycle through all its lines, and how many those are."""
        size = min(size, 1 << 14) if self._gpu.is_virtual else size
        table, entries = self._array(size), size // 8
        kernels.link[(math.ceil(entries / 1024),)](table, entries, 33, 1024)
        return table, size // _LINE_BYTES

    def _latency(
        self, figure: str, kernel: Any, steps: int, *args: Any, warps: int = 1, count: int = 1
    ) -> Probe:
        def launch(count: int) -> object:
            return kernel[(1,)](self._out, count, *args, num_warps=warps, num_stages=1)

        return Probe(figure, launch, lambda cycles: cycles / steps, count)

    def _rate(self, figure: str, kernel: Any, work: float, *args: Any, count: int = 1) -> Probe:
        """`work` is what a block does in an iteration. The value is that of one multiprocessor in a cycle."""
        blocks = 1 if self._gpu.is_virtual else int(self.built_in["capacities"]["resident_warps"]) // _WARPS

        def launch(count: int) -> object:
            return kernel[(blocks * self._busy,)](self._out, count, *args, num_warps=_WARPS, num_stages=1)

        return Probe(figure, launch, lambda cycles: blocks * work / cycles, count)

    def _probes_on_chip(self) -> Iterator[Probe]:
        lanes, threads = self._lanes, _WARPS * self._lanes
        yield self._latency("arithmetic_latency", kernels.arithmetic, 4 * _STEPS, 0.5, lanes, False)
        for figure, is_special in (("arithmetic_lanes", False), ("special_lanes", True)):
            yield self._rate(figure, kernels.arithmetic, 4 * _STEPS * threads, 0.5, threads, is_special)
        yield self._latency("shuffle_latency", kernels.shuffles, _STEPS, 3, 1, lanes)
        yield self._rate("shuffle_lanes", kernels.shuffles, _STEPS * threads, 3, _WARPS, lanes)
        yield self._latency("barrier_latency", kernels.barriers, 1, warps=4)
        yield self._latency("shared_latency", kernels.chase_shared, _STEPS, 1, lanes)
        yield self._rate("shared_bytes_per_cycle", kernels.transposes, 2 * 4 * 64 * 64, 64)
        yield self._rate("matrix_fmas", kernels.products, 128 * 128 * 64, 128, 64)

    def _probes_of_memory(self) -> Iterator[Probe]:
        threads, whole = _WARPS * self._lanes, self.speeds["multiprocessors"]
        tile_bytes = 16 * threads
        past_l1 = ".cg" if self._gpu.target.startswith("cuda") else ""
        for level, size, cache in (("l1", 8 << 10, ""), ("l2", 2 << 20, past_l1), ("memory", 512 << 20, "")):
            table, lines = self._table(size)
            # A cache is timed only once it holds the table. DRAM is never asked for a line twice.
            count = 1 if level == "memory" else lines // _STEPS
            yield self._latency(f"{level}_latency", kernels.chase, _STEPS, table, self._lanes, count=count)
            tiles = lines * _LINE_BYTES // tile_bytes
            figure = "memory_gb_per_s" if level == "memory" else f"{level}_bytes_per_cycle"
            reading = self._rate(figure, kernels.reads, 4 * tile_bytes, table, tiles, 4 * threads, cache)
            if level == "memory":
                reading = _scaled(reading, whole * self.speeds["clock_mhz"] / 1e3)
            yield reading
        yield _scaled(self._rate("atomic_lanes", kernels.atomics, threads, 512, threads), whole)

    def _cycles_per_iteration(self, probe: Probe) -> float:
        def times(rounds: int, *counts: int) -> list[float]:
            # A probe runs on our own arrays, and alone in its graph, so that it finds the cache empty.
            calls = [
                Call(functools.partial(lambda count, _: probe.launch(count), each), ()) for each in counts
            ]
            return [statistics.median(each.cold) for each in time_calls(calls, rounds, per_graph=1)]

        count = probe.least_count
        while not self._gpu.is_virtual and count < _MAX_TRIP_COUNT and times(1, count)[0] < _LONG_ENOUGH_US:
            count *= 2
        short, long = times(ROUNDS, count, 2 * count)
        # On a virtual GPU, an instruction stands for a cycle.
        return (long - short) / count * (1 if self._gpu.is_virtual else self.speeds["clock_mhz"])

    def _keep(self, figure: str, source: str, find: Callable[[], float]) -> str:
        """A probe that fails, or that some compiler saw through, must not steer the model."""
        usual = self.built_in["speeds"][figure]
        most = _PLAUSIBLE_FOR_WHOLE_GPU if figure in _OF_WHOLE_GPU else _PLAUSIBLE
        try:
            value = float(f"{find():.4g}")
            problem = "" if usual / most <= value <= usual * most else f"{value:g} is not plausible"
        except Exception as error:
            problem = sides.first_line(error)
        if problem:
            self.figures[figure] = {"value": usual, "source": "built-in", "note": problem}
        else:
            self.figures[figure], self.speeds[figure] = {"value": value, "source": source}, value
        return figure

    def measure(self) -> Iterator[str]:
        """Fill in `figures`, and yield the name of each as it is found."""
        deadline = time.monotonic() + _SECONDS

        def run(probe: Probe) -> float:
            if time.monotonic() > deadline:
                raise TimeoutError(f"the probes before it took {_SECONDS} s")
            return probe.value(self._cycles_per_iteration(probe))

        yield self._keep("multiprocessors", "driver", lambda: self._properties["multiprocessor_count"])
        yield self._keep("clock_mhz", "driver", lambda: self._properties["sm_clock_rate"] / 1e3)
        # Stock's layouts, so that the model has no say in what measures it.
        with switch.pinned(None):
            for probes in (self._probes_on_chip, self._probes_of_memory):
                for probe in probes():
                    yield self._keep(probe.figure, "measured", lambda: run(probe))  # noqa: B023


def _scaled(probe: Probe, factor: float) -> Probe:
    return probe._replace(value=lambda cycles: factor * probe.value(cycles))
