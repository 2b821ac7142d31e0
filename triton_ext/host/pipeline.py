"""Records the passes that Triton's own make_ttgir adds, so that no pipeline is copied.

Takes that function, a module, and what is to run the passes. Gives the module that this makes.
Changes nothing global, so threads are safe: a copy of the function gets stand-ins for libtriton's modules.
"""

import inspect
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from .. import host

REPLACED = "add_remove_layout_conversions"
_INERT = frozenset((
    "optimize_descriptor_encoding", "fuse_nested_loops", "hopper_warpspec", "assign_latencies",
    "schedule_loops", "coalesce_async_copy", "optimize_tmem_layouts", "tmem_load_reduce", "tma_lowering",
    "interleave_tmem", "reduce_data_duplication", "fence_insertion",
))  # fmt: skip
"""Those of the next set that fold nothing in passing, or run only on code that has just been folded."""
_FOR_DOTS_AND_BUFFERS = _INERT | frozenset((
    "accelerate_matmul", "optimize_dot_operands", "optimize_accumulator_init", "optimize_epilogue",
    "prefetch", "hoist_layout_conversions", "in_thread_transpose", "block_pingpong", "lower_mma",
    "hoist_tmem_alloc", "promote_lhs_to_tmem", "remove_tmem_tokens", "convert_to_tensor_ops",
    "warp_specialize", "optimize_partition_warps", "pipeline", "move_up_prologue_loads",
))  # fmt: skip
"""Passes that act only on dots, descriptors, buffers, or loops that ask for them."""


class Pass(NamedTuple):
    """A call that adds a pass to a manager."""

    path: tuple[str, ...]
    """The function's place under libtriton."""
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def is_replaced(self) -> bool:
        return self.name == REPLACED

    @property
    def is_idle_on_simple_kernels(self) -> bool:
        return self.name.removeprefix("add_") in _FOR_DOTS_AND_BUFFERS

    @property
    def is_inert_on_simple_kernels(self) -> bool:
        """Whether even stock's code is the same without it, to the letter. That is known only by test."""
        return self.name.removeprefix("add_") in _INERT and host.is_tried()

    @property
    def is_portable(self) -> bool:
        """Whether another process can make the same call."""
        values = (*self.args, *self.kwargs.values())
        return (
            host.is_binding(self.function)
            and "plugin" not in self.path
            and all(type(value) in (bool, int, float, str, type(None)) for value in values)
        )

    def add_to(self, manager: Any) -> Any:
        return self.function(manager, *self.args, **self.kwargs)


RunPasses = Callable[[Any, list[Pass], bool], Any]
"""Takes a module, passes, and whether they are to dump it. Returns the module after them."""


class _LateModule:
    """Stands in for the module. The passes run only once it is looked at, so that all of them are known."""

    def __init__(self, module: Any, runner: RunPasses) -> None:
        self.context = module.context
        self._module, self._runner = module, runner
        self._passes: list[Pass] = []
        self._dumps = False

    def _settle(self) -> Any:
        if self._passes:
            self._module = self._runner(self._module, self._passes, self._dumps)
            self._passes = []
        return self._module

    def __getattr__(self, name: str) -> Any:
        return getattr(self._settle(), name)


class _Recorder:
    """Stands in for a pass manager."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._passes: list[Pass] = []
        self._dumps = False

    def enable_debug(self) -> bool:
        self._dumps = bool(host.ir.pass_manager(self._context).enable_debug())
        return self._dumps

    def add(self, step: Pass) -> None:
        self._passes.append(step)

    def run(self, module: _LateModule, *args: Any) -> None:
        module._passes += self._passes
        module._dumps |= self._dumps


class _StandIn:
    """Stands in for a libtriton module, and everything under it."""

    def __init__(self, module: types.ModuleType, path: tuple[str, ...], manager: Any) -> None:
        self._module, self._path, self._manager = module, path, manager

    def __getattr__(self, name: str) -> Any:
        real, path = getattr(self._module, name), (*self._path, name)
        if real is host.ir.pass_manager:
            return self._manager
        if isinstance(real, types.ModuleType):
            return _StandIn(real, path, self._manager)
        if isinstance(real, type) or not callable(real):
            return real

        def call(*args: Any, **kwargs: Any) -> Any:
            if args and isinstance(args[0], self._manager):
                return args[0].add(Pass(path, real, args[1:], kwargs))
            return real(*(arg._settle() if isinstance(arg, _LateModule) else arg for arg in args), **kwargs)

        return call


def with_stand_ins(stock: Any, manager: type) -> Any:
    """Return a copy of a function or method whose pass managers are instances of `manager`."""
    function, root = inspect.unwrap(getattr(stock, "__func__", stock)), host.libtriton.__name__
    stand_ins = {
        name: _StandIn(value, tuple(value.__name__.removeprefix(root).split(".")[1:]), manager)
        for name, value in function.__globals__.items()
        if isinstance(value, types.ModuleType) and value.__name__.startswith(root)
    }
    copy = types.FunctionType(
        function.__code__, function.__globals__ | stand_ins, None, function.__defaults__, function.__closure__
    )
    return types.MethodType(copy, stock.__self__) if inspect.ismethod(stock) else copy


def make_ttgir(stock: Any, module: Any, runner: RunPasses, *args: Any) -> Any:
    """Call the function `stock` on `module` and `args`, and return the module that `runner` makes."""
    late = _LateModule(module, runner)
    with_stand_ins(stock, _Recorder)(late, *args)
    return late._settle()
