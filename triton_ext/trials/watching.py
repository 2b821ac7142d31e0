"""Calls a watcher before each launch that a program makes, of its own kernels or of inductor's."""

import operator
import os
import re
import threading
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

import triton

from ..hooks import control, table
from ..launches.copies import is_capturing
from ..launches.memory import unobserved
from .sides import Grid, raw_launcher

Watcher = Callable[[Any, Grid, Sequence[Any]], Any]
"""Takes a compiled kernel, a grid and the arguments. Returns that kernel or its counterpart, to launch."""

_one_launch_at_a_time: Any = threading.RLock()
# A forked child lacks the thread that may hold it.
os.register_at_fork(after_in_child=_one_launch_at_a_time._at_fork_reinit)


def source_of(kernel: Any) -> tuple[str, str]:
    """Return what the configs and specializations of one kernel have in common."""
    function = getattr(kernel.src, "fn", None)
    return kernel.name, function.src if function else kernel.src.src


class _Launcher:
    def __init__(self, kernel: Any, watcher: Watcher, on_capture: Watcher | None) -> None:
        self._kernel, self._stock = kernel, raw_launcher(kernel)
        self._watcher, self._on_capture = watcher, on_capture

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stock, name)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A program that pickles a launcher stores nothing of the watcher."""
        return operator.getitem, ((self._stock,), 0)

    def __call__(self, x: int, y: int, z: int, stream: Any, function: Any, packed: Any, *rest: Any) -> Any:
        kernel, values = self._kernel, rest[3:]
        if min(x, y, z) > 0 and (watcher := self._on_capture if is_capturing() else self._watcher):
            with _one_launch_at_a_time, unobserved():
                kernel = watcher(kernel, (int(x), int(y), int(z)), values)
        return raw_launcher(kernel)(x, y, z, stream, kernel.function, kernel.packed_metadata, *rest)


def intercept(watcher: Watcher, only: re.Pattern[str], on_capture: Watcher | None = None) -> None:
    """Watch the kernels whose names match, for the rest of the process.

    A launch that a CUDA graph captures goes to `on_capture` instead, which must not wait for the device.
    """

    def launcher(kernel: Any) -> Any:
        return _Launcher(kernel, watcher, on_capture) if only.search(kernel.name) else raw_launcher(kernel)

    # Autotuning could pick stock's code, which would then be compared with itself.
    os.environ.pop("TRITON_EXT_AUTOTUNE", None)
    control.attach()
    control.expose_inductor()
    triton.knobs.compilation.store_binary_only = False
    table.install(table.triton_when_watching, launcher)


def watch(watcher: Watcher, only: re.Pattern[str]) -> None:
    """Also turn the plugin on."""
    intercept(watcher, only)
    control.enable()
