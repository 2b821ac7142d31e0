"""Keeps the code that a transient failure affected out of the caches, so that the next run tries again.

A killed helper and a time limit are transient. A pass that aborts on a kernel is not, since it always will.
"""

import os
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from .. import host
from ..core.patching import assigned

_noted: ContextVar[list[str]] = ContextVar("triton_ext_transient_failures")
_entry: ContextVar[tuple[str, Any] | None] = ContextVar("triton_ext_cache_entry", default=None)
"""The key and the cache manager of this thread's latest compile."""


def collected() -> AbstractContextManager[list[str]]:
    """Yield a list of the block's transient failures, including those that were caught inside it."""
    return assigned(_noted, [])


def note(cause: str) -> None:
    _noted.get([]).append(cause)


def note_cache_entry(get_cache_manager: Any, key: str) -> Any:
    _entry.set((key, manager := get_cache_manager(key)))
    return manager


def divert_cache_entry(key: str | None) -> None:
    """Make the compile with this key write the rest of its files under one that no compile looks up.

    Inductor takes the code for its own caches from that same entry, so it then finds none to keep.
    """
    entry = _entry.get()
    # A caller that runs the stages itself has no entry.
    if not entry or entry[0] != key:
        return
    aside = host.triton.runtime.cache.get_cache_manager(os.urandom(32).hex())
    vars(entry[1]).update(put=aside.put, put_group=aside.put_group, get_file=aside.get_file)
