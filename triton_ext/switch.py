"""Whether the plugin is on, and with what settings. Importing this loads neither Triton nor torch."""

import contextlib
import functools
import importlib
import os
import threading
from collections.abc import Iterator
from contextvars import ContextVar

from . import settings
from .errors import TritonExtError
from .imports import when_imported
from .settings import Settings

_on = False
_pin: ContextVar[tuple[Settings | None] | None] = ContextVar("triton_ext_pin", default=None)
_lock = threading.RLock()


def active() -> Settings | None:
    """Return the settings for a kernel compiled here and now, or None if it gets the stock pipeline."""
    if pin := _pin.get():
        return pin[0]
    return settings.current() if _on else None


def is_active() -> bool:
    """Tell whether `active` returns settings, without reading them."""
    return pin[0] is not None if (pin := _pin.get()) else _on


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


@functools.cache
def key_of(choice: Settings | None) -> str:
    """Return what a cache key gains: the build and the settings, or nothing for the stock pipeline."""
    if choice is None:
        return ""
    import hashlib

    from . import library

    return "-triton_ext-" + hashlib.sha256(f"{library.build_id()}{choice}".encode()).hexdigest()[:32]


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
    global _on
    value = os.environ.get("TRITON_EXT", "")
    try:
        _on = settings.flag("TRITON_EXT", value)
    except TritonExtError:
        when_imported("triton", lambda _: settings.flag("TRITON_EXT", value))
    if _on:
        from . import inductor

        # Before Triton loads, which may be halfway through one of inductor's modules.
        inductor.install()
        # In two steps, because Triton may also be loading halfway through `host`.
        when_imported(f"{__package__}.host", lambda _: attach())
        when_imported("triton", lambda _: importlib.import_module(f"{__package__}.host"))


def enable() -> None:
    """Compile kernels with `assign-layouts` in place of RemoveLayoutConversions from now on."""
    global _on
    from . import inductor

    settings.current()
    attach()
    inductor.forget_unguarded_graphs()
    _on = True


def disable() -> None:
    """Compile kernels with the stock pipeline from now on."""
    global _on
    _on = False


def is_enabled() -> bool:
    """Tell whether the plugin is on for this process."""
    return _on


@contextlib.contextmanager
def enabled(on: bool = True) -> Iterator[None]:
    """Turn the plugin on, or off if `on` is false, and put it back as it was afterwards."""
    was_on = is_enabled()
    (enable if on else disable)()
    try:
        yield
    finally:
        (enable if was_on else disable)()
