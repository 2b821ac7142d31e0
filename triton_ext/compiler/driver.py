"""Runs the policy on one kernel, in the place of the pass manager of Triton's `make_ttgir`."""

from typing import Any

from .. import host
from ..core import gpu_files, library
from ..core.errors import TritonExtError
from ..core.settings import Settings
from ..host import helper, pipeline
from ..host.allocation import Allocator
from . import baseline, policy
from .attempt import attempts
from .job import Job
from .outcomes import Rejected
from .runner import Runner
from .selection import Selection

_TIED_TO_WARPS = ("launch_cooperative_grid", "maxnreg")
"""Larger blocks might not all be resident at once, or not have that many registers for each thread."""


class Driver:
    """`make_ttgir` takes only a module back, so this keeps the baseline and the outcome for the stage."""

    def __init__(self, name: str, settings: Settings, options: Any, allocator: Allocator) -> None:
        self._name, self._settings, self._options, self._allocator = name, settings, options, allocator
        self.baseline: baseline.Baseline | None = None
        self.outcome: Selection | Rejected | None = None

    def run(self, module: Any, passes: list[pipeline.Pass], dumps: bool) -> Any:
        """Return what the passes make of a module, which stays as it is."""
        text = host.generic_form(module)
        with helper.Lease() as lease:
            runner = Runner(lease, module.context, dumps)
            if any(step.is_replaced for step in passes):
                code = self._compile(text, passes, runner)
            else:
                code = runner.run(library.Module(library.Context(host.RELEASE), text), passes)
        return host.parse(code.text, module.context)

    def _compile(self, ttir: str, passes: list[pipeline.Pass], runner: Runner) -> library.Module:
        job = Job(
            name=self._name,
            settings=self._settings,
            warps=self._options.num_warps,
            lanes=self._options.warp_size,
            needs_its_warps=any(vars(self._options).get(name) for name in _TIED_TO_WARPS),
            fuses=self._options.enable_fp_fusion,
            stages=self._options.num_stages,
            pipeline=passes,
            runner=runner,
            allocator=self._allocator,
            use_gpu=gpu_files.passes_for(self._settings.gpu, self._allocator.target),
        )
        self.baseline = baseline.build(job, ttir)
        self.outcome = policy.select(self.baseline, attempts(self.baseline))
        # `make_ttgir` goes on to read the module, and would crash on TTIR.
        if isinstance(self.outcome, Rejected):
            raise TritonExtError(self.outcome.reason)
        return self.outcome.candidate.code
