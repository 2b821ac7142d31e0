"""When finished code's loops fetch ahead, and on which grids; and when they drop their barriers."""

import math
from dataclasses import replace

from ..host.assembly import Registers
from . import guard, versions
from .baseline import Baseline
from .estimate import Estimate
from .guard import Comparison
from .outcomes import Candidate, Rejected, Strategy
from .selection import Attempt, Selection

_CLEAR_GAIN = 0.05
"""What a lone block must gain, for another copy of its loop to be worth compiling."""
_UNSEEN_REGISTERS = 20
"""What fetching ahead usually adds to the registers at most, beyond the estimate."""
_FIRST_TEST_INSTRUCTIONS = 15
"""What every launch pays to test a loop's length and the grid."""


def select(baseline: Baseline, chosen: Selection, attempt: Attempt) -> Selection | Rejected | None:
    """Give the chosen code's loops one kind of fast version, if that pays."""
    if not may_version_loops(baseline):
        return None
    first, second = _select_fetching, _select_without_barriers
    # Random layouts are for tests, which need both.
    if (baseline.job.settings.random_seed or 0) % 2:
        first, second = second, first
    return first(baseline, chosen, attempt) or second(baseline, chosen, attempt)


def may_version_loops(baseline: Baseline) -> bool:
    """Which of two products fuses with their sum follows the loads and barriers ahead of them."""
    job = baseline.job
    return not (job.settings.keep_order and baseline.survey.adds_two_products and job.fuses)


def _select_fetching(baseline: Baseline, chosen: Selection, attempt: Attempt) -> Selection | Rejected | None:
    """Let the chosen code fetch ahead, on the grids that have too few blocks to hide its waits."""
    job, waiting = baseline.job, chosen.candidate
    # Inductor splits a reduction until its grid fills the GPU. A retiled loop has several tiles in flight.
    if not baseline.survey.has_waiting_loop or job.is_generated or (waiting.loops or {}).get("retiled"):
        return None
    # A ring could leave no room for all the blocks of a cooperative launch.
    if job.needs_its_warps:
        return None
    ours = attempt(strategy := replace(chosen.strategy, fetches_up_to=math.inf))
    if not isinstance(ours, Candidate) or ours is waiting:
        return ours if isinstance(ours, Rejected) else None
    if job.settings.random_seed is None:
        blocks = versions.may_pay(ours.estimate) and blocks_that_gain(ours.estimate, waiting.estimate)
        if not (blocks and affords_test(waiting)):
            return None
        ours = attempt(strategy := replace(strategy, fetches_up_to=blocks))
        if not isinstance(ours, Candidate):
            return ours if isinstance(ours, Rejected) else None
        if not pays(ours, waiting):
            if not (ours.estimate.fits and versions.costs_blocks(ours, waiting)):
                return None
            free, (strategy, ours) = ours, versions.limited(strategy, waiting, attempt)
            if not pays_limited(ours, free, waiting):
                return None
    return _in_place_of(chosen, strategy, ours)


def _select_without_barriers(
    baseline: Baseline, chosen: Selection, attempt: Attempt
) -> Selection | Rejected | None:
    """Let the chosen code's loops do without the barriers that keep the memory order, if that pays."""
    ordered, is_forced = chosen.candidate, baseline.job.settings.random_seed is not None
    if not (ordered.barriers_added or (is_forced and baseline.survey.has_waiting_loop)):
        return None
    ours = attempt(strategy := replace(chosen.strategy, drops_barriers=True))
    if not isinstance(ours, Candidate) or ours is ordered:
        return ours if isinstance(ours, Rejected) else None
    return _in_place_of(chosen, strategy, ours) if is_forced or dropping_pays(ours, ordered) else None


def _in_place_of(chosen: Selection, strategy: Strategy, ours: Candidate) -> Selection | None:
    grid = chosen.compared.grid if chosen.compared else 0
    compared = Comparison(ours.estimate, ours.stock, ours.calls, grid) if ours.stock else None
    return Selection(strategy, ours, None, compared, chosen.stock_failure) if ours.estimate.fits else None


def affords_test(old: Candidate) -> bool:
    """Whether a full GPU keeps its pace with the first test, even if the loops run only once."""
    tested, untested = (old.estimate_shortest(more).at_best for more in (_FIRST_TEST_INSTRUCTIONS, 0))
    return tested.cycles <= (1 + guard.MARGIN) * untested.cycles


def blocks_that_gain(fetching: Estimate, waiting: Estimate) -> float:
    """Return the most resident blocks at which fetching ahead pays. It is infinite on a full GPU."""
    times = zip(fetching.prediction.full_gpu, waiting.prediction.full_gpu, strict=False)
    for blocks, (ours, theirs) in enumerate(times):
        if ours.cycles > (1 - (guard.MARGIN if blocks else _CLEAR_GAIN)) * theirs.cycles:
            return blocks
    return math.inf


def pays(fetching: Candidate, waiting: Candidate, more_spills: int = 0) -> bool:
    """Whether both loops keep the pace of `waiting` on a full GPU, by real registers and shared memory.

    `waiting` is assembled only if that is in doubt against as few registers as it is likely to have.
    """
    if not (fetching.estimate.fits and (registers := fetching.assemble())):
        return False
    cycles = max(fetching.estimate_with(registers).full_gpu.cycles, versions.cycles_behind(fetching, waiting))

    def holds_against(own: Registers | None) -> bool:
        # A spill in the loop would wait behind the fetches, which the model does not know.
        if not own or registers.spills > own.spills + more_spills:
            return False
        return versions.keeps_pace(cycles, waiting.estimate_with(own))

    added = max(fetching.estimate.prediction.registers - waiting.estimate.prediction.registers, 0)
    by_estimate = guard.FEWEST_REGISTERS * waiting.estimate.prediction.registers
    fewest = Registers(max(int(min(registers.used - added - _UNSEEN_REGISTERS, by_estimate)), 1), spills=0)
    return holds_against(fewest) or holds_against(waiting.assemble())


def pays_limited(held: Candidate, free: Candidate, waiting: Candidate) -> bool:
    """The same for `held`, which is `free` with a limit on its registers, if the target has one."""
    limited, unlimited = held.assemble(), free.assemble()
    if not (limited and unlimited and limited.used < unlimited.used):
        return False
    is_worth_spills = not limited.spills or _gains_alone(held.estimate_with(limited), waiting.estimate)
    return is_worth_spills and pays(held, waiting, guard.FEW_SPILLS)


def _gains_alone(new: Estimate, old: Estimate) -> bool:
    return new.prediction.one_wave.cycles < (1 - _CLEAR_GAIN) * old.prediction.one_wave.cycles


def dropping_pays(ours: Candidate, ordered: Candidate) -> bool:
    """Whether loops without barriers make up for their test and their registers."""
    gains = _gains_alone(ours.estimate, ordered.estimate)
    return gains and affords_test(ordered) and versions.pays(ours, ordered, grid=0)
