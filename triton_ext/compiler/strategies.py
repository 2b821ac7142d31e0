"""Which strategies a kernel may be compiled by, and in which order."""

from collections.abc import Iterator

from . import recipes
from .baseline import Baseline
from .estimate import Estimate
from .outcomes import Start, Strategy


def offered(baseline: Baseline) -> Iterator[Strategy]:
    """Yield those that the policy may weigh against stock's code, in its order of preference.

    It then tries to put fast versions ahead of the winner.
    """
    yield from rewritten(baseline)
    yield from as_written(baseline)


def _wanted(baseline: Baseline) -> recipes.Recipe:
    """Return the steps that may apply. Their results are checked against stock's code, so that must exist."""
    job, survey = baseline.job, baseline.survey

    def keeps_bits(step: recipes.Step) -> bool:
        return step.keeps_bits and not (step.moves_loads and survey.adds_two_products and job.fuses)

    return tuple(
        name
        for step in recipes.STEPS
        if baseline.reference and step.applies(survey) and (keeps_bits(step) or not job.settings.keep_order)
        for name in (step.name, *step.options)
    )


def tested_steps(baseline: Baseline) -> recipes.Recipe:
    """Return those that change the kernel and need a run-time test."""
    return baseline.rewritten(tuple(name for name in _wanted(baseline) if name in recipes.TESTED)).steps


def recipes_of(baseline: Baseline, tested: recipes.Recipe = ()) -> Iterator[recipes.Recipe]:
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


def following(baseline: Baseline, recipe: recipes.Recipe, otherwise: Strategy | None = None) -> Strategy:
    if baseline.needs_stock:
        return Strategy(Start.AFTER_STOCK, recipe=recipe, otherwise=otherwise)
    return Strategy(rewrites=not baseline.job.settings.keep_order, recipe=recipe, otherwise=otherwise)


def rewritten(baseline: Baseline) -> Iterator[Strategy]:
    """Yield the strategies with a recipe that is right for all arguments."""
    return (following(baseline, recipe) for recipe in recipes_of(baseline))


def as_written(baseline: Baseline) -> Iterator[Strategy]:
    """Yield those without a recipe, from the freest to the closest to stock. The first good one counts."""
    settings = baseline.job.settings
    if not baseline.needs_stock:
        stock = baseline.reference.estimate if baseline.reference and baseline.has_no_known_fault else None
        stops_early = baseline.takes_one_call and bool(stock and may_yield_to(stock, baseline) and stock.fits)
        if not settings.keep_order:
            yield Strategy(rewrites=True, stops_early=stops_early)
        yield Strategy(stops_early=stops_early)
    yield Strategy(Start.AFTER_STOCK)


def keeping_stock(baseline: Baseline) -> Strategy:
    return Strategy(Start.STOCK_CODE if baseline.has_no_known_fault else Start.STOCK_LAYOUTS)


def may_yield_to(stock: Estimate, baseline: Baseline) -> bool:
    """Whether speed is reason enough to take stock's layouts."""
    return baseline.job.settings.random_seed is None and not stock.prediction.is_possibly_miscompiled
