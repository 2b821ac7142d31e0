"""Times launches on a CUDA or ROCm device, as replays of a captured graph between device events."""

import contextlib
import functools
import gc
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
import triton
from triton.runtime.errors import OutOfResources

import triton_ext
from benchmarks.gpu_bandwidth import peak_bytes_per_second
from benchmarks.gpu_workers import turn
from examples.kernels.device import Guarded, tensors_of, uncached
from examples.kernels.problem import Problem

# Enough launches that the cost of starting a replay is small beside the shortest kernel's total.
LAUNCHES_PER_GRAPH = 32
# As much as Triton's own benchmarks take to empty the cache.
_FLUSH_BYTES = 256 << 20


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


def code_of(kernel: Any) -> str:
    return instructions(kernel.asm["ptx" if "ptx" in kernel.asm else "amdgcn"])


def prepare(kernel: Any) -> Any:
    """Build a compiled kernel's launcher, which may run a C compiler, so that no turn is spent on it."""
    triton.runtime.driver.active.launcher_cls(kernel.src, kernel.metadata)
    return kernel


@functools.cache
def open_device() -> None:
    with turn():
        triton.runtime.driver.active.get_current_target()
        torch.cuda.synchronize()


@functools.cache
def _capture_stream() -> Any:
    return torch.cuda.Stream()


@functools.cache
def _cache_filler() -> Any:
    return torch.zeros(_FLUSH_BYTES // 4, device="cuda")


class GraphTimer:
    """Times launches of a kernel that is loaded already, since a capture allows no loading."""

    def __init__(self, launches: Sequence[Callable[[], object]], code: str = "", warm: bool = True) -> None:
        """Each timing starts from an empty cache or, if `warm`, from what the same launches left there."""
        self.code, self._warm = code, warm
        # The graph holds only addresses: keep what they point to alive.
        self._launches = launches
        self._graph = torch.cuda.CUDAGraph()
        # `torch.cuda.graph` would also empty the allocator's cache, which takes longer than the timing.
        with turn(), _no_collection(), torch.cuda.stream(_capture_stream()):
            self._graph.capture_begin()
            for launch in launches:
                launch()
            self._graph.capture_end()
        self.seconds()

    def seconds(self) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        with turn():
            # Reading leaves no dirty lines to write back. It also keeps the device busy while the host
            # submits the rest, whose time is thus not counted.
            _cache_filler().sum()
            if self._warm:
                self._graph.replay()
            start.record()
            self._graph.replay()
            end.record()
            end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / len(self._launches)


class DeviceProblem:
    """A problem's arrays on the device, shared by all its timers."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        open_device()
        with turn():
            self._arguments = tensors_of(problem.map_arrays(lambda array: Guarded(array, "cuda")))
            torch.cuda.synchronize()

    def timer(self, configuration: Mapping[str, int], ours: bool) -> GraphTimer | None:
        """Return None if the device cannot hold this configuration."""
        arguments = {**self._arguments, **configuration}
        kernel, grid = uncached(self._problem.kernel), self._problem.grid(arguments)
        launch = functools.partial(kernel[grid], **arguments)
        with triton_ext.enabled(ours):
            code = code_of(prepare(kernel.warmup(grid=grid, **arguments)))
            with turn():
                try:
                    launch()
                except OutOfResources:
                    return None
                return GraphTimer([launch] * LAUNCHES_PER_GRAPH, code)
