"""What today's cost model and guard make of stored candidates. It takes no GPU, and not their Triton."""

import math
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from benchmarks.campaign.journal import Entry
from benchmarks.campaign.summary import DIFFERENT
from triton_ext.compiler import guard, passes
from triton_ext.compiler.estimate import Estimate
from triton_ext.core import library

Speeds = Mapping[str, float]
"""A GPU's rates and latencies, by the names in its file."""


class Forecast(NamedTuple):
    microseconds: list[float]
    """For each candidate, without the cost of starting a launch."""
    chosen: int


class TimedLaunch:
    """The model assumes an empty cache, so the cold times count. Code with wrong results does not."""

    def __init__(self, entry: Entry, per_microsecond: float = 1) -> None:
        self.name, self.family, self._blocks = entry["launch"], entry["family"], math.prod(entry["grid"])
        self._candidates = [each for each in entry["candidates"] if each.get("verdict") != DIFFERENT]
        self.measured = [each["cold"] / per_microsecond for each in self._candidates]
        # The model counts what the release that compiled the code makes of it.
        context = library.Context(entry["host"])
        self._modules = [library.Module(context, each["ttgir"]) for each in self._candidates]

    def _estimate(self, number: int, use_gpu: str) -> Estimate:
        counts = self._candidates[number]["counts"]
        options = passes.EstimateCost(counts["registers"], counts["spill_bytes"] // 4)
        report = self._modules[number].run(f"{use_gpu},{options}")[1]
        return Estimate(passes.Prediction.from_json(report[options.NAME]), lambda: counts["shared_bytes"])

    def forecast(self, speeds: Speeds) -> Forecast:
        """The guard takes the first candidate that beats stock's, which is number 0."""
        use_gpu = f"use-gpu{{speeds={','.join(f'{name}:{value}' for name, value in speeds.items())}}}"
        estimates = [self._estimate(number, use_gpu) for number in range(len(self._modules))]
        in_turn = math.ceil(self._blocks / speeds["multiprocessors"])
        cycles = (in_turn * each.cycles_on(self._blocks, each.full_gpu) for each in estimates)
        winners = (
            number
            for number, each in enumerate(self._candidates)
            if number and guard.beats(estimates[number], estimates[0], each["least_grid"])
        )
        return Forecast([each / speeds["clock_mhz"] for each in cycles], next(winners, 0))


def forecasts(launches: Sequence[TimedLaunch], speeds: Speeds) -> list[Forecast]:
    """The library runs without Python's lock, and each launch has a context of its own."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        return list(threads.map(lambda launch: launch.forecast(speeds), launches))
