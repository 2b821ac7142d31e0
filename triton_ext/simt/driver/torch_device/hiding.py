"""Keeps dynamo out of this package's code.

Dynamo would compile a stand-in as if it were the program's. One `__torch_function__` serves every op, and
dynamo's guards do not tell all ops apart, so the code that it compiled for one would answer for the next.
"""

import functools
import os
import sys
import types
from typing import Any

import torch

from ....core.patching import Patcher, Patches
from .tensors import Redirect

_PACKAGE = sys.modules[__name__.partition(".")[0]].__path__[0] + os.sep


def _convert_frame(stock: Any, converter: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
    """Run our frames as they are, with all that they call, as a GPU's driver would run."""
    if not frame.f_code.co_filename.startswith(_PACKAGE):
        return stock(converter, frame, *args, **kwargs)
    kinds = torch._dynamo.types
    skip = kinds.FrameAction.SKIP
    return kinds.ConvertFrameReturn(frame_exec_strategy=kinds.FrameExecStrategy(skip, skip))


def _trace_rule(
    stock: Any,
    callee: Any,
    name: str | None = None,
    filename: str | None = None,
    is_direct_call: bool = True,
    reasons: set[str] | None = None,
) -> Any:
    """A call of ours gives a constant if it is marked so, and otherwise breaks the graph."""
    function = callee.__func__ if type(callee) is types.MethodType else callee
    if type(function) is types.FunctionType:
        is_ours = function.__code__.co_filename.startswith(_PACKAGE)
    else:
        is_ours = (filename or "").startswith(_PACKAGE)
    if not is_ours:
        return stock(callee, name, filename, is_direct_call, reasons)
    if reasons is not None:
        reasons.add("it is part of triton_ext's virtual GPU")
    # Dynamo gives a file's name only when it is about to trace that code.
    is_constant = filename is None and getattr(function, "_dynamo_marked_constant", False)
    variables = torch._dynamo.variables
    return variables.UserFunctionVariable if is_constant else variables.SkipFunctionVariable


def _has_modes(_: Any, state: Any) -> bool:
    return any(mode.python_type() is not Redirect for mode in state.mode_stack)


def _call_mode(stock: Any, state: Any, frame: Any, function: Any, kinds: Any, args: Any, kwargs: Any) -> Any:
    """Pass over our mode. It stays on dynamo's stack, which replaces the real one at a graph break."""
    if state.mode_stack[-1].python_type() is not Redirect:
        return stock(state, frame, function, kinds, args, kwargs)
    with state._pop_mode_for_inlining():
        return function.call_function(frame, list(args), kwargs)


_MODES = "torch._dynamo.variables.torch_function:SymbolicTorchFunctionState"
_WRAPPERS: Patches = {
    "torch._dynamo.convert_frame:CatchErrorsWrapper.__call__": _convert_frame,
    "torch._dynamo.trace_rules:lookup_inner": _trace_rule,
    f"{_MODES}.in_torch_function_mode": _has_modes,
    f"{_MODES}.call_torch_function_mode": _call_mode,
}


@functools.cache
def install() -> None:
    """This lasts for the process, since threads and modules keep stand-ins after a virtual GPU has ended."""
    Patcher().install(_WRAPPERS)
