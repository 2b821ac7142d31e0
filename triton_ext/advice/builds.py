"""Compiles a kernel or a variant of it to machine code, and predicts the gain of one over another."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..compiler import passes, stage
from ..compiler.estimate import Estimate
from ..compiler.outcomes import Candidate
from ..core import interruptions
from ..core.errors import TritonExtError
from ..core.library import Report
from ..host.assembly import Registers, registers_of
from ..measure.predictions import Forecast
from ..report import limits
from .finding import Gain


@dataclass(frozen=True)
class Build:
    candidate: Candidate
    metadata: Any
    registers: Registers
    use_gpu: str

    def inspect(self, name: str) -> Any:
        """Return what a pass reports of the finished code."""
        return self.candidate.tagged.run(self.use_gpu + name)[1][name]

    @functools.cached_property
    def accesses(self) -> list[Report]:
        return list(self.inspect("list-accesses"))

    @property
    def threads(self) -> int:
        return int(self.metadata.num_warps * self.metadata.target.warp_size)

    def estimate_with(self, registers: Registers) -> Estimate:
        return Forecast(self.candidate.estimate_with(registers).prediction, self.metadata.shared).estimate

    @functools.cached_property
    def estimate(self) -> Estimate:
        return self.estimate_with(self.registers)

    @property
    def excess(self) -> limits.Excess | None:
        shared = self.metadata.shared, self.estimate.prediction.shared_limit
        return limits.excess(shared, getattr(self.metadata, "tmem_size", None) or 0, self.threads)

    @functools.cached_property
    def for_any_sizes(self) -> "Build":
        """The version that runs where sizes fail the plugin's test. Without such a test, it is this one."""
        version = self.candidate
        while version.otherwise and any(step["name"] == passes.AlignSizes.NAME for step in version.steps):
            version = version.otherwise
        return self if version is self.candidate else replace(self, candidate=version)


@dataclass(frozen=True)
class Subject:
    """The kernel that is advised on."""

    ttir: str
    """In generic form, with a source position on each op."""
    names: Sequence[str]
    """Those of its arguments."""
    values: Sequence[Any]
    """Those that a saved launch passed, or none."""
    grid: int
    """The blocks of that launch, or zero."""
    warps: int
    """As many as it asks for."""
    compile: Callable[[str, dict[str, int]], Any]
    """Takes TTIR and the options that differ from the kernel's own."""

    def name_of(self, argument: int) -> str:
        return f"`{self.names[argument]}`" if argument < len(self.names) else f"`arg{argument}`"

    def value_of(self, argument: int) -> int | None:
        value = self.values[argument] if len(self.values) == len(self.names) > argument else None
        return value if type(value) is int else None

    def build(self, ttir: str = "", **options: int) -> Build:
        with stage.decisions() as made:
            compiled = self.compile(ttir or self.ttir, options)
        if not made:
            raise TritonExtError("the plugin is told to leave this kernel to stock")
        baseline, selection = made[0]
        return Build(selection.candidate, compiled.metadata, registers_of(compiled.asm), baseline.job.use_gpu)

    def variant(self, ttir: str = "", **options: int) -> Build | None:
        """Return None for one that does not compile, or could not launch."""
        try:
            build = self.build(ttir, **options)
        except Exception:
            # Each of Triton's stages has its own class of error.
            interruptions.reraise()
            return None
        return None if build.excess else build

    def gain(self, before: Estimate, after: Estimate) -> Gain:
        if self.grid:
            old, new = (each.cycles_on(self.grid, each.full_gpu) for each in (before, after))
            return {"grid": round(old / new, 3)}
        return {
            "full_gpu": round(before.full_gpu.cycles / after.full_gpu.cycles, 3),
            "one_wave": round(before.prediction.one_wave.cycles / after.prediction.one_wave.cycles, 3),
        }
