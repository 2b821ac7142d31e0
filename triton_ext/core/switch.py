"""Whether the plugin is on, and with what settings. Importing this loads neither Triton nor torch."""

import contextlib
import functools
import importlib
import os
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from . import settings
from .errors import TritonExtError
from .imports import when_imported
from .settings import Settings

KEY_PATTERN = r"-triton_ext-[0-9a-f]{32}"
"""Matches what `key_of` adds to a key."""


class _Block:
    """An `enabled` block. `on` becomes None when it ends, since a task may outlive the block it began in."""

    def __init__(self, on: bool) -> None:
        self.on: bool | None = on


_process = _Block(False)
"""What holds outside every block."""
_shared = [_process]
"""The open blocks, oldest first. The last one speaks for the threads that are in none."""
_own: ContextVar[tuple[_Block, ...]] = ContextVar("triton_ext_blocks", default=())
"""The blocks of this thread or task, innermost first."""
_pin: ContextVar[tuple[Settings | None] | None] = ContextVar("triton_ext_pin", default=None)
_states: dict[str, Settings] = {}
_lock = threading.RLock()


def active() -> Settings | None:
    """Return the settings for a kernel compiled here and now, or None if it gets the stock pipeline."""
    if pin := _pin.get():
        return pin[0]
    return settings.current() if is_enabled() else None


def is_active() -> bool:
    """Tell whether `active` returns settings, without reading them."""
    return pin[0] is not None if (pin := _pin.get()) else is_enabled()


def is_pinned() -> bool:
    return bool(_pin.get())


@contextlib.contextmanager
def pinned(choice: Settings | None) -> Iterator[None]:
    """Make `active` return `choice` in this thread, whatever the switch and the environment say."""
    token = _pin.set((choice,))
    try:
        yield
    finally:
        _pin.reset(token)


def call_pinned(choice: Settings | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function under `pinned`, at a cost that a launch can bear."""
    token = _pin.set((choice,))
    try:
        return function(*args, **kwargs)
    finally:
        _pin.reset(token)


@functools.cache
def key_of(choice: Settings | None) -> str:
    """Return what a cache key gains: the build and the settings, or nothing for the stock pipeline."""
    if choice is None:
        return ""
    import hashlib

    from . import library

    key = "-triton_ext-" + hashlib.sha256(f"{library.build_id()}{choice}".encode()).hexdigest()[:32]
    _states[key] = choice
    return key


def settings_of(key: str) -> Settings | None:
    """Undo `key_of`. Return None for a key that this process has not made."""
    return _states.get(key)


def cache_key() -> str:
    return key_of(active())


def attach() -> None:
    """Hook into Triton, and into torch whenever it loads. While the plugin is off the hooks do nothing."""
    from . import hook, host, inductor, library

    host.check_release()
    library.build_id()
    with _lock:
        hook.install()
        inductor.install()


def follow_environment() -> None:
    """Obey TRITON_EXT. A bad value fails only the import of Triton, which spares other programs."""
    value = os.environ.get("TRITON_EXT", "")
    try:
        _process.on = settings.flag("TRITON_EXT", value)
    except TritonExtError:
        when_imported("triton", lambda _: settings.flag("TRITON_EXT", value))
    if _process.on:
        from . import inductor

        # Before Triton loads, which may be halfway through one of inductor's modules.
        inductor.install()
        # In two steps, because Triton may also be loading halfway through `host`.
        when_imported(f"{__package__}.host", lambda _: attach())
        when_imported("triton", lambda _: importlib.import_module(f"{__package__}.host"))


def _prepare() -> None:
    from . import inductor

    settings.current()
    attach()
    inductor.forget_unguarded_graphs()


def _turn(on: bool) -> None:
    """Inside a block, this lasts as long as the block. Outside, it overrules the blocks for onlookers."""
    for block in _own.get():
        if block.on is not None:
            block.on = on
            return
    _process.on = on
    del _shared[1:]


def enable() -> None:
    """Compile kernels with `assign-layouts` in place of RemoveLayoutConversions from now on."""
    _prepare()
    _turn(True)


def disable() -> None:
    """Compile kernels with the stock pipeline from now on."""
    _turn(False)


def is_enabled() -> bool:
    """Tell whether the plugin is on: by this thread's innermost block, or else for the process."""
    for block in _own.get():
        if (on := block.on) is not None:
            return on
    # Another thread may end the last block between these two reads.
    while (on := _shared[-1].on) is None:
        pass
    return on


@contextlib.contextmanager
def enabled(on: bool = True) -> Iterator[None]:
    """Turn the plugin on, or off if `on` is false, until the block ends. Blocks may overlap in threads."""
    if on:
        _prepare()
    block = _Block(bool(on))
    _own.set((block, *(outer for outer in _own.get() if outer.on is not None)))
    _shared.append(block)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            _shared.remove(block)
        block.on = None
