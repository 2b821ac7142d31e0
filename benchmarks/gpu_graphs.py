"""Times launches on a CUDA or ROCm device, as replays of a captured graph between device events."""

import contextlib
import gc
import re
from collections.abc import Iterator, Mapping
from typing import Any

import torch
import triton
from triton.runtime.errors import OutOfResources

import triton_ext
from benchmarks.gpu_bandwidth import peak_bytes_per_second
from examples.kernels.device import Guarded, tensors_of, uncached
from examples.kernels.problem import Problem

# Enough launches that the cost of starting a replay is small beside the shortest kernel's total.
LAUNCHES_PER_GRAPH = 32


def describe_device() -> tuple[str, float | None]:
    """Return the device's name, and its peak bytes per second if that is known."""
    properties = triton.runtime.driver.active.utils.get_device_properties(torch.cuda.current_device())
    return torch.cuda.get_device_name(), peak_bytes_per_second(properties)


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Collecting an earlier kernel or graph unloads it from the device, which a capture does not allow."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def instructions(assembly: str) -> str:
    """Return the assembly without its labels, directives and comments, which carry the line numbers."""
    return "\n".join(re.findall(r"^\s+([@a-z].*)", assembly, re.M))


class GraphTimer:
    def __init__(self, kernel: Any, grid: tuple[int, ...], arguments: Mapping[str, Any]) -> None:
        # The first launch compiles and loads, which a capture does not allow.
        assembly = kernel[grid](**arguments).asm
        self.code = instructions(assembly["ptx" if "ptx" in assembly else "amdgcn"])
        self._graph = torch.cuda.CUDAGraph()
        with _no_collection(), torch.cuda.graph(self._graph):
            for _ in range(LAUNCHES_PER_GRAPH):
                kernel[grid](**arguments)
        # The graph holds only addresses: keep what they point to alive.
        self._captured = kernel, arguments
        self._graph.replay()

    def seconds(self) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        self._graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / LAUNCHES_PER_GRAPH


class DeviceProblem:
    """A problem's arrays on the device, shared by all its timers."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._arguments = tensors_of(problem.map_arrays(lambda array: Guarded(array, "cuda")))

    def timer(self, configuration: Mapping[str, int], ours: bool) -> GraphTimer | None:
        """Return None if the device cannot hold this configuration."""
        arguments = {**self._arguments, **configuration}
        with triton_ext.enabled(ours):
            try:
                return GraphTimer(uncached(self._problem.kernel), self._problem.grid(arguments), arguments)
            except OutOfResources:
                return None
