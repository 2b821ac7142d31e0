"""Compiles a kernel by one strategy. The outcome depends on the baseline and the strategy alone."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..core import interruptions
from ..core.errors import TritonExtError
from ..core.library import Module, Report
from ..host.assembly import Registers
from ..host.pipeline import Pass
from . import buffers, guard, passes
from .baseline import THREAD_LOCALITY, Baseline, Reference
from .estimate import Estimate
from .job import Job
from .outcomes import (
    Candidate,
    Cause,
    Objective,
    Outcome,
    Rejected,
    Start,
    Strategy,
    Unpromising,
    is_failure_of_ours,
)

_FROM_TTIR = (Start.TTIR, Start.TTIR_WITHOUT_STOCK)
_STOCKS_LAYOUTS = (Start.STOCK_LAYOUTS, Start.STOCK_CODE)
_OBJECTIONS = {
    Start.TTIR: ("needs_stock", "observes_layouts"),
    Start.TTIR_WITHOUT_STOCK: ("needs_stock",),
    Start.AFTER_STOCK: ("needs_stock", "observes_layouts"),
    Start.STOCK_LAYOUTS: (),
    Start.STOCK_CODE: (),
}
"""The entries of a report that reject an attempt."""
_LOOP_SCRATCH_BYTES = 512
"""The shared memory that a loop's reduces are expected to need beside its fetches."""


class _Plan(NamedTuple):
    module: Module
    steps: Sequence[Pass]
    """The passes that remain. Ours runs in place of each RemoveLayoutConversions, which the first one is."""
    reference: Reference | None


def attempts(baseline: Baseline) -> Callable[[Strategy], Outcome]:
    """Return the function that tries a strategy. None is compiled twice."""

    def after(plainer: Strategy, step: Callable[..., Outcome], option: float | str) -> Outcome:
        outcome = attempt(plainer)
        return step(baseline.job, outcome, option) if isinstance(outcome, Candidate) else outcome

    @functools.cache
    def attempt(strategy: Strategy) -> Outcome:
        if strategy.fetches_up_to:
            return after(replace(strategy, fetches_up_to=0), _fetch_ahead, strategy.fetches_up_to)
        if strategy.resident_blocks:
            return after(replace(strategy, resident_blocks=0), _limit, strategy.resident_blocks)
        if strategy.drops_barriers:
            return after(replace(strategy, drops_barriers=False), _version_loops, passes.DROP_BARRIERS)
        outcome = _compile(baseline, strategy)
        if not (isinstance(outcome, Candidate) and baseline.rewritten(strategy.recipe).tests):
            return outcome
        assert strategy.otherwise, "a fast version cannot ship alone"
        other = attempt(strategy.otherwise)
        return _join(baseline, strategy, outcome, other) if isinstance(other, Candidate) else other

    return attempt


def _compile(baseline: Baseline, strategy: Strategy) -> Outcome:
    job, reproducer = baseline.job, None
    reports: list[Report] = []
    try:
        if isinstance(plan := _plan(baseline, strategy), Rejected):
            return plan
        module, steps, reference = plan
        calls = [index for index, step in enumerate(steps) if step.is_replaced]
        for number, (call, next_call) in enumerate(itertools.zip_longest(calls, calls[1:])):
            rewrites = (
                _rewrites(baseline, strategy, steps[:call], next_call is None) if strategy.rewrites else ()
            )
            assign = _options(baseline, strategy, reference, steps[call:], number)
            pipeline = job.use_gpu + ",".join([*rewrites, str(assign)])
            job.runner.dump(module, pipeline)
            reproducer = pipeline, module
            module, report = module.run(pipeline)
            reports.append(report)
            if rejected := _objection(strategy, reports, report):
                return rejected
            # A draft does not show what mirroring its scans will gain.
            if strategy.stops_early and reference and not baseline.may_mirror_scans:
                draft = job.estimate(module, module.run(job.use_gpu + passes.ESTIMATE_COST)[1])
                if not guard.beats(draft, reference.estimate):
                    return Unpromising(draft, tuple(reports))
            module = job.runner.run(module, steps[call + 1 : next_call])
        if not calls and job.settings.report:
            # Only to account for each of stock's converts.
            reports.append(module.run(job.use_gpu + str(_options(baseline, strategy, reference, (), 0)))[1])
        return _finalize(baseline, strategy, module, reference, reports)
    except Exception as error:
        if not is_failure_of_ours(error):
            raise
        return Rejected(Cause.FAILURE, str(error), reproducer=reproducer, error=error)


