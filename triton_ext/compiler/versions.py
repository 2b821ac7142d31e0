"""When a kernel gets a fast version, ahead of the general code that would ship otherwise."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ..host.assembly import Registers
from . import guard, strategies
from .baseline import Baseline
from .estimate import Estimate
from .guard import Comparison
from .outcomes import Candidate, Cause, Rejected, Strategy
from .recipes import Recipe
from .selection import Attempt, Selection

_MOST_VERSIONS_ASSEMBLED = 2
"""Each takes several times as long as stock's whole compile."""
_CLEAR_GAIN = 0.8
"""The `share` that is worth another copy of a kernel, which may never run."""
_CLEAR_GAIN_WHEN_FULL = 0.9
"""Its share on a full GPU alone. Code that is at the speed of memory is not worth twice the compile."""


class _Version(NamedTuple):
    rank: float
    """The lowest is assembled first."""
    strategy: Strategy
    joined: Candidate
    grid: int


def select(baseline: Baseline, chosen: Selection, attempt: Attempt) -> Selection | Rejected | None:
    """Put fast versions ahead of the code that would ship, if that pays.

    Each makes one more test than the version behind it, so arguments that fail only that one still gain.
    """
    general, otherwise = chosen.candidate, chosen.strategy
    if not may_pay(general.estimate):
        return None
    job, is_forced = baseline.job, baseline.job.settings.random_seed is not None
    tested = strategies.tested_steps(baseline)
    latest: dict[Recipe, tuple[Strategy, Candidate]] = {}
    promising: list[_Version] = []
    by_tests = (strategies.recipes_of(baseline, tested[: end + 1]) for end in range(len(tested)))
    for recipe in itertools.chain.from_iterable(by_tests):
        fast = baseline.rewritten(recipe)
        if fast.warps(job) != baseline.rewritten(otherwise.recipe).warps(job):
            continue
        # All versions share their registers, so one that left out a step has none behind it that takes that.
        untested = tuple(name for name in recipe if name not in tested)
        behind, slower = latest.get(untested, (otherwise, general))
        ours = attempt(strategy := strategies.following(baseline, recipe, behind))
        if isinstance(ours, Rejected) and ours.cause is Cause.FAILURE:
            return ours
        if isinstance(ours, Candidate) and (is_forced or promises(ours, slower, fast.blocks)):
            latest[untested] = strategy, ours
            rank = -len(recipe) if is_forced else share(ours, fast.blocks, general)
            promising.append(_Version(rank, strategy, ours, fast.blocks))
    # Only now is any of them assembled.
    promising.sort(key=lambda version: version.rank)
    for _, strategy, ours, grid in promising if is_forced else _assembled(promising, general, attempt):
        # A cooperative launch fails unless all of its blocks are resident.
        if job.needs_its_warps and costs_blocks(ours, general):
            continue
        if ours.stock and ours.estimate.fits and (is_forced or pays(ours, general, grid)):
            return Selection(strategy, ours, None, Comparison(ours.estimate, ours.stock, ours.calls, grid))
    return None


def _assembled(promising: list[_Version], general: Candidate, attempt: Attempt) -> Iterator[_Version]:
    """Yield the joined kernels that are worth assembling."""
    for _ in range(_MOST_VERSIONS_ASSEMBLED):
        if not promising:
            return
        free, *promising = promising
        held = _Version(free.rank, *limited(free.strategy, general, attempt), free.grid)
        yield from _worth_assembling(free, held, general)
        if _spills(held.joined):
            promising = [other for other in promising if _is_leaner(other.joined, free.joined)]


def limited(strategy: Strategy, general: Candidate, attempt: Attempt) -> tuple[Strategy, Candidate]:
    """Return the strategy with a limit on registers that keeps the blocks of `general`, and its candidate."""
    held = attempt(strategy := replace(strategy, resident_blocks=resident_blocks(general)))
    assert isinstance(held, Candidate), "it is one without the limit"
    return strategy, held


def may_pay(general: Estimate) -> bool:
    """Code that spills is slow to assemble, and what it spills would change with the other version's."""
    return general.prediction.registers <= general.prediction.register_limit


def share(joined: Candidate, grid: int, slower: Candidate) -> float:
    """Return the product of its shares of the other's time, on a small grid and on a full GPU."""
    fast, slow = joined.estimate, slower.estimate
    small = fast.cycles_on(grid, fast.at_best) / slow.cycles_on(grid, slow.at_best)
    return small * fast.at_best.cycles / slow.at_best.cycles


def promises(joined: Candidate, slower: Candidate, grid: int) -> bool:
    full = joined.estimate.at_best.cycles / slower.estimate.at_best.cycles
    return share(joined, grid, slower) < _CLEAR_GAIN and full < _CLEAR_GAIN_WHEN_FULL


def pays(joined: Candidate, general: Candidate, grid: int) -> bool:
    """Whether the fast version beats `general` by the guard's rule, and does not slow it down."""
    return guard.weigh(joined, general.estimate, lambda: general, grid).is_won and spares(joined, general)


def _worth_assembling(free: _Version, held: _Version, general: Candidate) -> tuple[_Version, ...]:
    """Take a joined kernel without and with a limit on its registers, and return them by preference.

    The limit costs nothing unless it spills. Without it, the kernel then takes more registers than it allows.
    """
    if not ((registers := held.joined.assemble()) and registers.spills):
        return held, free
    roomier = general.estimate_with(Registers(registers.used + 1, spills=0))
    return (
        (free, held) if keeps_pace(roomier.full_gpu.cycles, _by_real_registers(general, general)) else (held,)
    )


def _is_leaner(joined: Candidate, other: Candidate) -> bool:
    return round(joined.estimate.prediction.registers) < round(other.estimate.prediction.registers)


def _spills(candidate: Candidate) -> bool:
    return bool((registers := candidate.assemble()) and registers.spills)


def resident_blocks(candidate: Candidate) -> int:
    return int(_by_real_registers(candidate, candidate).full_gpu.blocks)


def spares(joined: Candidate, general: Candidate) -> bool:
    """Whether `general` is as fast with the registers and shared memory of the joined kernel as alone."""
    return keeps_pace(cycles_behind(joined, general), _by_real_registers(general, general))


def cycles_behind(joined: Candidate, general: Candidate) -> float:
    """Return the time of `general` on a full GPU, with the resident blocks of the joined kernel."""
    return _by_real_registers(general, joined).with_blocks(resident_blocks(joined)).cycles


def keeps_pace(cycles: float, alone: Estimate) -> bool:
    return cycles <= (1 + guard.MARGIN) * alone.full_gpu.cycles


def costs_blocks(joined: Candidate, general: Candidate) -> bool:
    return resident_blocks(joined) < resident_blocks(general)


def _by_real_registers(candidate: Candidate, assembled: Candidate) -> Estimate:
    registers = assembled.assemble()
    return candidate.estimate_with(registers) if registers else candidate.estimate
