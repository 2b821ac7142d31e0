"""Shares Triton's one slot for a stages hook with the program, which may fill it before or after us."""

import inspect
from contextvars import ContextVar
from typing import Any

from ..core import switch
from ..core.patching import assigned
from ..core.settings import Settings
from . import keys

_SLOT = "add_stages_inspection_hook"
_pending: ContextVar[Settings | None] = ContextVar("triton_ext_pending_stages", default=None)
"""The settings of the stages that a backend is building in this thread, until our hook has changed them."""


def add_stages(stock: Any, backend: Any, *args: Any, **kwargs: Any) -> Any:
    with switch.pinned(settings := keys.state_of(backend)), assigned(_pending, settings):
        return stock(backend, *args, **kwargs)


def _gives_cache_key(hook: Any) -> bool:
    """Hooks written before Triton asked them for a key cannot be called without arguments."""
    try:
        inspect.signature(hook).bind()
    except TypeError:
        return False
    return True


class _Hook:
    """Our hook, then the program's. A program that read the slot may keep one of these, and call it."""

    def __init__(self, theirs: Any) -> None:
        self.theirs = theirs
        self._their_key = theirs if theirs is not None and _gives_cache_key(theirs) else lambda: None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not args and not kwargs:
            # Triton asks for a cache key. Ours is in it already.
            return self._their_key() or ("", "")
        return self._change_stages(*args, **kwargs)

    def _change_stages(self, backend: Any, stages: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        from ..compiler import stage

        settings = _pending.get()
        ours = settings and stage.replace_ttgir(settings, backend, stages, *args, **kwargs)
        if self.theirs is None:
            return None
        with assigned(_pending, None):
            result = self.theirs(backend, stages, *args, **kwargs)
        if settings and ours and stages.get("ttgir", ours) is not ours:
            stages["ttgir"] = stage.expecting_ours(stages["ttgir"], settings)
        return result


_latest = _Hook(None)


def get_hook(knobs: Any) -> Any:
    """Return the program's hook, with ours in front of it while the plugin is on."""
    global _latest
    theirs = knobs.__dict__.get(_SLOT)
    # Only `add_stages` sees us in an empty slot. Triton's other readers test the slot and then call it with
    # no pin, so the switch must not be able to empty it in between.
    if not (_pending.get() if theirs is None else switch.is_active()):
        return theirs
    if (hook := _latest).theirs is not theirs:
        hook = _latest = _Hook(theirs)
    return hook


def set_hook(knobs: Any, hook: Any = None) -> None:
    knobs.__dict__[_SLOT] = hook.theirs if isinstance(hook, _Hook) else hook
