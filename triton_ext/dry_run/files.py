"""Keeps a program from putting its placeholders in the place of what a real run has saved."""

import functools
import os
import stat
import sys
import time
from typing import Any

from ..core.patching import Patcher
from .run import Run

_SAVERS = ("torch:save", "safetensors.torch:save_file", "safetensors.torch:save_model")


def _lost_by(event: str, arguments: tuple[Any, ...]) -> tuple[Any, int | None] | None:
    """Return the path whose content an audited call would lose, and the descriptor of its folder."""
    if event == "open":
        path, _, flags = arguments
        return (path, None) if flags & (os.O_WRONLY | os.O_RDWR) and not flags & os.O_APPEND else None
    if event == "os.truncate":
        return arguments[0], None
    if event in ("os.remove", "os.rename"):
        return arguments[event == "os.rename"], None if arguments[-1] == -1 else arguments[-1]
    return None


def _guard(run: Run, start: float, event: str, arguments: tuple[Any, ...]) -> None:
    if not run.has_placeholders or not (lost := _lost_by(event, arguments)) or isinstance(lost[0], int):
        return
    try:
        found = os.stat(name := os.fsdecode(lost[0]), dir_fd=lost[1])
    except (OSError, ValueError):
        return
    if stat.S_ISREG(found.st_mode) and found.st_size and found.st_ctime < start and not name.endswith(".pyc"):
        run.stop(f"before it could replace or delete {name}")


def _skip_saving(run: Run, stock: Any, *args: Any, **kwargs: Any) -> Any:
    """A later run might resume from the file. What is saved into memory does no harm."""
    if any(hasattr(each, "getbuffer") for each in (*args, *kwargs.values())):
        return stock(*args, **kwargs)
    run.note("saving", f"No tensors were saved, since they hold no real values (first at {run.here()}).")
    return None


def protect(patches: Patcher, run: Run) -> None:
    sys.addaudithook(functools.partial(_guard, run, time.time()))
    patches.install(dict.fromkeys(_SAVERS, functools.partial(_skip_saving, run)))
