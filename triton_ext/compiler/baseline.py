"""What stock Triton makes of a kernel. Every attempt starts from this, and none changes it."""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .. import host
from ..core import interruptions
from ..core.errors import TritonExtError
from ..core.library import Context, Module
from ..host import helper
from . import passes, recipes
from .estimate import Estimate
from .job import Job
from .outcomes import Cause, Rejected

_SECONDS, _SECONDS_PER_BYTE = 30, 1e-3
"""Of processor time: 50 to 200 times what stock takes on a large kernel."""
_PATIENCE = 4
"""How many times longer to wait for a kernel that cannot do without stock's layouts."""
THREAD_LOCALITY = "add_optimize_thread_locality"


class Reference(NamedTuple):
    """Stock's finished code, and what `assign-layouts` must keep of it."""

    code: Module
    estimate: Estimate
    thread_ordered: tuple[int, ...]
    equivalent_reduces: tuple[int, ...]


class StockLayouts(NamedTuple):
    """Stock's pipeline once more, with the faults that we know of fixed."""

    module: Module
    """What its last RemoveLayoutConversions leaves."""
    reference: Reference


@dataclass(frozen=True)
class Baseline:
    job: Job
    survey: passes.Survey
    needs_stock: str | None
    """Why the TTIR alone shows that the kernel must start from stock's layouts."""
    reference: Reference | None
    """None if stock gives no code."""
    stock_fails: bool
    """Whether stock's passes were seen to abort, or not to end."""
    rewritten: Callable[[recipes.Recipe], recipes.Rewritten]
    start: Callable[[recipes.Recipe], Module]
    """Gives the module before the first RemoveLayoutConversions."""
    stock_layouts: Callable[[recipes.Recipe], StockLayouts | Rejected]

    @property
    def takes_one_call(self) -> bool:
        """Whether one run of our pass is enough. Reduces are deferred only once they have layouts."""
        return self.survey.is_simple and not self.survey.may_defer_reduces

    @property
    def may_mirror_scans(self) -> bool:
        """That keeps the combining tree, but not always which products fuse with its sums."""
        return self.survey.has_reverse_scan and not self.job.settings.keep_order

    @property
    def has_no_known_fault(self) -> bool:
        """Whether stock's code may ship as it is."""
        if not self.reference or self.survey.has_false_facts or self.survey.has_unrepeatable_ops:
            return False
        prediction = self.reference.estimate.prediction
        return not (prediction.needs_fixes or prediction.is_possibly_miscompiled)


def build(job: Job, ttir: str) -> Baseline:
    mark = passes.MarkOps(job.warps * job.lanes, job.settings.keep_order)
    marked, report = Module(Context(host.RELEASE), ttir, is_ttir=True).run(str(mark))
    survey, needs_stock = (
        passes.Survey(**report[mark.NAME]),
        report.get("needs_stock") or report.get("observes_layouts"),
    )
    seconds, first = _SECONDS + _SECONDS_PER_BYTE * len(marked.text), job.calls[0]

    early = reference = None
    stock_fails = False
    if not survey.stalls_stock:
        try:
            early, code = _run_stock(
                job, survey, marked, [0, first, None], seconds * (_PATIENCE if needs_stock else 1)
            )
        except TritonExtError as error:
            interruptions.reraise()
            stock_fails = isinstance(error, (helper.PassError, helper.TimeLimitError))
        else:
            reference = _inspect(job, survey, code)

    rewritten = recipes.rewriter(job, marked, reference.estimate.prediction.shared_limit if reference else 0)

    @functools.cache
    def start(recipe: recipes.Recipe) -> Module:
        # Triton's debugging tools are to see every pass of ours.
        is_known = not (recipe or job.runner.is_watched)
        module = early if early and is_known else rewritten(recipe).with_layouts(job)
        return module.run(passes.FIX_STOCK_FAULTS)[0] if survey.has_false_facts else module

    @functools.cache
    def stock_layouts(recipe: recipes.Recipe) -> StockLayouts | Rejected:
        return _fix_stock(job, survey, rewritten(recipe).module, seconds * _PATIENCE)

    return Baseline(job, survey, needs_stock, reference, stock_fails, rewritten, start, stock_layouts)


def _run_stock(
    job: Job, survey: passes.Survey, module: Module, cuts: Sequence[int | None], seconds: float
) -> list[Module]:
    """Return the module after each of the stretches of stock's pipeline between these indices."""
    if not all(step.is_portable for step in job.pipeline):
        raise TritonExtError("the pipeline has a pass that is not Triton's own")
    stages = [job.pipeline[start:end] for start, end in itertools.pairwise(cuts)]
    if survey.is_simple:
        stages = [[step for step in stage if not step.is_inert_on_simple_kernels] for stage in stages]
    return [Module(module.context, text) for text in job.runner.lease.run(module.text, stages, seconds)[0]]


def _inspect(job: Job, survey: passes.Survey, code: Module) -> Reference:
    # The pass itself ties the accesses of a kernel that declares no partial aliasing.
    wanted = {
        passes.ESTIMATE_COST: True,
        passes.LIST_THREAD_ORDERED: not job.is_disjoint,
        passes.LIST_EQUIVALENT_REDUCES: survey.may_have_equivalent_reduces,
    }
    report = code.run(job.use_gpu + ",".join(filter(wanted.get, wanted)))[1]
    lists = (
        tuple(report.get(name, ())) for name in (passes.LIST_THREAD_ORDERED, passes.LIST_EQUIVALENT_REDUCES)
    )
    return Reference(code, job.estimate(code, report), *lists)


def _fix_stock(job: Job, survey: passes.Survey, marked: Module, seconds: float) -> StockLayouts | Rejected:
    locality = next((index for index, step in enumerate(job.pipeline) if step.name == THREAD_LOCALITY), 0)
    try:
        if locality:
            [marked] = _run_stock(job, survey, marked, [0, locality], seconds)
            marked = marked.run(passes.FIX_STOCK_FAULTS)[0]
        layouts, code = _run_stock(job, survey, marked, [locality, job.calls[-1] + 1, None], seconds)
    except (helper.PassError, helper.TimeLimitError) as error:
        interruptions.reraise()
        return Rejected(Cause.STOCK_FAILS, str(error))
    return StockLayouts(layouts.run(passes.FIX_STOCK_FAULTS)[0], _inspect(job, survey, code))
