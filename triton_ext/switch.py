"""Turns the plugin on and off for the whole process."""

import contextlib
import functools
import hashlib
import threading
from collections.abc import Iterator
from typing import Any

from . import library, settings

_lock = threading.Lock()


@functools.cache
def _cache_key(current: settings.Settings) -> str:
    return "-triton_ext-" + hashlib.sha256(f"{library.build_id()}{current}".encode()).hexdigest()[:32]


class _Hook:
    """Triton's one stages hook, with whatever held the slot before chained behind it."""

    def __init__(self, chained: Any) -> None:
        self.chained = chained

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not args and not kwargs:
            key, digest = self.chained() if self.chained else ("", "")
            ours = _cache_key(settings.current())
            return key + ours, digest + ours
        from .stage import replace_ttgir

        replace_ttgir(*args, **kwargs)
        return self.chained(*args, **kwargs) if self.chained else None


@functools.cache
def _knobs() -> Any:
    from . import host

    host.extend_cache_key(lambda: _cache_key(settings.current()) if is_enabled() else "")
    return host.triton.knobs.runtime


def enable() -> None:
    """Compile kernels with `assign-layouts` in place of RemoveLayoutConversions from now on."""
    from . import host

    host.check_release()
    library.build_id()
    with _lock:
        if not is_enabled():
            _knobs().add_stages_inspection_hook = _Hook(_knobs().add_stages_inspection_hook)


def disable() -> None:
    """Compile kernels with the stock pipeline from now on."""
    with _lock:
        if is_enabled():
            _knobs().add_stages_inspection_hook = _knobs().add_stages_inspection_hook.chained


def is_enabled() -> bool:
    return isinstance(_knobs().add_stages_inspection_hook, _Hook)


@contextlib.contextmanager
def enabled(on: bool = True) -> Iterator[None]:
    """Turn the plugin on, or off if `on` is false, and put it back as it was afterwards."""
    was_on = is_enabled()
    (enable if on else disable)()
    try:
        yield
    finally:
        (enable if was_on else disable)()
