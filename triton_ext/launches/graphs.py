"""Times work on a CUDA or ROCm device, as the replay of a captured graph between two events.

A pair of events has a floor of microseconds, and coarse ticks. A graph of many launches shares both out.
"""

import contextlib
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from typing import Any, cast

from .memory import Memory

_FILLER_BYTES = 256 << 20
"""As much as Triton's own benchmarks take to empty the cache."""


def _torch() -> Any:
    """A GPU's driver has imported it."""
    return sys.modules["torch"]


def current_device() -> Any:
    return _torch().device("cuda", _torch().cuda.current_device())


def free_bytes() -> int:
    """Include what torch's allocator keeps for reuse."""
    cuda = _torch().cuda
    return int(cuda.mem_get_info()[0] + cuda.memory_reserved() - cuda.memory_allocated())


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


@functools.cache
def _capture_stream(device: int) -> Any:
    return _torch().cuda.Stream(device)


def capture(work: Callable[[], object]) -> Callable[[], object]:
    """Return the graph's replay. It holds only addresses, so the caller keeps what they point to alive."""
    torch = _torch()
    graph, stream = torch.cuda.CUDAGraph(), _capture_stream(torch.cuda.current_device())
    # `torch.cuda.graph` would also empty the allocator's cache, which takes longer than the timing. Graphs
    # share the random generator's tensors, which only inference mode may write if a program made them in it.
    with _no_collection(), torch.inference_mode(), torch.cuda.stream(stream):
        # By default, a capture makes the allocations of the program's other threads fail.
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            work()
        finally:
            graph.capture_end()
    return cast(Callable[[], object], graph.replay)


class Stopwatch:
    def __init__(self) -> None:
        filler = Memory.allocate(_FILLER_BYTES, device=current_device())
        self._filler = filler.data.view(_torch().float32).zero_()

    def microseconds(self, *works: Callable[[], object], fills: int = 1) -> float:
        """Empty the cache `fills` times, do the works in order, and return the time of the last."""
        torch = _torch()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        with torch.inference_mode():
            # Reading leaves no dirty lines to write back. It also keeps the device busy while the host
            # submits the rest, whose time is thus not counted.
            for _ in range(fills):
                self._filler.sum()
            for work in works[:-1]:
                work()
            start.record()
            works[-1]()
            end.record()
        end.synchronize()
        return 1e3 * float(start.elapsed_time(end))
