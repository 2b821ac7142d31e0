"""Fits a GPU's speeds to timings, by Gauss-Newton steps on the logarithms of both."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from benchmarks.refit.predicting import Speeds, TimedLaunch, forecasts

Vector = NDArray[np.float64]
_KNOWN = "multiprocessors", "clock_mhz"
"""The driver tells these, and a faster clock would look like faster units."""
_STEPS, _HALVINGS, _NUDGE, _SETTLED = 8, 4, 0.02, 0.02
_REACH = np.log(8)
"""As in `triton-ext calibrate`, no figure moves by more than this."""
_PULL = 0.02
"""Moving a figure by some factor costs as much as this share of that error in one time. So a figure that the
timings say nothing of stays as it is."""
_OUTLIER = 0.1
"""Larger errors count in proportion, and not squared: a loop of unknown length is wrong under any table."""
_WITHIN_LAUNCH = 2
"""The guard goes by the differences among the candidates of a launch, so errors in those count again."""
_OVERHEADS = np.linspace(0, 5, 251)
"""The microseconds that any launch may take. All its candidates pay them, so the model has no such figure."""


class _Problem:
    def __init__(self, launches: Sequence[TimedLaunch]) -> None:
        self._launches = launches
        self._measured = np.log([time for each in launches for time in each.measured])
        self._owners = np.array([number for number, each in enumerate(launches) for _ in each.measured])

    def times(self, speeds: Speeds) -> Vector:
        return np.array([time for each in forecasts(self._launches, speeds) for time in each.microseconds])

    def errors(self, times: Vector) -> Vector:
        errors = np.log(times) - self._measured
        means = np.bincount(self._owners, errors) / np.bincount(self._owners)
        return np.concatenate([errors, _WITHIN_LAUNCH * (errors - means[self._owners])])

    def overhead(self, times: Vector) -> float:
        return float(min(_OVERHEADS, key=lambda overhead: _loss(self.errors(times + overhead))))


def _loss(errors: Vector) -> float:
    return float(np.sum(2 * _OUTLIER * (np.hypot(errors, _OUTLIER) - _OUTLIER)))


def best_overhead(launches: Sequence[TimedLaunch], speeds: Speeds) -> float:
    problem = _Problem(launches)
    return problem.overhead(problem.times(speeds))


def fit(launches: Sequence[TimedLaunch], start: Speeds) -> Speeds:
    problem, names = _Problem(launches), [name for name in start if name not in _KNOWN]

    def speeds_at(moves: Vector) -> Speeds:
        moved = {name: start[name] * float(np.exp(move)) for name, move in zip(names, moves, strict=True)}
        return {**start, **moved}

    def visit(moves: Vector) -> tuple[float, Vector, float]:
        overhead = problem.overhead(times := problem.times(speeds_at(moves)))
        return _loss(problem.errors(times + overhead)) + float(np.sum((_PULL * moves) ** 2)), times, overhead

    loss, times, overhead = visit(moves := np.zeros(len(names)))
    for _ in range(_STEPS):
        errors = problem.errors(times + overhead)
        nudged = [problem.times(speeds_at(moves + _NUDGE * axis)) for axis in np.eye(len(names))]
        # The last column is the overhead's, which would otherwise hold the latencies back.
        slopes = np.transpose(
            [problem.errors(each + overhead) - errors for each in (*nudged, times + _NUDGE)]
        )
        weights = (_OUTLIER / np.hypot(errors, _OUTLIER)) ** 0.5
        matrix = np.vstack([weights[:, None] * slopes / _NUDGE, _PULL * np.eye(len(names) + 1)])
        step = np.linalg.lstsq(matrix, -np.concatenate([weights * errors, _PULL * moves, [0]]))[0][:-1]
        step /= max(np.abs(step).max(), 1)
        trials = ((moves + step / 2**halvings).clip(-_REACH, _REACH) for halvings in range(_HALVINGS))
        if not (better := next(((each, found) for each in trials if (found := visit(each))[0] < loss), None)):
            break
        moves, (loss, times, overhead) = better
        if np.abs(step).max() < _SETTLED:
            break
    return {name: float(f"{value:.4g}") for name, value in speeds_at(moves).items()}