def _plan(baseline: Baseline, strategy: Strategy) -> _Plan | Rejected:
    pipeline, calls = baseline.job.pipeline, baseline.job.calls
    start, recipe = strategy.start, strategy.recipe
    if start is Start.STOCK_CODE and baseline.reference:
        return _Plan(baseline.reference.code, (), baseline.reference)
    if start not in _FROM_TTIR:
        if isinstance(stock := baseline.stock_layouts(recipe), Rejected):
            return stock
        return _Plan(stock.module, pipeline[calls[-1] :], baseline.reference if recipe else stock.reference)
    first, *rest = pipeline[calls[0] :]
    if baseline.takes_one_call or baseline.rewritten(recipe).takes_one_call:
        # OptimizeThreadLocality would leave converts for another call to remove.
        rest = [
            step
            for step in rest
            if not (step.is_replaced or step.is_idle_on_simple_kernels or step.name == THREAD_LOCALITY)
        ]
        # That can leave two runs of a cleanup side by side, and the second has nothing to do.
        rest = [step for step, _ in itertools.groupby(rest)]
    return _Plan(baseline.start(recipe), [first, *rest], baseline.reference)


def _rewrites(
    baseline: Baseline, strategy: Strategy, done: Sequence[Pass], is_last_call: bool
) -> Iterator[str]:
    """Loads change before the pipeliner sees them, dots once no matrix unit took them, and reduces last."""
    survey = baseline.survey
    since_last_call = itertools.takewhile(lambda step: not step.is_replaced, done[::-1])
    # What a run-time test shows may make more addresses equal.
    if (survey.may_narrow_loads or strategy.otherwise) and not done:
        yield passes.NARROW_LOADS
    if survey.may_defer_reduces and is_last_call:
        yield passes.DEFER_REDUCES
    if survey.has_dot and any(step.name == "add_accelerate_matmul" for step in since_last_call):
        yield passes.TILE_FMA_DOTS


def _options(
    baseline: Baseline, strategy: Strategy, reference: Reference | None, steps: Sequence[Pass], number: int
) -> passes.AssignLayouts:
    job, seed = baseline.job, baseline.job.settings.random_seed
    upcoming = [step.name for step in steps]
    return passes.AssignLayouts(
        before_matmul="add_accelerate_matmul" in upcoming,
        before_epilogue="add_optimize_epilogue" in upcoming,
        stages=max(job.stages, 1) if "add_pipeline" in upcoming else 0,
        after_stock=strategy.start not in _FROM_TTIR,
        keep_layouts=strategy.start in _STOCKS_LAYOUTS,
        keep_order=job.settings.keep_order and strategy.start is not Start.TTIR_WITHOUT_STOCK,
        held=reference.thread_ordered if reference else (),
        equivalent_reduces=reference.equivalent_reduces if reference else _reduces_of_one_shape(baseline),
        frugal=strategy.objective is Objective.LEAST_SHARED_MEMORY,
        explain=bool(job.settings.report),
        random_seed=0 if seed is None else (seed * 8 + number) % 2**31 + 1,
    )


def _reduces_of_one_shape(baseline: Baseline) -> tuple[int, ...]:
    """In the layouts that Triton starts from, all reduces of one shape have the same tree."""
    return tuple(baseline.start(()).run(passes.LIST_EQUIVALENT_REDUCES)[1][passes.LIST_EQUIVALENT_REDUCES])


def _is_rewritten(reports: list[Report]) -> bool:
    return any(report.get(name) for report in reports for name in passes.REWRITES)


def _objection(strategy: Strategy, calls: list[Report], report: Report) -> Rejected | None:
    reason = next(filter(None, map(report.get, _OBJECTIONS[strategy.start])), None)
    return Rejected(Cause.NEEDS_STOCK, reason, _is_rewritten(calls)) if reason else None


