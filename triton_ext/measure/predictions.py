"""What the cost model predicts for a compiled kernel, given its real registers, spills and shared memory."""

from typing import Any, NamedTuple

from .. import host
from ..compiler import guard, passes
from ..compiler.estimate import Estimate
from ..compiler.stage import Decision
from ..core import gpu_files, library
from ..host.assembly import Registers


class Forecast(NamedTuple):
    """Unlike an `Estimate`, this can go to another process."""

    prediction: passes.Prediction
    shared_bytes: int
    grid: int = 0
    is_choice: bool = False
    """Whether the plugin took this code of its own, where it could have taken stock's."""

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.prediction._replace(shared_bound=self.shared_bytes), lambda: self.shared_bytes)

    def counts(self, warps: int) -> dict[str, int]:
        """Times are the cycles that one block takes of a multiprocessor."""
        full_gpu = self.estimate.full_gpu
        blocks = int(full_gpu.blocks) if self.estimate.fits else 0
        return {
            "resident_blocks": blocks,
            "resident_warps": blocks * warps,
            "one_wave_cycles": round(self.prediction.one_wave.cycles),
            "full_gpu_cycles": round(full_gpu.cycles),
        }

    def is_worse_than(self, stock: "Forecast") -> bool:
        return self.is_choice and guard.loses(self.estimate, stock.estimate, self.grid)


def predict(kernel: Any, target: str, registers: Registers, gpu_file: str, made: Decision | None) -> Forecast:
    """`gpu_file` is the setting. `made` is the plugin's decision on this kernel, if it made one."""
    shared_bytes = kernel.metadata.shared
    if not made:
        ttgir = host.generic_form(host.parse(kernel.asm["ttgir"], host.new_context()))
        pipeline = gpu_files.passes_for(gpu_file, target) + str(passes.EstimateCost(*registers))
        found = library.run(ttgir, pipeline, host.RELEASE).report[passes.ESTIMATE_COST]
        return Forecast(passes.Prediction.from_json(found), shared_bytes)
    # The finished TTGIR no longer tells how often a restructured loop runs, but the candidate does.
    baseline, selection = made
    prediction, compared = selection.candidate.estimate_with(registers).prediction, selection.compared
    could_be_stocks = baseline.has_no_known_fault and baseline.reference and baseline.reference.estimate.fits
    is_choice = not selection.keeps_stock and bool(could_be_stocks or (compared and compared.is_won))
    return Forecast(prediction, shared_bytes, compared.grid if compared else 0, is_choice)
