"""Rewrites a kernel's TTIR, before it has layouts. A recipe names the steps to take."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..core import interruptions
from ..core.errors import TritonExtError
from ..core.library import Module, Report
from ..host.pipeline import Pass
from . import passes
from .job import Job

Recipe = tuple[str, ...]
"""Names from `STEPS`, in that order, each followed by those of its options."""
RESTRUCTURE_LOOPS, KEEP_ROWS = "restructure-loops", "keep-rows"
_SCRATCH_BYTES = 2048
"""The shared memory that a block is expected to need beside its row."""


class Request(NamedTuple):
    job: Job
    shared_limit: int
    """The most shared memory that a block may have."""
    recipe: Recipe


class Step(NamedTuple):
    name: str
    applies: Callable[[passes.Survey], bool]
    """Whether it is worth running. Other kernels pay nothing for it."""
    passes: Callable[[Request], str] | None = None
    """Its pipeline, if that is more than its name."""
    options: Recipe = ()
    """The parts of it that a recipe may leave out."""
    changes: Callable[[Report], Recipe] | None = None
    """Tells whether it did anything, and with which options. Otherwise the pass of its name reports that."""
    keeps_bits: bool = True
    moves_loads: bool = False
    """LLVM orders a sum's operands by the loads behind them, and fuses the first if both are products."""
    adds_facts: bool = True
    """Whether Triton may believe more of the new code. The step then counts only if all of that is proved."""
    is_tested: bool = False
    """Whether its result is right only if a run-time test holds."""


