"""Carries the plugin's state into what dynamo saves: its precompile cache, and `aot_compile`'s files.

Dynamo's guard on the state is not enough there. Code saved without the plugin has none, and a saved guard is
built again from the state of the process that loads it. While the plugin is off, all keys are stock's.
"""

import functools
import re
import sys
from types import CodeType
from typing import Any

from ..core import settings, switch
from . import wrapping

BACKEND = "triton_ext"
_PACKAGE = "_dynamo.package"
_served_by_stock: list[CodeType] = []
"""The code objects that run what was loaded under stock's key."""


def _is_for_our_backend() -> bool:
    """Whether `torch.compile` is wrapping a function for our backend, which it does not tell the cache."""
    wrap = sys.modules["torch._dynamo.eval_frame"]._TorchDynamoContext.__call__.__code__
    frame: Any = sys._getframe()
    while frame and frame.f_code is not wrap:
        frame = frame.f_back
    backend = frame and frame.f_locals["self"].callback
    while inner := getattr(backend, "_torchdynamo_orig_backend", None):
        backend = inner
    return getattr(backend, "compiler_name", None) == BACKEND


def _key_function(stock: Any, *args: Any, **kwargs: Any) -> Any:
    choice = settings.current() if _is_for_our_backend() else switch.active()
    return stock(*args, **kwargs) + switch.key_of(choice)


def _open_package(stock: Any, package: Any, *args: Any, **kwargs: Any) -> None:
    stock(package, *args, **kwargs)
    # The first look fixes the key, so the package is saved under the one that it was looked up by.
    _ = package.source_id


def _install_package(stock: Any, package: Any, *args: Any, **kwargs: Any) -> None:
    stock(package, *args, **kwargs)
    if not _state_key(package):
        find = sys.modules[f"torch.{_PACKAGE}"]._lookup_code
        _served_by_stock.extend(
            find(entry) if entry.code_source else code for code, entry in package._codes.items()
        )


def _state_key(package: Any) -> str:
    found = re.search(switch.KEY_PATTERN, package.source_id)
    return found[0] if found else ""


def _describe_system(stock: Any, system: Any, *args: Any, **kwargs: Any) -> None:
    """Torch refuses a file with another version than its own, even in a process without the plugin."""
    stock(system, *args, **kwargs)
    vars(system)["torch_version"] += switch.cache_key()


WRAPPERS: wrapping.Wrappers = {
    (_PACKAGE, "CompilePackage.source_id_from_fn"): _key_function,
    (_PACKAGE, "CompilePackage.initialize"): _open_package,
    (_PACKAGE, "CompilePackage.install"): _install_package,
    (_PACKAGE, "SystemInfo.__init__"): _describe_system,
}


@functools.cache
def install() -> None:
    wrapping.install(WRAPPERS)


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
