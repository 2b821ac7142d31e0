"""Has Triton take the target for its GPU, and sends the launches of `triton.jit` kernels to the capture."""

from collections.abc import Callable, Sequence
from typing import Any

import triton

from .. import host
from ..core import gpu_files
from ..core.patching import Patcher
from ..simt.driver import devices, triton_driver
from ..simt.driver.launches import Session
from ..trials.sides import Grid
from .kernels import Kernel, Launchable
from .launches import Capture, Configuration
from .run import Run
from .values import PLACEHOLDER


def _device(target: str) -> devices.Device:
    """A target with no virtual GPU is described by the cost model's file."""
    if target in devices.DEVICES:
        return devices.DEVICES[target]
    gpu, lanes = gpu_files.describe(target), host.gpu_target(target).warp_size
    sizes, vendor = gpu["capacities"], "NVIDIA" if target.startswith("cuda") else "AMD"
    multiprocessors, threads = gpu["speeds"]["multiprocessors"], sizes["resident_warps"] * lanes
    return devices.Device(
        target, f"{vendor} {gpu['name']}", multiprocessors, sizes["shared_bytes_per_block"], threads
    )


def _untimed(call: Callable[[], object], *_: Any, quantiles: Sequence[float] | None = None, **__: Any) -> Any:
    """A benchmark's function counts once, however often it would have been timed."""
    call()
    return [float(PLACEHOLDER)] * len(quantiles) if quantiles else float(PLACEHOLDER)


class Driver(triton_driver.Driver):
    def __init__(self, target: str) -> None:
        super().__init__(Session(_device(target), "raise", 0))

    def get_current_device(self) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_benchmarker(self) -> Callable[..., Any]:
        return _untimed


class _Launches:
    def __init__(self, run: Run, capture: Capture) -> None:
        self._run, self._capture = run, capture
        self._is_tuning = False
        self._trials: dict[Any, list[Configuration]] = {}

    def compile(self, stock: Any, source: Any, target: Any = None, options: Any = None, **_: Any) -> Any:
        if not isinstance(source, triton.compiler.ASTSource):
            self._run.stop("because a kernel in an IR file cannot be estimated")
        target = target or triton.runtime.driver.active.get_current_target()
        parsed = triton.compiler.make_backend(target).parse_options(dict(options or {}))
        return Launchable(self._launch, stock, source, target, dict(vars(parsed)))

    def _launch(self, kernel: Kernel, grid: Grid, values: Sequence[Any]) -> None:
        launch, function = Configuration(kernel, grid, values), kernel.src.fn
        if self._is_tuning:
            self._trials.setdefault(function, []).append(launch)
            self._run.count_call()
            return
        rivals = [each for each in self._trials.pop(function, ()) if min(each.grid) > 0] or [launch]
        self._capture.launch(kernel.name, kernel, launch, lambda: rivals)

    def try_configuration(self, stock: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
        vars(tuner)["do_bench"], self._is_tuning = _untimed, True
        try:
            return stock(tuner, *args, **kwargs)
        finally:
            self._is_tuning = False


def _tune_again(stock: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """Each launch then shows all its configurations, with the grid of each."""
    if type(tuner.cache) is dict:
        tuner.cache.clear()
    return stock(tuner, *args, **kwargs)


def install(patches: Patcher, driver: Driver, run: Run, capture: Capture) -> None:
    launches, tuners = _Launches(run, capture), triton.runtime.Autotuner
    patches.set(triton.runtime.driver, "_active", driver)
    patches.set(triton, "compile", patches.wrap(triton.compiler, "compile", launches.compile))
    patches.wrap(tuners, "_bench", launches.try_configuration)
    patches.wrap(tuners, "run", _tune_again)
    patches.wrap(tuners, "check_disk_cache", lambda _, tuner, key, configs, tune: tune())
    for name in ("do_bench", "do_bench_cudagraph"):
        patches.wrap(triton.testing, name, lambda _, fn, *args, **kwargs: _untimed(fn, *args, **kwargs))