def _loop_passes(request: Request) -> str:
    job, shared_limit, recipe = request
    chooses_warps = job.is_generated and not job.needs_its_warps
    # One block computes while another loads, so two must fit.
    shared_bytes = max(shared_limit // 2 - _SCRATCH_BYTES, 0)
    retile = passes.RetileLoops(
        job.warps, job.lanes, chooses_warps, KEEP_ROWS not in recipe, shared_bytes, job.is_disjoint
    )
    return f"{passes.BRANCH_ON_UNIFORM_MASKS},{retile},{passes.PEEL_LOOPS}"


def _changes_to_loops(report: Report) -> Recipe:
    if (tiling := report[passes.RetileLoops.NAME]) and tiling["keeps_row"]:
        return RESTRUCTURE_LOOPS, KEEP_ROWS
    return (RESTRUCTURE_LOOPS,) if tiling or report[passes.PEEL_LOOPS] else ()


STEPS = (
    Step(passes.NARROW_DIVISIONS, lambda survey: survey.has_slow_division, is_tested=True),
    Step(
        passes.AlignSizes.NAME,
        lambda survey: survey.has_unaligned_size,
        lambda request: str(passes.AlignSizes(request.job.warps * request.job.lanes)),
        moves_loads=True,
        is_tested=True,
    ),
    Step(
        RESTRUCTURE_LOOPS,
        lambda survey: survey.has_tiled_loop,
        _loop_passes,
        options=(KEEP_ROWS,),
        changes=_changes_to_loops,
        keeps_bits=False,
    ),
    Step(
        passes.MergeStridedRows.NAME,
        lambda survey: survey.may_merge_strided_rows,
        lambda request: str(passes.MergeStridedRows(request.job.is_disjoint)),
        moves_loads=True,
        adds_facts=False,
        is_tested=True,
    ),
    Step(
        passes.MergeStrided.NAME,
        lambda survey: survey.may_merge_strided,
        lambda request: str(passes.MergeStrided(request.job.is_disjoint)),
        moves_loads=True,
        adds_facts=False,
    ),
    Step(
        passes.SortPermuted.NAME,
        lambda survey: survey.may_sort_permuted,
        lambda request: str(passes.SortPermuted(request.job.is_disjoint)),
        moves_loads=True,
        adds_facts=False,
    ),
)
"""In the order in which they run."""
TESTED = frozenset(step.name for step in STEPS if step.is_tested)


class RewriteError(TritonExtError):
    """One of the passes refused, or its checker did."""

    def __init__(self, reason: str, reproducer: tuple[str, Module]) -> None:
        super().__init__(reason)
        self.reproducer = reproducer


class Rewritten(NamedTuple):
    module: Module
    """TTIR. It is right only if all of `tests` hold."""
    steps: Recipe
    """Those of the recipe that changed it."""
    report: Report
    """What each of their passes reported."""
    tests: dict[str, Module]
    """The run-time test of each step that needs one."""

    @property
    def _tiling(self) -> Report:
        return self.report.get(passes.RetileLoops.NAME) or {}

    @property
    def takes_one_call(self) -> bool:
        """Whether no loop is left for Triton's later passes, or for `defer-reduces`."""
        return not self._tiling.get("has_other_loops", True)

    @property
    def blocks(self) -> int:
        """The size of the grid, if the kernel's masks tell it, and otherwise zero."""
        return int(self._tiling.get("blocks", 0))

    def warps(self, job: Job) -> int:
        return int(self._tiling.get("warps", job.warps))

    def summary(self) -> list[Report]:
        """Return the steps, as a kernel's metadata and report have them."""
        return [{"name": name, "tested": name in self.tests} for name in self.steps]

    def loops(self, job: Job) -> Report | None:
        """Return what they say of its loops."""
        if RESTRUCTURE_LOOPS not in self.steps:
            return None
        return {
            "branches": self.report[passes.BRANCH_ON_UNIFORM_MASKS],
            "peeled": self.report[passes.PEEL_LOOPS],
            "retiled": self._tiling.get("loops", 0),
            "chains": self._tiling.get("chains", []),
            "keeps_row": KEEP_ROWS in self.steps,
            "in_shared_memory": self._tiling.get("in_shared_memory", False),
            "warps_before": job.warps,
            "warps_after": self.warps(job),
        }

    def with_layouts(self, job: Job) -> Module:
        """Return the module as it stands before the first RemoveLayoutConversions."""
        module = job.runner.run(self.module, list(self._early_passes(job)))
        if self._tiling.get("in_shared_memory"):
            module = _run(module, passes.KEEP_ROWS_IN_SHARED_MEMORY)[0]
        return module

    def _early_passes(self, job: Job) -> Iterator[Pass]:
        for step in job.pipeline[: job.calls[0]]:
            if step.name == "add_convert_to_ttgpuir":
                target, _, *rest = step.args
                yield step._replace(args=(target, self.warps(job), *rest))
            # That pass is slow on unrolled code, and ours offers each access the same layout.
            elif step.name != "add_coalesce" or self._tiling.get("needs_coalescing", True):
                yield step


def rewriter(job: Job, marked: Module, shared_limit: int) -> Callable[[Recipe], Rewritten]:
    """Return the function that follows a recipe."""
    # Recipes that start alike share their first steps.
    run = functools.cache(_run)

    @functools.cache
    def rewrite(recipe: Recipe) -> Rewritten:
        done, request = Rewritten(marked, (), {}, {}), Request(job, shared_limit, recipe)
        for step in STEPS:
            if step.name not in recipe:
                continue
            module, report = run(done.module, step.passes(request) if step.passes else step.name)
            names = step.changes(report) if step.changes else (step.name,) * bool(report[step.name])
            if not names:
                continue
            tests = dict(done.tests)
            if step.is_tested:
                module, split = run(module, f"{passes.TRY_TEST},{passes.SPLIT_TEST}")
                # The checker has not run it then. It may ask that both `n` and `n + 2` are multiples of 4.
                if not split[passes.TRY_TEST]:
                    continue
                tests[step.name] = Module(module.context, split[passes.SPLIT_TEST], is_ttir=True)
            if step.adds_facts and any(run(module, passes.FIND_UNPROVED_FACTS)[1].values()):
                continue
            done = Rewritten(module, done.steps + names, done.report | report, tests)
        return done

    return rewrite


def _run(module: Module, pipeline: str) -> tuple[Module, Report]:
    try:
        return module.run(pipeline)
    except TritonExtError as error:
        interruptions.reraise()
        raise RewriteError(str(error), (pipeline, module)) from None
