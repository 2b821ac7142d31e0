"""Calls a watcher before each launch that a program makes, of its own kernels or of inductor's."""

import os
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any

import triton

from ..core.imports import when_imported
from ..hooks import control, table
from ..launches.copies import is_capturing
from ..launches.memory import unobserved
from .sides import Grid, raw_launcher

Watcher = Callable[[Any, Grid, Sequence[Any]], Any]
"""Takes a compiled kernel, a grid and the arguments. Returns that kernel or its counterpart, to launch."""

_INDUCTOR = {
    # These bypass Triton's launcher, and a cached graph may hold such launchers.
    "use_static_cuda_launcher": False,
    "use_static_triton_launcher": False,
    "triton.cudagraphs": False,
    "fx_graph_cache": False,
    "fx_graph_remote_cache": False,
    # A kernel from a worker has lost the source that its counterpart is compiled from.
    "compile_threads": 1,
    # Results that were tuned under a watcher must not be kept, and every config must be tried.
    **dict.fromkeys(
        ("autotune_local_cache", "autotune_remote_cache", "bundled_autotune_remote_cache"), False
    ),
}
_one_launch_at_a_time = threading.RLock()


def _force_in_inductor(config: Any) -> None:
    """Force these entries in every thread, whatever the program sets. Some may not exist."""
    for name in _INDUCTOR.keys() & config._config.keys():
        config._config[name].env_value_force = _INDUCTOR[name]


def source_of(kernel: Any) -> tuple[str, str]:
    """Return what the configs and specializations of one kernel have in common."""
    function = getattr(kernel.src, "fn", None)
    return kernel.name, function.src if function else kernel.src.src


class _Launcher:
    def __init__(self, kernel: Any, watcher: Watcher) -> None:
        self._kernel, self._watcher, self._stock = kernel, watcher, raw_launcher(kernel)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)

    def __call__(self, x: int, y: int, z: int, stream: Any, function: Any, packed: Any, *rest: Any) -> Any:
        kernel, values = self._kernel, rest[3:]
        if min(x, y, z) > 0 and not is_capturing():
            with _one_launch_at_a_time, unobserved():
                kernel = self._watcher(kernel, (int(x), int(y), int(z)), values)
        return raw_launcher(kernel)(x, y, z, stream, kernel.function, kernel.packed_metadata, *rest)


def watch(watcher: Watcher, only: re.Pattern[str]) -> None:
    """Turn the plugin on, and watch the kernels whose names match for the rest of the process."""

    def launcher(kernel: Any) -> Any:
        return _Launcher(kernel, watcher) if only.search(kernel.name) else raw_launcher(kernel)

    # Autotuning could pick stock's code, which would then be compared with itself.
    os.environ.pop("TRITON_EXT_AUTOTUNE", None)
    control.enable()
    when_imported("torch._inductor.config", _force_in_inductor)
    triton.knobs.compilation.store_binary_only = False
    table.install(table.when_watching, launcher)
