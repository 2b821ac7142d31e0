"""Every decision of the driver: which strategies to try, and which candidate ships.

Nothing here compiles. Attempts are slow, so `select` asks for each one only when it needs the outcome.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from . import fetching, guard, recipes, versions
from .baseline import Baseline
from .estimate import Estimate
from .guard import Comparison
from .outcomes import Candidate, Cause, Objective, Outcome, Rejected, Start, Strategy, Unpromising

Attempt = Callable[[Strategy], Outcome]

_MOST_VERSIONS_ASSEMBLED = 2
"""Each takes several times as long as stock's whole compile."""
NO_GAIN = "ours are not predicted to be clearly faster"


class Selection(NamedTuple):
    candidate: Candidate
    keeps_stock: str | None = None
    """Why the kernel gets all of stock's layouts that are right, if it does."""
    compared: Comparison | None = None
    stock_failure: str | None = None
    """Why a kernel that was to start from stock's layouts could not."""


class _Version(NamedTuple):
    rank: float
    """The lowest is assembled first."""
    strategy: Strategy
    joined: Candidate
    grid: int


def strategies(baseline: Baseline) -> Iterator[Strategy]:
    """Yield those that `select` may weigh against stock's code, in its order of preference.

    It then tries to put fast versions ahead of the winner.
    """
    yield from _rewritten(baseline)
    yield from _as_written(baseline)


def _wanted(baseline: Baseline) -> recipes.Recipe:
    """Return the steps that may apply. Their results are checked against stock's code, so that must exist."""
    job, survey = baseline.job, baseline.survey

    def keeps_bits(step: recipes.Step) -> bool:
        return step.keeps_bits and not (step.moves_loads and survey.adds_two_products and job.fuses)

    return tuple(
        step.name
        for step in recipes.STEPS
        if baseline.reference and step.applies(survey) and (keeps_bits(step) or not job.settings.keep_order)
    )


def _recipes(baseline: Baseline, tested: recipes.Recipe = ()) -> Iterator[recipes.Recipe]:
    """Yield all steps that change the kernel, and then all but one, so that no loser takes a winner with it.

    Each recipe has exactly the steps in `tested` that need a run-time test.
    """
    wanted = tuple(name for name in _wanted(baseline) if name in tested or name not in recipes.TESTED)
    full = baseline.rewritten(wanted).steps
    seen: set[recipes.Recipe] = {()}
    for left_out in (None, *(name for name in reversed(full) if name not in tested)):
        recipe = tuple(name for name in full if name != left_out) if left_out else wanted
        if (steps := baseline.rewritten(recipe).steps) not in seen and set(tested) <= set(steps):
            seen.add(steps)
            yield steps


def _following(baseline: Baseline, recipe: recipes.Recipe, otherwise: Strategy | None = None) -> Strategy:
    if baseline.needs_stock:
        return Strategy(Start.AFTER_STOCK, recipe=recipe, otherwise=otherwise)
    return Strategy(rewrites=not baseline.job.settings.keep_order, recipe=recipe, otherwise=otherwise)


def _rewritten(baseline: Baseline) -> Iterator[Strategy]:
    """Yield the strategies with a recipe that is right for all arguments."""
    return (_following(baseline, recipe) for recipe in _recipes(baseline))


def _as_written(baseline: Baseline) -> Iterator[Strategy]:
    """Yield those without a recipe, from the freest to the closest to stock. The first good one counts."""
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
    tried: dict[Strategy, Outcome] = {}

    def once(strategy: Strategy) -> Outcome:
        if strategy not in tried:
            tried[strategy] = attempt(strategy)
        return tried[strategy]

    def strategy_of(chosen: Selection) -> Strategy:
        return next(strategy for strategy, outcome in tried.items() if outcome is chosen.candidate)

    general = _select_rewritten(baseline, once) or _select_layouts(baseline, once)
    if isinstance(general, Rejected):
        return general
    general = _select_mirrored(baseline, general, once)
    best = _select_versioned(baseline, general.candidate, strategy_of(general), once) or general
    if isinstance(best, Rejected):
        return best
    if not _may_version_loops(baseline):
        return best
    last = strategy_of(best)
    first, second = _select_fetching, _select_without_barriers
    # Random layouts are for tests, which need both.
    if (baseline.job.settings.random_seed or 0) % 2:
        first, second = second, first
    return first(baseline, best, last, once) or second(baseline, best, last, once) or best


