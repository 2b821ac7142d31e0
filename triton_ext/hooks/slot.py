"""Shares Triton's one slot for a stages hook with whoever else uses it, before us or after."""

import functools
import inspect
import sys
from contextvars import ContextVar
from typing import Any

from ..core import switch
from ..core.errors import TritonExtError

_SLOT = "add_stages_inspection_hook"
_KEY_MAKERS = ("triton.runtime.jit", "triton.compiler.compiler")
_inside = ContextVar("triton_ext_inside_hook", default=False)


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
            # The key on disk has ours already, through the backend's hash.
            on_disk, in_memory = self._their_key() or ("", "")
            return on_disk, f"{in_memory}{switch.cache_key()}"
        return self._change_stages(*args, **kwargs)

    def _change_stages(self, backend: Any, stages: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        from ..compiler import stage
        from . import keys

        settings = None if _inside.get() else keys.state_of(backend)
        ours = settings and stage.replace_ttgir(settings, backend, stages, *args, **kwargs)
        if self.theirs is None:
            return None
        token = _inside.set(True)
        try:
            result = self.theirs(backend, stages, *args, **kwargs)
        finally:
            _inside.reset(token)
        if settings and ours and stages.get("ttgir", ours) is not ours:
            stages["ttgir"] = stage.expecting_ours(stages["ttgir"], settings)
        return result


class _SharedSlot:
    """Holds the program's hook where Triton does, and shows ours in front of it while the plugin is on."""

    def __init__(self) -> None:
        self._hook = _Hook(None)

    def __get__(self, knobs: Any, _: type | None = None) -> Any:
        theirs = knobs and knobs.__dict__.get(_SLOT)
        # These test the slot and then call it, so a toggle must not empty it in between. They get our key
        # from `keys`.
        if theirs is None and sys._getframe(1).f_globals.get("__name__") in _KEY_MAKERS:
            return None
        if not switch.is_active():
            return theirs
        if (hook := self._hook).theirs is not theirs:
            hook = self._hook = _Hook(theirs)
        return hook

    def __set__(self, knobs: Any, hook: Any) -> None:
        knobs.__dict__[_SLOT] = hook.theirs if isinstance(hook, _Hook) else hook

    def __delete__(self, knobs: Any) -> None:
        knobs.__dict__.pop(_SLOT, None)


@functools.cache
def install() -> None:
    from .. import host

    try:
        from . import keys

        keys.install()
    except (ImportError, AttributeError) as error:
        raise TritonExtError(f"triton_ext cannot hook the caches of Triton {host.VERSION}: {error}") from None
    setattr(type(host.triton.knobs.runtime), _SLOT, _SharedSlot())
