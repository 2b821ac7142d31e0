"""Whether the plugin is on, and with what settings. This module holds only the state, and patches nothing.

A *pin* fixes the state for one thread while it compiles, whatever the switch does meanwhile.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from . import settings
from .patching import assigned
from .settings import Settings

KEY_PATTERN = r"-triton_ext-[0-9a-f]{32}"
"""Matches what `key_of` adds to a key."""


class _Block:
    """An `enabled` block. `on` becomes None when it ends, since a task may outlive the block it began in."""

    def __init__(self, on: bool) -> None:
        self.on: bool | None = on


_process = _Block(False)
"""The state outside every block."""
_shared = [_process]
"""The open blocks, oldest first. The last one applies to the threads that are in none."""
_own: ContextVar[tuple[_Block, ...]] = ContextVar("triton_ext_blocks", default=())
"""The blocks of this thread or task, innermost first."""
_pin: ContextVar[tuple[Settings | None] | None] = ContextVar("triton_ext_pin", default=None)
_states: dict[str, Settings] = {}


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


def pinned(choice: Settings | None) -> Any:
    """Return a context manager or decorator under which `active` returns `choice` in this thread."""
    return assigned(_pin, (choice,))


def call_pinned(choice: Settings | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function under `pinned`. This form is cheap enough for a launch."""
    token = _pin.set((choice,))
    try:
        return function(*args, **kwargs)
    finally:
        _pin.reset(token)


@functools.cache
def key_of(choice: Settings | None) -> str:
    """Return the suffix for cache keys: a digest of the build and the settings, or nothing for stock."""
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


def turn(on: bool) -> None:
    """Set the switch until this thread's block ends, or else for every thread that is in no block."""
    for block in _own.get():
        if block.on is not None:
            block.on = on
            return
    _process.on = on
    del _shared[1:]


def disable() -> None:
    """Compile kernels with the stock pipeline from now on."""
    turn(False)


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
def turned(on: bool) -> Iterator[None]:
    """Hold the switch at `on` until the block ends."""
    block = _Block(bool(on))
    _own.set((block, *(outer for outer in _own.get() if outer.on is not None)))
    _shared.append(block)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            _shared.remove(block)
        block.on = None
