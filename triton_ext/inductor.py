"""What torch finds by name: the backend, through our entry point, and `adopt`, through saved kernels.

Files that users keep name this module and its functions, so none of them may move.
"""

import sys
from typing import Any

from .core import settings, switch
from .hooks import control, precompile, stamps, table
from .hooks.inductor import recompile_when_changed


class _AutotuningStamp(str):
    """A kernel that is unpickled, from a worker or a cache, needs the hooks of autotuning too."""

    def __reduce__(self) -> tuple[Any, ...]:
        return adopt, (str(self),)


def adopt(stamp: str) -> str:
    """Install the hooks that a kernel needs. The source of each stamped kernel calls this."""
    choice = stamps.read(stamp)
    control.attach()
    if not choice.autotune:
        return stamp
    table.install(table.inductor_when_autotuning)
    return _AutotuningStamp(stamp)


def settings_key() -> str:
    return switch.key_of(settings.current())


class _Backend:
    """`torch.compile(backend="triton_ext")`: inductor with the plugin on, for that model alone."""

    __name__ = precompile.BACKEND

    def __call__(self, graph: Any, inputs: Any, mode: str | None = None, options: Any = None) -> Any:
        import torch

        control.attach()
        recompile_when_changed(__name__, "settings_key")
        with switch.pinned(settings.current()):
            return torch._TorchCompileInductorWrapper(mode, options, None)(graph, inputs)

    def reset(self) -> None:
        """Called by torch.compiler.reset, as inductor's own is."""
        if trees := sys.modules.get("torch._inductor.cudagraph_trees"):
            trees.reset_cudagraph_trees()


backend = _Backend()


def register_backend(registry: Any) -> None:
    """Give dynamo the backend's name where no entry point does, as in a checkout that is not installed."""
    if backend.__name__ not in registry._BACKENDS:
        registry.register_backend(backend, backend.__name__)
