"""Compiles a kernel by one strategy. The outcome depends on the baseline and the strategy alone."""

import itertools
from collections.abc import Iterator

from ..core.library import Module, Report
from . import buffers, passes
from .baseline import Baseline, Reference
from .outcomes import Candidate, Cause, Objective, Rejected, Start, Strategy, is_failure_of_ours

_FROM_STOCK = (Start.AFTER_STOCK, Start.STOCK_LAYOUTS)
_OBJECTIONS = {
    Start.TTIR: ("needs_stock", "observes_layouts"),
    Start.TTIR_WITHOUT_STOCK: ("needs_stock",),
    Start.AFTER_STOCK: ("needs_stock", "observes_layouts"),
    Start.STOCK_LAYOUTS: (),
}
"""The entries of a report that reject an attempt."""


def attempt(baseline: Baseline, strategy: Strategy) -> Candidate | Rejected:
    job, reproducer = baseline.job, None
    reports: list[Report] = []
    try:
        if strategy.start not in _FROM_STOCK:
            module, reference, calls = baseline.start(), baseline.reference, job.calls
        elif isinstance(stock := baseline.stock_layouts(), Rejected):
            return stock
        else:
            module, reference, calls = *stock, job.calls[-1:]
        for number, (call, next_call) in enumerate(itertools.zip_longest(calls, calls[1:])):
            assign = str(_options(baseline, strategy, reference, call, number))
            pipeline = job.use_gpu + ",".join(
                [*(_rewrites(baseline, call) if strategy.rewrites else ()), assign]
            )
            job.runner.dump(module, pipeline)
            if next_call is None:
                pipeline += "," + buffers.SURVEY
            reproducer = pipeline, module
            module, report = module.run(pipeline)
            reports.append(report)
            if rejected := _objection(strategy, reports, report):
                return rejected
            module = job.runner.run(module, job.pipeline[call + 1 : next_call])
        return _finalize(baseline, strategy, module, reference, reports)
    except Exception as error:
        if not is_failure_of_ours(error):
            raise
        return Rejected(Cause.FAILURE, str(error), reproducer=reproducer, error=error)


def _rewrites(baseline: Baseline, call: int) -> Iterator[str]:
    """Loads change before the pipeliner sees them, dots once no matrix unit took them, and reduces last."""
    job, survey = baseline.job, baseline.survey
    since_last_call = itertools.takewhile(lambda step: not step.is_replaced, job.pipeline[:call][::-1])
    if survey.may_narrow_loads and call == job.calls[0]:
        yield passes.NARROW_LOADS
    if survey.may_defer_reduces and call == job.calls[-1]:
        yield passes.DEFER_REDUCES
    if survey.has_dot and any(step.name == "add_accelerate_matmul" for step in since_last_call):
        yield passes.TILE_FMA_DOTS


def _options(
    baseline: Baseline, strategy: Strategy, reference: Reference | None, call: int, number: int
) -> passes.AssignLayouts:
    job, seed = baseline.job, baseline.job.settings.random_seed
    upcoming = [step.name for step in job.pipeline[call:]]
    return passes.AssignLayouts(
        before_matmul="add_accelerate_matmul" in upcoming,
        before_epilogue="add_optimize_epilogue" in upcoming,
        stages=max(job.stages, 1) if "add_pipeline" in upcoming else 0,
        after_stock=strategy.start in _FROM_STOCK,
        keep_layouts=strategy.start is Start.STOCK_LAYOUTS,
        keep_order=job.settings.keep_order and strategy.start is not Start.TTIR_WITHOUT_STOCK,
        held=reference.thread_ordered if reference else (),
        equivalent_reduces=reference.equivalent_reduces if reference else _reduces_of_one_shape(baseline),
        frugal=strategy.objective is Objective.LEAST_SHARED_MEMORY,
        full_gpu=strategy.objective is Objective.FULL_GPU,
        explain=bool(job.settings.report),
        random_seed=0 if seed is None else (seed * 8 + number) % 2**31 + 1,
    )


def _reduces_of_one_shape(baseline: Baseline) -> tuple[int, ...]:
    """In the layouts that Triton starts from, all reduces of one shape have the same tree."""
    return tuple(baseline.start().run(passes.LIST_EQUIVALENT_REDUCES)[1][passes.LIST_EQUIVALENT_REDUCES])


def _is_rewritten(reports: list[Report]) -> bool:
    return any(report.get(name) for report in reports for name in passes.REWRITES)


def _objection(strategy: Strategy, calls: list[Report], report: Report) -> Rejected | None:
    reason = next(filter(None, map(report.get, _OBJECTIONS[strategy.start])), None)
    return Rejected(Cause.NEEDS_STOCK, reason, _is_rewritten(calls)) if reason else None


def _finalize(
    baseline: Baseline, strategy: Strategy, module: Module, reference: Reference | None, calls: list[Report]
) -> Candidate | Rejected:
    job = baseline.job
    module, buffer_passes = buffers.trim(module, calls[-1], job.allocator)
    finalize = passes.Finalize(job.is_disjoint)
    code, report = module.run(
        f"{job.use_gpu}{finalize},{passes.ESTIMATE_COST}", reference.code if reference else None
    )
    found = passes.Finalization(**report[finalize.NAME])
    return _objection(strategy, calls, report) or Candidate(
        code,
        job.estimate(code, report),
        reference.estimate if reference else None,
        _is_rewritten(calls),
        found.barriers_added,
        found.has_more_barriers,
        tuple(calls),
        buffer_passes,
    )
