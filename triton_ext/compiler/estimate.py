"""A prediction for finished code, with Triton's own allocation of shared memory where that matters."""

import functools
import math
from collections.abc import Callable
from typing import Any

from .passes import FullGpuTime, Prediction


class Estimate:
    def __init__(self, prediction: Prediction, allocate: Callable[[], int]) -> None:
        """`allocate` gives the bytes of shared memory. It is slow, so only a close call uses it."""
        self.prediction, self._shared_bytes = prediction, functools.cache(allocate)
        self.at_best, self.at_worst = self._full_gpu_with(0), self._full_gpu_with(prediction.shared_bound)
        """The times on a full GPU with the least and the most shared memory that the code may need."""

    def _full_gpu_with(self, shared_bytes: int) -> FullGpuTime:
        times = self.prediction.full_gpu
        return next((time for time in times[:0:-1] if shared_bytes <= time.shared_limit), times[0])

    @property
    def full_gpu(self) -> FullGpuTime:
        return self.at_best if self.at_best == self.at_worst else self._full_gpu_with(self._shared_bytes())

    def with_blocks(self, most: float) -> FullGpuTime:
        """Return the time on a full GPU that has no more resident blocks than this."""
        times = self.prediction.full_gpu
        return next((time for time in times[:0:-1] if time.blocks <= most), times[0])

    def up_to(self, blocks: float, other: "Estimate") -> "Estimate":
        """Return that of code which runs as `other` does once it has more resident blocks than this."""
        times = tuple(
            time._replace(cycles=theirs.cycles, bound=theirs.bound) if time.blocks > blocks else time
            for time in self.prediction.full_gpu
            for theirs in [other.with_blocks(math.ceil(time.blocks))]
        )
        return Estimate(self.prediction._replace(full_gpu=times), self._shared_bytes)

    def cycles_on(self, grid: int, full_gpu: FullGpuTime) -> float:
        """Return a block's time in a grid of this many, with no more resident than `full_gpu` has."""
        each = math.ceil(grid / self.prediction.multiprocessors)
        if each <= 1:
            return self.prediction.one_wave.cycles
        times = (time for time in self.prediction.full_gpu if each <= time.blocks <= full_gpu.blocks)
        return next(times, full_gpu).cycles

    @property
    def fits(self) -> bool:
        limit = self.prediction.shared_limit
        return self.prediction.shared_bound <= limit or self._shared_bytes() <= limit

    def summary(self) -> dict[str, Any]:
        """Return the prediction as a kernel's report has it."""
        return {
            "gpu": self.prediction.gpu,
            "registers": self.prediction.registers,
            "one_wave": self.prediction.one_wave._asdict(),
            "resident_blocks": self.full_gpu.blocks,
            "full_gpu": {"cycles": self.full_gpu.cycles, "bound": self.full_gpu.bound},
        }
