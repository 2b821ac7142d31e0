"""Every decision of the driver: which strategies to try, and which candidate ships.

Nothing here compiles. Attempts are slow, so `select` asks for each one only when it needs the outcome.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from .baseline import Baseline
from .estimate import Estimate
from .outcomes import Candidate, Cause, Objective, Rejected, Start, Strategy
from .passes import FullGpuTime

Attempt = Callable[[Strategy], Candidate | Rejected]

_CLEAR_GAIN = 0.02
"""The share of stock's time that ours must save in one regime. docs/performance.md has the evidence."""
_DOUBTED_GAIN = 0.1
"""The same where ours spills or has more barriers, whose costs are the least predictable."""
_NOISE = 0.005
"""The share by which ours may be slower in the other regime."""
_KEPT_BLOCKS = 0.85
_MORE_ACCESSES = 1.5
"""With a smaller share of stock's resident blocks, or this many times its accesses or atomics, ours has fewer
bytes in flight. Then only a gain on a full GPU counts."""
_LAYOUT = re.compile(r"^#\w+ = (#ttg\.(?:blocked|linear).*)", re.M)


class Selection(NamedTuple):
    candidate: Candidate
    keeps_stock: str | None = None
    """Why the kernel gets all of stock's layouts that are right, if it does."""
    compared: tuple[Estimate, Estimate] | None = None
    """Ours and stock's, if the guard weighed them."""
    stock_failure: str | None = None
    """Why a kernel that was to start from stock's layouts could not."""


def strategies(baseline: Baseline) -> Iterator[Strategy]:
    """Yield the strategies from the freest to the closest to stock. The first that gives good code counts."""
    if not baseline.needs_stock:
        yield Strategy(rewrites=not baseline.job.settings.keep_order)
        yield Strategy()
    yield Strategy(Start.AFTER_STOCK)


def select(baseline: Baseline, attempt: Attempt) -> Selection | Rejected:
    is_guarded = baseline.job.settings.random_seed is None
    reason, last = baseline.needs_stock or "", None
    for strategy in strategies(baseline):
        if last and strategy.start is Start.TTIR and not last.is_rewritten:
            continue
        if isinstance(last, Candidate) and strategy.start is not Start.TTIR:
            # Its layouts were legal but of no use, and they would be the same again.
            break
        last = _fit(strategy, attempt)
        if isinstance(last, Rejected):
            if last.cause is Cause.FAILURE:
                return last
            if last.cause is Cause.STOCK_FAILS:
                return _without_stock(reason, last, attempt)
            reason = last.reason
            continue
        stock = last.stock
        may_yield = is_guarded and stock and not stock.prediction.is_possibly_miscompiled
        if may_yield and last.has_more_barriers:
            reason = "keeping stock's memory order takes more barriers than stock has"
        elif stock and not last.estimate.fits and stock.fits:
            reason = "only stock's layouts fit in shared memory"
        else:
            return _guard(strategy, last, stock, attempt) if stock and may_yield else Selection(last)
    outcome = _fit(Strategy(Start.STOCK_LAYOUTS), attempt)
    return outcome if isinstance(outcome, Rejected) else Selection(outcome, reason)


def _fit(strategy: Strategy, attempt: Attempt) -> Candidate | Rejected:
    outcome = attempt(strategy)
    if isinstance(outcome, Rejected) or outcome.estimate.fits:
        return outcome
    frugal = attempt(replace(strategy, objective=Objective.LEAST_SHARED_MEMORY))
    return frugal if isinstance(frugal, Candidate) and frugal.estimate.fits else outcome


def _without_stock(need: str, failure: Rejected, attempt: Attempt) -> Selection | Rejected:
    """No kernel was tested on code that stock cannot give, so only an op without a layout rule stops us."""
    outcome = _fit(Strategy(Start.TTIR_WITHOUT_STOCK), attempt)
    if isinstance(outcome, Candidate):
        return Selection(outcome, stock_failure=failure.reason)
    if outcome.cause is Cause.NEEDS_STOCK:
        return replace(failure, reason=f"{outcome.reason}, but stock gives none: {failure.reason}")
    return replace(outcome, cause=Cause.STOCK_FAILS, reason=f"{need}, and then: {outcome.reason}")


