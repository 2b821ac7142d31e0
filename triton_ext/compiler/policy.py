"""Every decision of the driver: which strategies to try, and which candidate ships.

Nothing here compiles. Attempts are slow, so `select` asks for each one only when it needs the outcome.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from . import guard
from .baseline import Baseline
from .estimate import Estimate
from .guard import Comparison
from .outcomes import Candidate, Cause, Objective, Outcome, Rejected, Start, Strategy, Unpromising

Attempt = Callable[[Strategy], Outcome]

NO_GAIN = "ours are not predicted to be clearly faster"


class Selection(NamedTuple):
    candidate: Candidate
    keeps_stock: str | None = None
    """Why the kernel gets all of stock's layouts that are right, if it does."""
    compared: Comparison | None = None
    stock_failure: str | None = None
    """Why a kernel that was to start from stock's layouts could not."""


def strategies(baseline: Baseline) -> Iterator[Strategy]:
    """Yield the strategies from the freest to the closest to stock. The first that gives good code counts."""
    settings = baseline.job.settings
    if not baseline.needs_stock:
        stock = baseline.reference.estimate if baseline.reference and baseline.has_no_known_fault else None
        stops_early = baseline.takes_one_call and bool(
            stock and _may_yield_to(stock, baseline) and stock.fits
        )
        if not settings.keep_order:
            yield Strategy(rewrites=True, stops_early=stops_early)
        yield Strategy(stops_early=stops_early)
    yield Strategy(Start.AFTER_STOCK)


def select(baseline: Baseline, attempt: Attempt) -> Selection | Rejected:
    attempt = functools.cache(attempt)
    if selection := _select_restructured(baseline, attempt):
        return selection
    reason, last, compared = baseline.needs_stock or "", None, None
    for strategy in strategies(baseline):
        if isinstance(last, (Candidate, Rejected)) and strategy.start is Start.TTIR and not last.is_rewritten:
            continue
        if isinstance(last, Candidate) and strategy.start is not Start.TTIR:
            # Its layouts were legal but of no use, and they would be the same again.
            break
        match last := _fit(strategy, attempt):
            case Rejected(cause=Cause.FAILURE):
                return last
            case Rejected(cause=Cause.STOCK_FAILS):
                return _without_stock(reason, last, attempt)
            case Unpromising(estimate=draft) if baseline.reference:
                reason, compared = NO_GAIN, Comparison(draft, baseline.reference.estimate, last.calls)
                break
            case Rejected(reason=reason):
                continue
            case Candidate(stock=Estimate() as stock) if not last.estimate.fits and stock.fits:
                reason = "only stock's layouts fit in shared memory"
            case Candidate(stock=Estimate() as stock) if _may_yield_to(stock, baseline):
                if not (last.has_more_barriers and stock.fits):
                    return _guard(baseline, last, stock, attempt)
                reason = "keeping stock's memory order takes more barriers than stock has"
            case Candidate():
                return Selection(last)
    outcome = _finish(_keeping_stock(baseline), attempt)
    return outcome if isinstance(outcome, Rejected) else Selection(outcome, reason, compared)


def _select_restructured(baseline: Baseline, attempt: Attempt) -> Selection | Rejected | None:
    """Take the kernel with its loops restructured, if that beats stock. Its gains dwarf those of layouts."""
    if not (baseline.survey.has_tiled_loop and baseline.reference) or baseline.job.settings.keep_order:
        return None
    stock = baseline.reference.estimate
    for start in (Start.RESTRUCTURED, Start.RESTRUCTURED_REREADING):
        if not (restructured := baseline.restructured(start is Start.RESTRUCTURED)):
            break
        ours = attempt(Strategy(start, rewrites=True))
        if isinstance(ours, Rejected) and ours.cause is Cause.FAILURE:
            return ours
        if isinstance(ours, Candidate) and ours.estimate.fits:
            if not _may_yield_to(stock, baseline):
                return Selection(ours, None, Comparison(ours.estimate, stock, ours.calls))
            if (compared := _weigh(baseline, ours, stock, attempt, restructured.blocks)).is_won:
                return Selection(ours, None, compared)
        if not restructured.keeps_row:
            break
    return None


def _may_yield_to(stock: Estimate, baseline: Baseline) -> bool:
    """Whether speed is reason enough to take stock's layouts."""
    return baseline.job.settings.random_seed is None and not stock.prediction.is_possibly_miscompiled


def _keeping_stock(baseline: Baseline) -> Strategy:
    return Strategy(Start.STOCK_CODE if baseline.has_no_known_fault else Start.STOCK_LAYOUTS)


def _fit(strategy: Strategy, attempt: Attempt) -> Outcome:
    outcome = attempt(strategy)
    if not isinstance(outcome, Candidate) or outcome.estimate.fits:
        return outcome
    frugal = attempt(replace(strategy, objective=Objective.LEAST_SHARED_MEMORY, stops_early=False))
    return frugal if isinstance(frugal, Candidate) and frugal.estimate.fits else outcome


def _finish(strategy: Strategy, attempt: Attempt) -> Candidate | Rejected:
    outcome = _fit(strategy, attempt)
    assert not isinstance(outcome, Unpromising), "the strategy does not stop early"
    return outcome


def _without_stock(need: str, failure: Rejected, attempt: Attempt) -> Selection | Rejected:
    """No kernel was tested on code that stock cannot give, so only an op without a layout rule stops us."""
    outcome = _finish(Strategy(Start.TTIR_WITHOUT_STOCK), attempt)
    if isinstance(outcome, Candidate):
        return Selection(outcome, stock_failure=failure.reason)
    if outcome.cause is Cause.NEEDS_STOCK:
        return replace(failure, reason=f"{outcome.reason}, but stock gives none: {failure.reason}")
    return replace(outcome, cause=Cause.STOCK_FAILS, reason=f"{need}, and then: {outcome.reason}")


def _guard(baseline: Baseline, ours: Candidate, stock: Estimate, attempt: Attempt) -> Selection:
    """Take ours if it is clearly faster than the kernel in stock's layouts, and otherwise that."""
    compared = _weigh(baseline, ours, stock, attempt)
    if not compared.is_won:
        # Ours is right in any case, so it stays if stock's code is of no use once its faults are fixed.
        fixed = _rival(baseline, ours, attempt)
        if fixed and not _weigh(baseline, ours, fixed.estimate, attempt).is_won:
            return Selection(fixed, NO_GAIN, compared)
    return Selection(ours, None, compared)


def _rival(baseline: Baseline, ours: Candidate, attempt: Attempt) -> Candidate | None:
    """Return the kernel in stock's layouts, if that could ship in place of ours."""
    fixed = attempt(_keeping_stock(baseline))
    if not isinstance(fixed, Candidate) or fixed.estimate.prediction.is_possibly_miscompiled:
        return None
    return fixed if fixed.estimate.fits or not ours.estimate.fits else None


def _weigh(
    baseline: Baseline, ours: Candidate, stock: Estimate, attempt: Attempt, grid: int = 0
) -> Comparison:
    return guard.weigh(ours, stock, lambda: _rival(baseline, ours, attempt), grid)
