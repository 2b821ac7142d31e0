"""Puts a problem of the kernel suite on a CUDA or ROCm device, and makes its launches for the clock."""

from collections.abc import Mapping, Sequence

import torch
import triton
from triton.runtime.errors import OutOfResources

import triton_ext
from benchmarks.gpu_bandwidth import peak_bytes_per_second
from benchmarks.gpu_workers import turn
from examples.kernels.device import Guarded, tensors_of, uncached
from examples.kernels.problem import Problem
from triton_ext.launches import code
from triton_ext.trials import clock, sides


def describe_device() -> tuple[str, float | None]:
    """Return the device's name, and its peak bytes per second if that is known."""
    properties = triton.runtime.driver.active.utils.get_device_properties(torch.cuda.current_device())
    return torch.cuda.get_device_name(), peak_bytes_per_second(properties)


class DeviceProblem:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        with turn():
            self._arguments = tensors_of(problem.map_arrays(lambda array: Guarded(array, "cuda")))
            torch.cuda.synchronize()

    def launch(self, configuration: Mapping[str, int], ours: bool) -> clock.Launch | None:
        """Return None if the device cannot hold this configuration."""
        arguments = {**self._arguments, **configuration}
        function, grid = uncached(self._problem.kernel), self._problem.grid(arguments)
        with triton_ext.enabled(ours):
            kernel = function.warmup(grid=grid, **arguments)
        # Building a launcher may run a C compiler, on which no turn should be spent.
        triton.runtime.driver.active.launcher_cls(kernel.src, kernel.metadata)
        try:
            with turn():
                sides.raw_launcher(kernel)
        except OutOfResources:
            return None
        x, y, z = (*grid, 1, 1)[:3]
        return clock.Launch(kernel, (x, y, z), [arguments[name] for name in function.arg_names])

    def seconds(self, launches: Sequence[clock.Launch], rounds: int) -> list[list[float]]:
        with turn():
            timed = clock.time_launches(launches, rounds, warm=True)
        return [[microseconds / 1e6 for microseconds in each.warm] for each in timed]

    def code(self, launch: clock.Launch) -> str:
        return code.traits(launch.kernel).code