def _guard(strategy: Strategy, ours: Candidate, stock: Estimate, attempt: Attempt) -> Selection:
    """Take ours if it is clearly faster than the kernel in stock's layouts, and otherwise that."""
    for objective, is_worth_trying in _RETRIES.items():
        if is_worth_trying(ours.estimate, stock):
            other = attempt(replace(strategy, objective=objective))
            if (
                isinstance(other, Candidate)
                and not other.has_more_barriers
                and other.estimate.fits
                and other.estimate.full_gpu.cycles < ours.estimate.full_gpu.cycles
            ):
                ours = other
    compared = ours.estimate, stock
    layouts = (set(_LAYOUT.findall(side.text)) for side in (ours.code, stock.code))
    is_alike = ours.estimate.prediction == stock.prediction and next(layouts) == next(layouts)
    if is_alike or beats(ours.estimate, stock):
        return Selection(ours, None, compared)
    # Ours is right in any case, so it stays if this fails.
    fixed = attempt(Strategy(Start.STOCK_LAYOUTS))
    if (
        isinstance(fixed, Candidate)
        and (fixed.estimate.fits or not ours.estimate.fits)
        and not fixed.estimate.prediction.is_possibly_miscompiled
        and not beats(ours.estimate, fixed.estimate)
    ):
        return Selection(fixed, "ours are not predicted to be clearly faster", compared)
    return Selection(ours, None, compared)


def beats(ours: Estimate, other: Estimate) -> bool:
    """Whether `ours` is clearly faster in one regime, and no slower in the other."""
    mine, theirs = ours.prediction, other.prediction
    one_wave = mine.one_wave.cycles / theirs.one_wave.cycles
    is_doubted = mine.registers > mine.register_limit or mine.usage["barriers"] > theirs.usage["barriers"]
    keeps_width = all(
        mine.usage[kind] <= _MORE_ACCESSES * theirs.usage[kind] for kind in ("accesses", "atomics")
    )

    def wins(my_time: FullGpuTime, their_time: FullGpuTime) -> bool:
        full_gpu = my_time.cycles / their_time.cycles
        keeps_blocks = my_time.blocks >= _KEPT_BLOCKS * their_time.blocks
        best = min(one_wave, full_gpu) if keeps_blocks and keeps_width else full_gpu
        if is_doubted and (one_wave + full_gpu) / 2 > 1 - _DOUBTED_GAIN:
            return False
        return best < 1 - _CLEAR_GAIN and max(one_wave, full_gpu) <= 1 + _NOISE

    at_best, at_worst = wins(ours.at_best, other.at_worst), wins(ours.at_worst, other.at_best)
    return at_best if at_best == at_worst else wins(ours.full_gpu, other.full_gpu)


def _loses_blocks_to_shared_memory(ours: Estimate, stock: Estimate) -> bool:
    most = ours.at_best.blocks
    may_lose = ours.at_worst.blocks < _KEPT_BLOCKS * min(most, stock.at_best.blocks)
    return may_lose and ours.full_gpu.blocks < _KEPT_BLOCKS * min(most, stock.full_gpu.blocks)


def _wins_only_one_wave(ours: Estimate, stock: Estimate) -> bool:
    """Whether it gains enough there to give some of that up for what it loses on a full GPU."""
    one_wave = ours.prediction.one_wave.cycles / stock.prediction.one_wave.cycles
    return one_wave < 1 - _DOUBTED_GAIN and not beats(ours, stock)


_RETRIES = {
    Objective.LEAST_SHARED_MEMORY: _loses_blocks_to_shared_memory,
    Objective.FULL_GPU: _wins_only_one_wave,
}
"""The objectives that get an attempt of their own, and when. The result counts if a full GPU gains by it."""
