"""What the cost model predicts for a compiled kernel, given its real registers, spills and shared memory."""

from typing import Any, NamedTuple

from .. import host
from ..compiler import guard, passes
from ..compiler.estimate import Estimate
from ..compiler.stage import Decision
from ..core import gpu_files, library
from ..host.assembly import Registers
from ..report import limits


class Forecast(NamedTuple):
    """Unlike an `Estimate`, this can go to another process."""

    prediction: passes.Prediction
    shared_bytes: int
    grid: int = 0
    is_choice: bool = False
    """Whether the plugin took this code of its own, where it could have taken stock's."""
    threads: int = 0
    tensor_columns: int = 0

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.prediction._replace(shared_bound=self.shared_bytes), lambda: self.shared_bytes)

    @property
    def obstacle(self) -> str:
        """Why Triton would refuse to launch it, if it would."""
        shared = self.shared_bytes, self.prediction.shared_limit
        return str(limits.excess(shared, self.tensor_columns, self.threads) or "")

    def counts(self, warps: int) -> dict[str, int]:
        """Times are the cycles that one block takes of a multiprocessor. What cannot launch has none."""
        if self.obstacle:
            return {"resident_blocks": 0, "resident_warps": 0}
        full_gpu = self.estimate.full_gpu
        return {
            "resident_blocks": int(full_gpu.blocks),
            "resident_warps": int(full_gpu.blocks) * warps,
            "one_wave_cycles": round(self.prediction.one_wave.cycles),
            "full_gpu_cycles": round(full_gpu.cycles),
        }

    def limits_crossed(self, stock: "Forecast") -> list[str]:
        """Return why this code is clearly worse than stock's by the guard's rule, or nothing if it is not."""
        if not self.is_choice or stock.obstacle:
            return []
        if self.obstacle:
            return ["only stock's code can launch"]
        ours, theirs = self.estimate, stock.estimate
        if not guard.loses(ours, theirs, self.grid):
            return []
        small = f"on a grid of {self.grid:,} blocks" if self.grid else "for one wave"
        times = {
            small: [each.cycles_on(self.grid, each.full_gpu) for each in (theirs, ours)],
            "on a full GPU": [each.full_gpu.cycles for each in (theirs, ours)],
        }
        grid, (before, after) = max(times.items(), key=lambda item: item[1][1] / item[1][0])
        figures = f"{before:,.0f} -> {after:,.0f} cycles"
        if ours.full_gpu.blocks < theirs.full_gpu.blocks and grid != "for one wave":
            figures += f", {theirs.full_gpu.blocks:.0f} -> {ours.full_gpu.blocks:.0f} resident blocks"
        time = f"{abs(after / before - 1):.1%} {'slower' if after > before else 'faster'} {grid} ({figures})"
        new, old, risks = self.prediction, stock.prediction, []
        if guard.spills_more(new, old):
            risks.append(f"spills more ({old.spills} -> {new.spills} registers)")
        if guard.pipelines_less(new, old):
            risks.append(f"pipelines less ({old.pipelined_bytes:,.0f} -> {new.pipelined_bytes:,.0f} bytes)")
        crossed = [f"it {risk}, so it must be {guard.CLEAR_GAIN:.0%} faster, and is {time}" for risk in risks]
        if not risks or after / before >= 1 + guard.CLEAR_LOSS:
            crossed.insert(0, f"it is {time}, and the limit is {guard.CLEAR_LOSS:.0%}")
        return crossed


def forecast_of(
    kernel: Any, prediction: passes.Prediction, grid: int = 0, is_choice: bool = False
) -> Forecast:
    metadata = kernel.metadata
    block = metadata.num_warps * metadata.target.warp_size, getattr(metadata, "tmem_size", None) or 0
    return Forecast(prediction, metadata.shared, grid, is_choice, *block)


def predict(kernel: Any, target: str, registers: Registers, gpu_file: str, made: Decision | None) -> Forecast:
    """`gpu_file` is the setting. `made` is the plugin's decision on this kernel, if it made one."""
    if not made:
        ttgir = host.generic_form(host.parse(kernel.asm["ttgir"], host.new_context()))
        pipeline = gpu_files.passes_for(gpu_file, target) + str(passes.EstimateCost(*registers))
        found = library.run(ttgir, pipeline, host.RELEASE).report[passes.ESTIMATE_COST]
        return forecast_of(kernel, passes.Prediction.from_json(found))
    # The finished TTGIR no longer tells how often a restructured loop runs, but the candidate does.
    baseline, selection = made
    prediction, compared = selection.candidate.estimate_with(registers).prediction, selection.compared
    could_be_stocks = baseline.has_no_known_fault and baseline.reference and baseline.reference.estimate.fits
    is_choice = not selection.keeps_stock and bool(could_be_stocks or (compared and compared.is_won))
    return forecast_of(kernel, prediction, compared.grid if compared else 0, is_choice)
