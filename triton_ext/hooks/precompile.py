"""Carries the plugin's state into what dynamo saves: its precompile cache, and `aot_compile`'s files.

Dynamo's guard on the state is not enough there. Code saved without the plugin has none, and a saved guard is
built again from the state of the process that loads it. While the plugin is off, all keys are stock's.
"""

import re
import sys
from contextvars import ContextVar
from types import CodeType
from typing import Any

from ..core import settings, switch
from ..core.patching import assigned

BACKEND = "triton_ext"
_served_by_stock: list[CodeType] = []
"""The code objects that run what was loaded under stock's key."""
_is_for_our_backend = ContextVar("triton_ext_is_for_our_backend", default=False)


def wrap_function(stock: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
    backend = context.callback
    while inner := getattr(backend, "_torchdynamo_orig_backend", None):
        backend = inner
    with assigned(_is_for_our_backend, getattr(backend, "compiler_name", None) == BACKEND):
        return stock(context, *args, **kwargs)


def key_function(stock: Any, *args: Any, **kwargs: Any) -> Any:
    choice = settings.current() if _is_for_our_backend.get() else switch.active()
    return stock(*args, **kwargs) + switch.key_of(choice)


def open_package(stock: Any, package: Any, *args: Any, **kwargs: Any) -> None:
    stock(package, *args, **kwargs)
    # This property is cached, so reading it now fixes the key.
    _ = package.source_id


def install_package(stock: Any, package: Any, *args: Any, **kwargs: Any) -> None:
    stock(package, *args, **kwargs)
    if not _state_key(package):
        find = sys.modules["torch._dynamo.package"]._lookup_code
        _served_by_stock.extend(
            find(entry) if entry.code_source else code for code, entry in package._codes.items()
        )


def _state_key(package: Any) -> str:
    found = re.search(switch.KEY_PATTERN, package.source_id)
    return found[0] if found else ""


def describe_system(stock: Any, system: Any, *args: Any, **kwargs: Any) -> None:
    """Torch refuses a file with another version than its own, even in a process without the plugin."""
    stock(system, *args, **kwargs)
    vars(system)["torch_version"] += switch.cache_key()


def save_only_under(key: str) -> None:
    """Keep the frame that dynamo is compiling, if any, out of a package that belongs to another state."""
    from torch._dynamo import symbolic_convert

    frame = getattr(symbolic_convert.tls, "current_tx", None)
    if frame and frame.output.package and _state_key(frame.output.package) != key:
        frame.output.bypass_package("triton_ext changed its state after torch.compile wrapped this function")


def forget_stocks_packages() -> None:
    """A process without the plugin saves no guard, so dynamo would go on running what it saved."""
    while _served_by_stock:
        sys.modules["torch._C._dynamo.eval_frame"]._reset_precompile_entries(_served_by_stock.pop())