def _finalize(
    baseline: Baseline, strategy: Strategy, module: Module, reference: Reference | None, calls: list[Report]
) -> Candidate | Rejected:
    job = baseline.job
    module, buffer_passes = (module, {}) if baseline.survey.is_simple else buffers.trim(module, job.allocator)
    is_reference = reference is not None and module is reference.code
    rewritten = baseline.rewritten(strategy.recipe)
    mirrors = baseline.may_mirror_scans and (strategy.mirrors_scans or strategy.start not in _STOCKS_LAYOUTS)
    # A restructured loop's tag tells the estimate how often it runs.
    finalize = passes.Finalize(
        job.is_disjoint,
        is_reference,
        keep_tags=bool(strategy.recipe) or mirrors,
        keep_order=job.settings.keep_order and bool(strategy.recipe and baseline.needs_stock),
    )
    finished, report = module.run(str(finalize), reference.code if reference else None)
    found = passes.Finalization(**report[finalize.NAME])
    steps = rewritten.summary()
    if mirrors and (mirrored := finished.run(passes.MIRROR_SCANS))[1][passes.MIRROR_SCANS]:
        # The layouts were compared while the scans stood. Now Triton will put its barriers elsewhere.
        finished, again = mirrored[0].run(
            str(passes.Finalize(job.is_disjoint, keep_tags=True)), reference.code if reference else None
        )
        added, has_more = passes.Finalization(**again[finalize.NAME])
        found = passes.Finalization(found.barriers_added + added, found.has_more_barriers or has_more)
        steps.append({"name": passes.MIRROR_SCANS, "tested": False})
    code = finished.run(passes.ERASE_TAGS)[0] if finalize.keep_tags else finished
    is_unchanged = is_reference and not (found.barriers_added or steps)
    return _objection(strategy, calls, report) or Candidate(
        **_measures(job, code, finished, reference.estimate if reference and is_unchanged else None),
        stock=reference.estimate if reference else None,
        is_rewritten=_is_rewritten(calls),
        barriers_added=found.barriers_added,
        has_more_barriers=found.has_more_barriers,
        calls=tuple(calls),
        buffer_passes=buffer_passes,
        loops=rewritten.loops(job),
        steps=steps,
    )


def _measures(job: Job, code: Module, tagged: Module, known: Estimate | None = None) -> dict[str, Any]:
    """Return the fields of a candidate that follow from its finished code."""

    @functools.cache
    def estimate(options: passes.EstimateCost) -> Estimate:
        return job.estimate(code, tagged.run(job.use_gpu + str(options))[1])

    return {
        "code": code,
        "tagged": tagged,
        "estimate": known or estimate(passes.EstimateCost()),
        "estimate_with": lambda registers: estimate(passes.EstimateCost(*registers)),
        "estimate_shortest": lambda more: estimate(passes.EstimateCost(iterations=1, more_instructions=more)),
        "assemble": functools.cache(lambda: job.allocator.registers(code.text)),
    }


def _limit(job: Job, free: Candidate, blocks: int) -> Candidate:
    limit = job.use_gpu + str(passes.LimitRegisters(blocks))
    if (code := free.code.run(limit)[0]) is free.code:
        return free
    return replace(free, **_measures(job, code, free.tagged.run(limit)[0], free.estimate))


def _version_loops(job: Job, old: Candidate, name: str, options: str = "") -> Candidate | Rejected:
    """Run a pass that gives loops of finished code a fast version. Return `old` itself if none gets one."""
    module, pipeline = old.tagged, job.use_gpu + (options or name)
    try:
        tagged, report = module.run(pipeline)
    except TritonExtError as error:
        interruptions.reraise()
        return Rejected(Cause.FAILURE, str(error), reproducer=(pipeline, module), error=error)
    if not report[name]:
        return old
    steps = [*old.steps, {"name": name, "tested": True, **report[name]}]
    return replace(old, **_measures(job, tagged.run(passes.ERASE_TAGS)[0], tagged), steps=steps)


def _fetch_ahead(job: Job, waiting: Candidate, blocks: float) -> Candidate | Rejected:
    estimate = waiting.estimate
    options = passes.FetchAhead(
        shared_bytes=max(estimate.at_worst.shared_limit - _LOOP_SCRATCH_BYTES, 0),
        programs=0 if blocks == math.inf else int(blocks * estimate.prediction.multiprocessors),
    )
    ours = _version_loops(job, waiting, options.NAME, str(options))
    if isinstance(ours, Rejected) or ours is waiting:
        return ours

    @functools.cache
    def estimate_with(registers: Registers) -> Estimate:
        return ours.estimate_with(registers).up_to(blocks, waiting.estimate_with(registers))

    return replace(ours, estimate=ours.estimate.up_to(blocks, estimate), estimate_with=estimate_with)


def _join(baseline: Baseline, strategy: Strategy, fast: Candidate, other: Candidate) -> Candidate:
    """Return the kernel that runs `fast` if the recipe's tests hold, and otherwise `other`."""
    joined = fast.tagged
    for test in baseline.rewritten(strategy.recipe).tests.values():
        joined = joined.run(passes.INSERT_TEST, test)[0]
    joined = joined.run(passes.JOIN_VERSIONS, other.code)[0]
    return replace(fast, otherwise=other, **_measures(baseline.job, joined.run(passes.ERASE_TAGS)[0], joined))
