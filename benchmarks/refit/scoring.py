"""How well a table of speeds predicts times, ranks the candidates of a launch, and lets the guard choose."""

import hashlib
import itertools
from collections.abc import Sequence
from statistics import geometric_mean, median
from typing import NamedTuple

from benchmarks.refit.fitting import best_overhead
from benchmarks.refit.predicting import Speeds, TimedLaunch, forecasts

_RESOLVED = 1.02
"""The clock cannot tell the order of two times that are closer."""
_HELD_OUT_EVERY = 4


class Score(NamedTuple):
    candidates: int
    error: float
    """The median factor by which a predicted time is off, less one."""
    pairs: int
    ranked: int
    """Of the `pairs` of candidates of one launch whose times differ, those in the predicted order."""
    regret: float
    """The geomean of the time of the guard's choice over that of the fastest candidate, less one."""
    worst_regret: float


def split(launches: Sequence[TimedLaunch]) -> tuple[list[TimedLaunch], list[TimedLaunch]]:
    """Return the launches to fit and those to hold out. All shapes and configs of a kernel stay together."""
    families = sorted(
        {each.family for each in launches}, key=lambda name: hashlib.sha256(name.encode()).digest()
    )
    held_out = set(families[1::_HELD_OUT_EVERY])
    return (
        [each for each in launches if each.family not in held_out],
        [each for each in launches if each.family in held_out],
    )


def score(launches: Sequence[TimedLaunch], speeds: Speeds) -> Score:
    """Each table gets the overhead of a launch that suits it best, so that only its speeds are judged."""
    overhead = best_overhead(launches, speeds)
    factors, orders, regrets = [], [], []
    for launch, forecast in zip(launches, forecasts(launches, speeds), strict=True):
        times = [
            (real, guess + overhead)
            for real, guess in zip(launch.measured, forecast.microseconds, strict=True)
        ]
        factors += [max(pair) / min(pair) for pair in times]
        for (fast, its_guess), (slow, other_guess) in itertools.combinations(sorted(times), 2):
            orders += [its_guess < other_guess] * (slow > _RESOLVED * fast)
        regrets.append(launch.measured[forecast.chosen] / min(launch.measured))
    return Score(
        len(factors),
        median(factors) - 1,
        len(orders),
        sum(orders),
        geometric_mean(regrets) - 1,
        max(regrets) - 1,
    )
