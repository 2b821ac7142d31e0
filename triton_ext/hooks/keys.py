"""Puts the plugin's state in Triton's cache keys, and holds each compile to the state that its key names.

Triton makes a key first and the kernel later, perhaps in another thread, and the switch may move in between.
So the state is read once, for the key, and pinned for the rest. Work that began before these hooks existed
has stock's key, and is known by Triton's own functions on the stack with no pin around them.
"""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from triton.runtime import Autotuner, JITFunction
from triton.runtime._async_compile import AsyncCompileMode

from .. import host
from ..core import settings, switch
from ..core.settings import Settings
from ..host import transient
from . import autotune
from .option import KEY

_HASHED = "_triton_ext_hashed"
"""The attribute of a backend object that holds the state in its hash. Each compile has its own object."""


def _code_of(function: Any) -> set[CodeType]:
    """Return the code of a function, and of those that it defines."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return {part for part in (code, *getattr(code, "co_consts", ())) if isinstance(part, CodeType)}


_COMPILE = _code_of(host.triton.compiler.compiler.compile)
_JIT_COMPILE = _code_of(JITFunction._do_compile)
_AUTOTUNE = _code_of(Autotuner.run)


def _calls_of(code: set[CodeType]) -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code in code:
            yield frame
        frame = frame.f_back


def _state_within(code: set[CodeType]) -> Settings | None:
    """Return the state, which is stock if we are inside a call of `code` that no hook has pinned."""
    if switch.is_active() and not switch.is_pinned() and any(_calls_of(code)):
        return None
    return switch.active()


def _hash_suffix(backend: Any) -> str:
    choice = vars(backend)[_HASHED] = _state_within(_JIT_COMPILE)
    return switch.key_of(choice)


def state_of(backend: Any) -> Settings | None:
    """Return the state that the stages of this backend object must have."""
    hashed: Settings | None = vars(backend).get(_HASHED)
    if _HASHED in vars(backend):
        return hashed
    if any(local is backend for call in _calls_of(_COMPILE) for local in call.f_locals.values()):
        return None
    # A caller that runs the stages itself has no key to keep to.
    return switch.active()


def _add_stages(stock: Any, backend: Any, *args: Any, **kwargs: Any) -> Any:
    """The pin decides whether Triton finds our hook in the slot."""
    return switch.call_pinned(state_of(backend), stock, backend, *args, **kwargs)


def _launch_suffix(options: dict[str, Any]) -> str:
    choice = switch.active()
    return switch.key_of(settings.current() if choice is None and options.get(KEY) is True else choice)


def _compile_for_key(stock: Any, function: Any, key: str, *args: Any, **kwargs: Any) -> Any:
    choice = None
    if f"'{KEY}': True" in key and not re.search(switch.KEY_PATTERN, key):
        # This launch has just installed the hooks.
        key += switch.key_of(settings.current())
    if f"'{KEY}': False" not in key and (suffixes := re.findall(switch.KEY_PATTERN, key)):
        # `preload` brings keys from other runs. One that names other settings is filed under today's.
        choice = switch.settings_of(suffixes[-1])
        if choice is None:
            choice = switch.active() or settings.current()
            key = re.sub(switch.KEY_PATTERN, switch.key_of(choice), key)
    return switch.call_pinned(choice, stock, function, key, *args, **kwargs)


def _submit(stock: Any, mode: Any, key: str, compile_kernel: Any, *args: Any, **kwargs: Any) -> Any:
    """An executor's threads do not inherit the pin."""
    pinned = functools.partial(switch.call_pinned, _state_within(_JIT_COMPILE), compile_kernel)
    return stock(mode, key, pinned, *args, **kwargs)


def _autotune(stock: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (choice := switch.active()) and choice.autotune:
        return switch.call_pinned(choice, autotune.run, stock, *args, **kwargs)
    return switch.call_pinned(choice, stock, *args, **kwargs)


def _best_configs(autotuner: Any) -> Any:
    """The fastest config under one pipeline need not be the fastest under another."""
    return vars(autotuner).setdefault("cache" + switch.key_of(_state_within(_AUTOTUNE)), {})


def _set_best_configs(autotuner: Any, configs: Any) -> None:
    vars(autotuner)["cache" + switch.cache_key()] = configs


def _wrap(owner: type, name: str, wrapper: Callable[..., Any]) -> None:
    stock = getattr(owner, name)
    setattr(owner, name, functools.wraps(stock)(lambda *args, **kwargs: wrapper(stock, *args, **kwargs)))


def install() -> None:
    # Other threads may be compiling, so whatever obeys a key comes before whatever changes one.
    for compiler in host.backend_classes():
        _wrap(compiler, "add_stages", _add_stages)
    transient.track_cache_entries()
    _wrap(AsyncCompileMode, "submit", _submit)
    _wrap(JITFunction, "_do_compile", _compile_for_key)
    _wrap(Autotuner, "run", _autotune)
    _wrap(Autotuner, "prune_configs", autotune.prune_configs)
    _wrap(Autotuner, "_bench", autotune.bench)
    Autotuner.cache = property(_best_configs, _set_best_configs)
    host.extend_cache_keys(_launch_suffix, _hash_suffix)