def _select_layouts(baseline: Baseline, attempt: Attempt) -> Selection | Rejected:
    reason, last, compared = baseline.needs_stock or "", None, None
    for strategy in _as_written(baseline):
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
                if selection := _select_where_apart(baseline, last, stock, strategy, attempt):
                    return selection
                reason = "keeping stock's memory order takes more barriers than stock has"
            case Candidate():
                return Selection(last)
    outcome = _finish(_keeping_stock(baseline), attempt)
    return outcome if isinstance(outcome, Rejected) else Selection(outcome, reason, compared)


def _select_where_apart(
    baseline: Baseline, ordered: Candidate, stock: Estimate, strategy: Strategy, attempt: Attempt
) -> Selection | Rejected | None:
    """Take layouts that need more barriers than stock's, if their loops do so only where arrays overlap."""
    if not (baseline.survey.has_waiting_loop and _may_version_loops(baseline)):
        return None
    if not (guard.beats(ordered.estimate, stock) and fetching.affords_test(ordered)):
        return None
    ours = attempt(replace(strategy, drops_barriers=True))
    if not isinstance(ours, Candidate) or ours is ordered:
        return ours if isinstance(ours, Rejected) else None
    compared = _weigh(baseline, ours, stock, attempt)
    if not (compared.is_won and ours.estimate.fits):
        return None
    # Short loops and overlapping arrays still run the loop with barriers.
    slowest = versions.cycles_behind(ours, ordered)
    return Selection(ours, None, compared) if versions.keeps_pace(slowest, compared.stock) else None


def _select_mirrored(baseline: Baseline, chosen: Selection, attempt: Attempt) -> Selection:
    """Where our layouts have lost, stock's may still gain by mirroring the reverse scans."""
    if not baseline.may_mirror_scans or not chosen.keeps_stock:
        return chosen
    ours, stock = attempt(replace(_keeping_stock(baseline), mirrors_scans=True)), chosen.candidate.estimate
    if not (isinstance(ours, Candidate) and ours.steps and ours.estimate.fits):
        return chosen
    compared = _weigh(baseline, ours, stock, attempt)
    return Selection(ours, None, compared) if compared.is_won else chosen


def _select_rewritten(baseline: Baseline, attempt: Attempt) -> Selection | Rejected | None:
    """Take the first recipe that beats stock. Such gains dwarf those of layouts."""
    for strategy in _rewritten(baseline):
        ours = attempt(strategy)
        if isinstance(ours, Rejected) and ours.cause is Cause.FAILURE:
            return ours
        if isinstance(ours, Candidate) and ours.estimate.fits and (stock := ours.stock):
            if not _may_yield_to(stock, baseline):
                return Selection(ours, None, Comparison(ours.estimate, stock, ours.calls))
            grid = baseline.rewritten(strategy.recipe).blocks
            if (compared := _weigh(baseline, ours, stock, attempt, grid)).is_won:
                return Selection(ours, None, compared)
    return None


def _select_versioned(
    baseline: Baseline, general: Candidate, otherwise: Strategy, attempt: Attempt
) -> Selection | Rejected | None:
    """Put fast versions ahead of the code that would ship, if that pays.

    Each makes one more test than the version behind it, so arguments that fail only that one still gain.
    """
    if not versions.may_pay(general.estimate):
        return None
    job, is_forced = baseline.job, baseline.job.settings.random_seed is not None
    tested = baseline.rewritten(tuple(name for name in _wanted(baseline) if name in recipes.TESTED)).steps
    latest: dict[recipes.Recipe, tuple[Strategy, Candidate]] = {}
    promising: list[_Version] = []
    for recipe in (each for end in range(len(tested)) for each in _recipes(baseline, tested[: end + 1])):
        fast = baseline.rewritten(recipe)
        if fast.warps(job) != baseline.rewritten(otherwise.recipe).warps(job):
            continue
        # All versions share their registers, so one that left out a step has none behind it that takes that.
        untested = tuple(name for name in recipe if name not in tested)
        behind, slower = latest.get(untested, (otherwise, general))
        ours = attempt(strategy := _following(baseline, recipe, behind))
        if isinstance(ours, Rejected) and ours.cause is Cause.FAILURE:
            return ours
        if isinstance(ours, Candidate) and (is_forced or versions.promises(ours, slower, fast.blocks)):
            latest[untested] = strategy, ours
            rank = -len(recipe) if is_forced else versions.share(ours, fast.blocks, general)
            promising.append(_Version(rank, strategy, ours, fast.blocks))
    # Only now is any of them assembled.
    promising.sort(key=lambda version: version.rank)
    forced = ((version.joined, version.grid) for version in promising)
    for ours, grid in forced if is_forced else _assembled(promising, general, attempt):
        # A cooperative launch fails unless all of its blocks are resident.
        if job.needs_its_warps and versions.costs_blocks(ours, general):
            continue
        if ours.stock and ours.estimate.fits and (is_forced or versions.pays(ours, general, grid)):
            return Selection(ours, None, Comparison(ours.estimate, ours.stock, ours.calls, grid))
    return None


