"""How one kernel is to be compiled."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.library import Module, Report
from ..core.settings import Settings
from ..host.allocation import Allocator
from ..host.pipeline import Pass
from . import passes
from .estimate import Estimate
from .runner import Runner

_INDUCTORS_NAME = re.compile(r"triton_(red_|$)")
"""Without `unique_kernel_names`, all of its kernels have the short one."""


@dataclass(frozen=True)
class Job:
    name: str
    settings: Settings
    warps: int
    lanes: int
    needs_its_warps: bool
    """Whether a launch option would not hold with another number of warps."""
    fuses: bool
    """Whether a product may fuse with a sum."""
    stages: int
    pipeline: Sequence[Pass]
    """All of Triton's passes from TTIR to TTGIR."""
    runner: Runner
    allocator: Allocator
    use_gpu: str
    """The start of each pipeline that predicts time."""

    @property
    def calls(self) -> list[int]:
        """The indices of RemoveLayoutConversions in the pipeline."""
        return [index for index, step in enumerate(self.pipeline) if step.is_replaced]

    @property
    def is_disjoint(self) -> bool:
        return bool(self.settings.disjoint and re.search(self.settings.disjoint, self.name))

    @property
    def is_generated(self) -> bool:
        """Whether it is one of inductor's reductions, whose number of warps no user has chosen."""
        if self.settings.generated is not None:
            return self.settings.generated
        # Outside torch, only its name and its declaration tell.
        return self.is_disjoint and bool(_INDUCTORS_NAME.match(self.name))

    def estimate(self, code: Module, report: Report) -> Estimate:
        prediction = passes.Prediction.from_json(report[passes.ESTIMATE_COST])
        return Estimate(prediction, lambda: self.allocator.totals(code.text).shared_bytes)
