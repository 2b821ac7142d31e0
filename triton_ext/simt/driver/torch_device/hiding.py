"""Keeps dynamo out of this package's code.

Dynamo would compile a stand-in as if it were the program's. One `__torch_function__` serves every op, and
dynamo's guards do not tell all ops apart, so the code that it compiled for one would answer for the next.
"""

import functools
import types
from typing import Any

import torch

from ....core.patching import Patcher, Patches
from ....hooks.untraced import PACKAGE, convert_frame
from .tensors import Redirect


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
        is_ours = function.__code__.co_filename.startswith(PACKAGE)
    else:
        is_ours = (filename or "").startswith(PACKAGE)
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
    "torch._dynamo.convert_frame:CatchErrorsWrapper.__call__": convert_frame,
    "torch._dynamo.trace_rules:lookup_inner": _trace_rule,
    f"{_MODES}.in_torch_function_mode": _has_modes,
    f"{_MODES}.call_torch_function_mode": _call_mode,
}


@functools.cache
def install() -> None:
    """This lasts for the process, since threads and modules keep stand-ins after a virtual GPU has ended."""
    Patcher().install(_WRAPPERS)
