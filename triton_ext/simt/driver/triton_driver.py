"""What Triton asks of a driver, answered for a virtual GPU."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import triton

from ... import host
from ...core import virtual_files
from ...core.patching import Patcher
from .launches import Launcher, Session

_MAX_THREADS_PER_PROGRAM = 1024


def returning(value: object) -> Callable[..., Any]:
    return lambda *_, **__: value


@functools.cache
def torch_device() -> Any:
    """Equals any other name for the CPU, but this very object stands for the GPU."""
    import torch

    return torch.device("cpu")


class Event:
    """Launches end before they return, so the host's clock times them. It says nothing of a GPU's speed."""

    synchronize = wait = returning(None)
    query = returning(True)

    def __init__(self, *_: Any, **__: Any) -> None:
        self._time = 0.0

    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        return 1e3 * (end._time - self._time)


class Driver:
    """Also serves as its own `utils` and device interface."""

    Event = Event
    is_active = returning(True)
    get_current_stream = returning(0)
    set_current_device = synchronize = set_printf_fifo_size = returning(None)
    get_empty_cache_for_benchmark = clear_cache = returning(None)

    def __init__(self, session: Session) -> None:
        self.session, self.utils = session, self
        self.launcher_cls = functools.partial(Launcher, session)
        self.at_end = contextlib.ExitStack()

    def get_current_target(self) -> Any:
        return host.gpu_target(self.session.device.target)

    def get_current_device(self) -> int:
        return self.session.device.number

    def get_active_torch_device(self) -> Any:
        return torch_device()

    def get_device_interface(self) -> "Driver":
        return self

    def get_device_properties(self, device: Any = None) -> dict[str, Any]:
        gpu, target = self.session.device, self.get_current_target()
        properties = {
            "max_shared_mem": gpu.shared_bytes,
            "max_num_regs": 1 << 16,
            "multiprocessor_count": gpu.multiprocessors,
            "warpSize": target.warp_size,
            "max_threads_per_sm": gpu.threads_per_multiprocessor,
            # Programs divide by these.
            **dict.fromkeys(("sm_clock_rate", "mem_clock_rate", "mem_bus_width"), 1),
        }
        return properties | ({"arch": target.arch} if target.backend == "hip" else {})

    def load_binary(self, name: str, binary: bytes, shared: int, device: Any) -> tuple[Any, ...]:
        """No module is loaded, so none is unloaded later, when another driver may be active."""
        return None, name, 32, 0, _MAX_THREADS_PER_PROGRAM

    def get_benchmarker(self) -> Callable[..., Any]:
        return self.count_instructions

    def count_instructions(
        self, call: Callable[[], object], quantiles: Sequence[float] | None = None, **_: Any
    ) -> Any:
        """Stand in for a timing, repeatably: one run, at a nanosecond for each instruction of a warp."""
        before = self.session.instructions
        call()
        milliseconds = (self.session.instructions - before) / 1e6
        return [milliseconds] * len(quantiles) if quantiles else milliseconds


def _load_with_llir(stock: Callable[[Any], None], kernel: Any) -> None:
    """Triton hands a driver only the binary, and the executor runs the LLVM IR."""
    if not (isinstance(kernel._run, Launcher) and kernel.function):
        stock(kernel)
    if isinstance(kernel._run, Launcher):
        kernel._run.llir = kernel.asm.get("llir")


def _forget_tuning(tuner: Any, known: list[tuple[dict[Any, Any], set[Any]]]) -> None:
    vars(tuner).pop("do_bench", None)
    for winners, keys in known:
        for key in winners.keys() - keys:
            del winners[key]


def _start_tuning(stock: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """No other GPU may take a winner from here, which was not timed, nor this one's way of timing."""
    if isinstance(driver := triton.runtime.driver._active, Driver):
        vars(tuner).pop("do_bench", None)
        # The plugin keeps one for each of its states.
        caches = [
            part for name, part in vars(tuner).items() if name.startswith("cache") and type(part) is dict
        ]
        driver.at_end.callback(_forget_tuning, tuner, [(winners, set(winners)) for winners in caches])
    return stock(tuner, *args, **kwargs)


@contextlib.contextmanager
def activated(driver: Driver) -> Iterator[None]:
    tuners = triton.runtime.Autotuner
    with Patcher() as patches, driver.at_end:
        patches.set(triton.runtime.driver, "_active", driver)
        patches.set(virtual_files, "apply_here", True)
        patches.wrap(triton.compiler.CompiledKernel, "_init_handles", _load_with_llir)
        patches.wrap(tuners, "prune_configs", _start_tuning)
        patches.wrap(tuners, "check_disk_cache", lambda _, tuner, key, configs, tune: tune())
        yield
