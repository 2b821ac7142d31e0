"""The one rule for better and worse code. The guard ships by it, and `triton-ext compare` judges by it."""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from ..core.library import Report
from ..host.assembly import Registers
from .estimate import Estimate
from .outcomes import Candidate
from .passes import FullGpuTime

_MARGIN = 0.02
"""Predicted times within this share of each other are a tie. docs/cost-model.md has the evidence."""
_SHORTER_BLOCK = 0.75
"""A lone block that takes this share of the time breaks a tie at the speed of memory."""


class _Verdict(Enum):
    BETTER = auto()
    TIE = auto()
    WORSE = auto()


class Comparison(NamedTuple):
    """What the guard weighed."""

    ours: Estimate
    stock: Estimate
    calls: tuple[Report, ...]
    grid: int = 0

    @property
    def is_won(self) -> bool:
        return beats(self.ours, self.stock, self.grid)


def weigh(
    ours: Candidate, stock: Estimate, find_rival: Callable[[], Candidate | None], grid: int = 0
) -> Comparison:
    """Compare any candidate with stock's code, by the real registers of both where those may decide.

    Only a candidate that would ship is assembled. Stock's code is too only if ours spills or loses resident
    blocks, and does not win even against as many blocks as stock's is likely to have.
    """
    estimated = Comparison(ours.estimate, stock, ours.calls, grid)
    if not estimated.is_won or not (mine := ours.assemble()):
        return estimated
    if not mine.spills and mine.used <= ours.estimate.prediction.registers_at_full_occupancy:
        return estimated
    real, rival = ours.estimate_with(mine), find_rival()
    # Where the estimate of ours was too high, that of stock's may be twice as far off.
    error = min(mine.used / ours.estimate.prediction.registers, 1)
    fewest = Registers(math.ceil(error**2 * stock.prediction.registers), spills=0)
    if not rival or beats(real, rival.estimate_with(fewest), grid):
        return estimated
    theirs = rival.assemble()
    return estimated._replace(ours=real, stock=rival.estimate_with(theirs)) if theirs else estimated


def beats(ours: Estimate, other: Estimate, grid: int = 0) -> bool:
    """Whether `ours` gains the margin on a small grid and a full GPU together, and loses it on neither.

    `grid` is the fewest blocks that a launch has, if the kernel tells. Otherwise the small grid is one wave.
    """
    return _has_verdict(_Verdict.BETTER, ours, other, grid)


def loses(ours: Estimate, other: Estimate, grid: int = 0) -> bool:
    """Whether `ours` loses the margin on either. Code that does neither is a tie."""
    return _has_verdict(_Verdict.WORSE, ours, other, grid)


def _has_verdict(wanted: _Verdict, ours: Estimate, other: Estimate, grid: int) -> bool:
    waits_less = ours.prediction.one_wave.cycles < _SHORTER_BLOCK * other.prediction.one_wave.cycles

    def verdict(mine: FullGpuTime, theirs: FullGpuTime) -> _Verdict:
        small = ours.cycles_on(grid, mine) / other.cycles_on(grid, theirs)
        full = mine.cycles / theirs.cycles
        # The model lets warps overlap freely, but barriers make a block's warps wait together. So of two
        # kernels that it puts at the speed of memory, the one whose block waits less comes closer to that.
        if grid and waits_less and mine.bound == "DRAM" and max(small, full) < 1 + 2 * _MARGIN:
            return _Verdict.BETTER
        # If the model has the wrong bound and latency decides, a full GPU is as fast as it has blocks.
        latency_bound = 0 if grid else small * theirs.blocks / mine.blocks
        if max(small, full, latency_bound) >= 1 + _MARGIN:
            return _Verdict.WORSE
        return _Verdict.BETTER if small * full < 1 - _MARGIN else _Verdict.TIE

    # Triton's allocation of shared memory is slow, so only a close call asks for it.
    at_best = verdict(ours.at_best, other.at_worst) is wanted
    at_worst = verdict(ours.at_worst, other.at_best) is wanted
    return at_best if at_best == at_worst else verdict(ours.full_gpu, other.full_gpu) is wanted
