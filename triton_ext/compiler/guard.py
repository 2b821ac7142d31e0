"""The one rule for better and worse code. The guard ships by it, and `triton-ext compare` judges by it."""

import math
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from ..core.library import Report
from ..host.assembly import Registers
from .estimate import Estimate
from .outcomes import Candidate
from .passes import FullGpuTime, Prediction

MARGIN = 0.02
"""Predicted times within this share of each other are a tie. docs/cost-model.md has the evidence."""
CLEAR_LOSS = 2 * MARGIN
CLEAR_GAIN = 0.1
"""What code must gain on both grids to spill more or pipeline less. No timing backs the price of either."""
FEW_SPILLS = 2
"""So few more spilled registers stay in L1, and the model's price for them will do."""
_LOST_VECTORS = 4
"""With this many times the global instructions, code must gain that much on one grid."""
_DUPLICATE_COPIES = 0.05
"""The share of its pipelined bytes that code may drop, since stock often copies a short vector twice."""
FEWEST_REGISTERS = 0.75
"""Stock's real registers were at least this share of the corrected estimate in 114 of 117 kernels."""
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

    Only a candidate that would ship is assembled. Stock's code is too only if the verdict depends on how
    many resident blocks it really has.
    """
    estimated = Comparison(ours.estimate, stock, ours.calls, grid)
    if not estimated.is_won or not (mine := ours.assemble()):
        return estimated
    if not mine.spills and _has_full_occupancy(ours.estimate, mine.used) and _has_full_occupancy(stock):
        return estimated
    real, rival = ours.estimate_with(mine), find_rival()
    error = mine.used / ours.estimate.prediction.registers
    if not rival or _wins_unassembled(real, rival, error, grid):
        return estimated
    theirs = rival.assemble()
    return estimated._replace(ours=real, stock=rival.estimate_with(theirs)) if theirs else estimated


def _has_full_occupancy(estimate: Estimate, real_registers: int = 0) -> bool:
    prediction = estimate.prediction
    return max(prediction.registers, real_registers) <= prediction.registers_at_full_occupancy


def _wins_unassembled(ours: Estimate, rival: Candidate, error: float, grid: int) -> bool:
    """Whether `ours` wins at the registers that the rival is likely to take, and ties at the fewest.

    `error` is the real registers of ours over their estimate.
    """
    prediction = rival.estimate.prediction
    # Where the estimate of ours was too high, the rival's may be twice as far off.
    likely = min(error, 1) ** 2 * prediction.registers
    fewest = FEWEST_REGISTERS * likely
    # Assemblers aim for full occupancy when it is within reach.
    if fewest <= prediction.registers_at_full_occupancy:
        likely = fewest
    usual, best = (rival.estimate_with(Registers(math.ceil(each), spills=0)) for each in (likely, fewest))
    return beats(ours, usual, grid) and not loses(ours, best, grid)


def beats(ours: Estimate, other: Estimate, grid: int = 0) -> bool:
    """Whether `ours` gains the margin on a small grid and a full GPU together, and loses it on neither.

    `grid` is the fewest blocks that a launch has, if the kernel tells. Otherwise the small grid is one wave.
    """
    return _has_verdict(_Verdict.BETTER, ours, other, grid)


def loses(ours: Estimate, other: Estimate, grid: int = 0) -> bool:
    """Whether `ours` loses twice the margin on either, or spills more or pipelines less for no clear gain.

    The gap to `beats` leaves room for the guard's estimates, where it does without real registers.
    """
    return _has_verdict(_Verdict.WORSE, ours, other, grid)


def spills_more(new: Prediction, old: Prediction) -> bool:
    return new.spills > old.spills + FEW_SPILLS


def pipelines_less(new: Prediction, old: Prediction) -> bool:
    return new.pipelined_bytes < (1 - _DUPLICATE_COPIES) * old.pipelined_bytes


def _has_verdict(wanted: _Verdict, ours: Estimate, other: Estimate, grid: int) -> bool:
    new, old = ours.prediction, other.prediction
    waits_less = new.one_wave.cycles < _SHORTER_BLOCK * old.one_wave.cycles
    is_risky = spills_more(new, old) or pipelines_less(new, old)
    is_narrow = new.usage["accesses"] >= _LOST_VECTORS * old.usage["accesses"] > 0
    # Real registers and spills often undo a slight gain, and finding that out doubles the compile time.
    margin = MARGIN if _has_full_occupancy(ours) else 3 * MARGIN
    does_spill = new.spills or new.registers > new.register_limit

    def verdict(mine: FullGpuTime, theirs: FullGpuTime) -> _Verdict:
        small = ours.cycles_on(grid, mine) / other.cycles_on(grid, theirs)
        full = mine.cycles / theirs.cycles
        if max(small, full) >= 1 + CLEAR_LOSS or (is_risky and max(small, full) > 1 - CLEAR_GAIN):
            return _Verdict.WORSE
        # The model lets warps overlap freely, but barriers make a block's warps wait together. So of two
        # kernels that it puts at the speed of memory, the one whose block waits less comes closer to that.
        # That does not hold if only its grid needs a second wave, whose few blocks leave the memory idle.
        adds_wave = mine.blocks < math.ceil(grid / new.multiprocessors) <= theirs.blocks
        if grid and waits_less and mine.bound == "DRAM" and not adds_wave:
            return _Verdict.BETTER
        if (is_narrow or does_spill) and min(small, full) > 1 - CLEAR_GAIN:
            return _Verdict.TIE
        # If the model has the wrong bound and latency decides, a full GPU is as fast as it has blocks.
        latency_bound = 0 if grid else small * theirs.blocks / mine.blocks
        is_better = small * full < 1 - margin and max(small, full, latency_bound) < 1 + MARGIN
        return _Verdict.BETTER if is_better else _Verdict.TIE

    # Triton's allocation of shared memory is slow, so only a close call asks for it.
    at_best = verdict(ours.at_best, other.at_worst) is wanted
    at_worst = verdict(ours.at_worst, other.at_best) is wanted
    return at_best if at_best == at_worst else verdict(ours.full_gpu, other.full_gpu) is wanted