def _assembled(
    promising: list[_Version], general: Candidate, attempt: Attempt
) -> Iterator[tuple[Candidate, int]]:
    """Yield the joined kernels that are worth assembling, each with its grid."""
    for _ in range(_MOST_VERSIONS_ASSEMBLED):
        if not promising:
            return
        (_, strategy, free, grid), *promising = promising
        held = _held(strategy, general, attempt)
        yield from ((ours, grid) for ours in versions.worth_assembling(free, held, general))
        if versions.spills(held):
            promising = [other for other in promising if versions.is_leaner(other.joined, free)]


def _held(strategy: Strategy, general: Candidate, attempt: Attempt) -> Candidate:
    """Return a strategy's candidate with its registers limited, to keep the resident blocks of `general`."""
    held = attempt(replace(strategy, resident_blocks=versions.resident_blocks(general)))
    assert isinstance(held, Candidate), "it is one without the limit"
    return held


def _may_version_loops(baseline: Baseline) -> bool:
    """Which of two products fuses with their sum follows the loads and barriers ahead of them."""
    job = baseline.job
    return not (job.settings.keep_order and baseline.survey.adds_two_products and job.fuses)


def _select_fetching(
    baseline: Baseline, chosen: Selection, strategy: Strategy, attempt: Attempt
) -> Selection | Rejected | None:
    """Let the chosen code fetch ahead, on the grids that have too few blocks to hide its waits."""
    job, waiting = baseline.job, chosen.candidate
    # Inductor splits a reduction until its grid fills the GPU. A retiled loop has several tiles in flight.
    if not baseline.survey.has_waiting_loop or job.is_generated or (waiting.loops or {}).get("retiled"):
        return None
    # A ring could leave no room for all the blocks of a cooperative launch.
    if job.needs_its_warps:
        return None
    ours = attempt(replace(strategy, fetches_up_to=math.inf))
    if not isinstance(ours, Candidate) or ours is waiting:
        return ours if isinstance(ours, Rejected) else None
    if job.settings.random_seed is None:
        blocks = versions.may_pay(ours.estimate) and fetching.blocks_that_gain(
            ours.estimate, waiting.estimate
        )
        if not (blocks and fetching.affords_test(waiting)):
            return None
        ours = attempt(strategy := replace(strategy, fetches_up_to=blocks))
        if not isinstance(ours, Candidate):
            return ours if isinstance(ours, Rejected) else None
        if not fetching.pays(ours, waiting):
            if not (ours.estimate.fits and versions.costs_blocks(ours, waiting)):
                return None
            free, ours = ours, _held(strategy, waiting, attempt)
            if not fetching.pays_limited(ours, free, waiting):
                return None
    return _in_place_of(chosen, ours)


def _select_without_barriers(
    baseline: Baseline, chosen: Selection, strategy: Strategy, attempt: Attempt
) -> Selection | Rejected | None:
    """Let the chosen code's loops do without the barriers that keep the memory order, if that pays."""
    ordered, is_forced = chosen.candidate, baseline.job.settings.random_seed is not None
    if not (ordered.barriers_added or (is_forced and baseline.survey.has_waiting_loop)):
        return None
    ours = attempt(replace(strategy, drops_barriers=True))
    if not isinstance(ours, Candidate) or ours is ordered:
        return ours if isinstance(ours, Rejected) else None
    return _in_place_of(chosen, ours) if is_forced or fetching.dropping_pays(ours, ordered) else None


def _in_place_of(chosen: Selection, ours: Candidate) -> Selection | None:
    grid = chosen.compared.grid if chosen.compared else 0
    compared = Comparison(ours.estimate, ours.stock, ours.calls, grid) if ours.stock else None
    return Selection(ours, None, compared, chosen.stock_failure) if ours.estimate.fits else None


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
