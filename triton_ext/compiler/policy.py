"""Which candidate ships: first the code that is right for all arguments, and then fast versions of it.

Nothing here compiles. Attempts are slow, so `select` asks for each one only when it needs the outcome.
"""

from dataclasses import replace

from . import fetching, guard, strategies, versions
from .baseline import Baseline
from .estimate import Estimate
from .guard import Comparison
from .outcomes import Candidate, Cause, Objective, Outcome, Rejected, Start, Strategy, Unpromising
from .selection import Attempt, Selection

NO_GAIN = "ours are not predicted to be clearly faster"


def select(baseline: Baseline, attempt: Attempt) -> Selection | Rejected:
    chosen = _select_rewritten(baseline, attempt) or _select_layouts(baseline, attempt)
    for improve in (_select_mirrored, versions.select, fetching.select):
        if isinstance(chosen, Selection):
            chosen = improve(baseline, chosen, attempt) or chosen
    return chosen


def _select_layouts(baseline: Baseline, attempt: Attempt) -> Selection | Rejected:
    reason, last, compared = baseline.needs_stock or "", None, None
    for strategy in strategies.as_written(baseline):
        if isinstance(last, (Candidate, Rejected)) and strategy.start is Start.TTIR and not last.is_rewritten:
            continue
        if isinstance(last, Candidate) and strategy.start is not Start.TTIR:
            # Its layouts were legal but of no use, and they would be the same again.
            break
        fitting, last = _fit(strategy, attempt)
        match last:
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
            case Candidate(stock=Estimate() as stock) if strategies.may_yield_to(stock, baseline):
                if not (last.has_more_barriers and stock.fits):
                    return _guard(baseline, fitting, last, stock, attempt)
                if selection := _select_where_apart(baseline, last, stock, strategy, attempt):
                    return selection
                reason = "keeping stock's memory order takes more barriers than stock has"
            case Candidate():
                return Selection(fitting, last)
    kept = _finish(strategies.keeping_stock(baseline), attempt)
    return kept if isinstance(kept, Rejected) else kept._replace(keeps_stock=reason, compared=compared)


def _select_where_apart(
    baseline: Baseline, ordered: Candidate, stock: Estimate, strategy: Strategy, attempt: Attempt
) -> Selection | Rejected | None:
    """Take layouts that need more barriers than stock's, if their loops do so only where arrays overlap."""
    if not (baseline.survey.has_waiting_loop and fetching.may_version_loops(baseline)):
        return None
    if not (guard.beats(ordered.estimate, stock) and fetching.affords_test(ordered)):
        return None
    ours = attempt(strategy := replace(strategy, drops_barriers=True))
    if not isinstance(ours, Candidate) or ours is ordered:
        return ours if isinstance(ours, Rejected) else None
    compared = _weigh(baseline, ours, stock, attempt)
    if not (compared.is_won and ours.estimate.fits):
        return None
    # Short loops and overlapping arrays still run the loop with barriers.
    slowest = versions.cycles_behind(ours, ordered)
    return Selection(strategy, ours, None, compared) if versions.keeps_pace(slowest, compared.stock) else None


def _select_mirrored(baseline: Baseline, chosen: Selection, attempt: Attempt) -> Selection | None:
    """Where our layouts have lost, stock's may still gain by mirroring the reverse scans."""
    if not baseline.may_mirror_scans or not chosen.keeps_stock:
        return None
    strategy = replace(strategies.keeping_stock(baseline), mirrors_scans=True)
    ours, stock = attempt(strategy), chosen.candidate.estimate
    if not (isinstance(ours, Candidate) and ours.steps and ours.estimate.fits):
        return None
    compared = _weigh(baseline, ours, stock, attempt)
    return Selection(strategy, ours, None, compared) if compared.is_won else None


def _select_rewritten(baseline: Baseline, attempt: Attempt) -> Selection | Rejected | None:
    """Take the first recipe that beats stock. Such gains dwarf those of layouts."""
    for strategy in strategies.rewritten(baseline):
        ours = attempt(strategy)
        if isinstance(ours, Rejected) and ours.cause is Cause.FAILURE:
            return ours
        if isinstance(ours, Candidate) and ours.estimate.fits and (stock := ours.stock):
            if not strategies.may_yield_to(stock, baseline):
                return Selection(strategy, ours, None, Comparison(ours.estimate, stock, ours.calls))
            grid = baseline.rewritten(strategy.recipe).blocks
            if (compared := _weigh(baseline, ours, stock, attempt, grid)).is_won:
                return Selection(strategy, ours, None, compared)
    return None


def _fit(strategy: Strategy, attempt: Attempt) -> tuple[Strategy, Outcome]:
    """Try it, and take its frugal form instead if only that fits in shared memory."""
    outcome = attempt(strategy)
    if not isinstance(outcome, Candidate) or outcome.estimate.fits:
        return strategy, outcome
    frugal = replace(strategy, objective=Objective.LEAST_SHARED_MEMORY, stops_early=False)
    lean = attempt(frugal)
    return (frugal, lean) if isinstance(lean, Candidate) and lean.estimate.fits else (strategy, outcome)


def _finish(strategy: Strategy, attempt: Attempt) -> Selection | Rejected:
    strategy, outcome = _fit(strategy, attempt)
    assert not isinstance(outcome, Unpromising), "the strategy does not stop early"
    return outcome if isinstance(outcome, Rejected) else Selection(strategy, outcome)


def _without_stock(need: str, failure: Rejected, attempt: Attempt) -> Selection | Rejected:
    """No kernel was tested on code that stock cannot give, so only an op without a layout rule stops us."""
    outcome = _finish(Strategy(Start.TTIR_WITHOUT_STOCK), attempt)
    if isinstance(outcome, Selection):
        return outcome._replace(stock_failure=failure.reason)
    if outcome.cause is Cause.NEEDS_STOCK:
        return replace(failure, reason=f"{outcome.reason}, but stock gives none: {failure.reason}")
    return replace(outcome, cause=Cause.STOCK_FAILS, reason=f"{need}, and then: {outcome.reason}")


def _guard(
    baseline: Baseline, strategy: Strategy, ours: Candidate, stock: Estimate, attempt: Attempt
) -> Selection:
    """Take ours if it is clearly faster than the kernel in stock's layouts, and otherwise that."""
    compared = _weigh(baseline, ours, stock, attempt)
    if not compared.is_won:
        # Ours is right in any case, so it stays if stock's code is of no use once its faults are fixed.
        fixed = _rival(baseline, ours, attempt)
        if fixed and not _weigh(baseline, ours, fixed.estimate, attempt).is_won:
            return Selection(strategies.keeping_stock(baseline), fixed, NO_GAIN, compared)
    return Selection(strategy, ours, None, compared)


def _rival(baseline: Baseline, ours: Candidate, attempt: Attempt) -> Candidate | None:
    """Return the kernel in stock's layouts, if that could ship in place of ours."""
    fixed = attempt(strategies.keeping_stock(baseline))
    if not isinstance(fixed, Candidate) or fixed.estimate.prediction.is_possibly_miscompiled:
        return None
    return fixed if fixed.estimate.fits or not ours.estimate.fits else None


def _weigh(
    baseline: Baseline, ours: Candidate, stock: Estimate, attempt: Attempt, grid: int = 0
) -> Comparison:
    return guard.weigh(ours, stock, lambda: _rival(baseline, ours, attempt), grid)
