"""Keeps a program from putting its placeholders in the place of what a real run has saved."""

import builtins
import io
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


class _Guard:
    def __init__(self, run: Run) -> None:
        self._run, self._start = run, time.time()
        self._open: Any = open

    def _protects(self, path: Any, folder: int | None = None) -> bool:
        if not self._run.has_placeholders or isinstance(path, int):
            return False
        try:
            found = os.stat(name := os.fsdecode(path), dir_fd=folder)
        except (OSError, ValueError):
            return False
        is_older = stat.S_ISREG(found.st_mode) and found.st_size > 0 and found.st_ctime < self._start
        return is_older and not name.endswith(".pyc")

    def _is_new(self, path: Any) -> bool:
        return not (isinstance(path, int) or os.path.exists(path) or self._run.is_scratch(os.fsdecode(path)))

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (lost := _lost_by(event, arguments)) and self._protects(*lost):
            self._run.stop(f"before it could replace or delete {os.fsdecode(lost[0])}")

    def open(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        """A program that writes its log or its results anew at each run goes on."""
        if "w" in mode and self._protects(file):
            name = os.fsdecode(file)
            self._run.note(name, f"{name} is as it was: what {self._run.here()} wrote there was dropped.")
            file = self._run.scratch_file()
        elif self._run.has_placeholders and {*"wxa"} & {*mode} and self._is_new(file):
            self._run.note("new", f"New files may hold placeholders. The first is {os.fsdecode(file)}.")
        return self._open(file, mode, *args, **kwargs)

    def save(self, stock: Any, *args: Any, **kwargs: Any) -> Any:
        """A later run might resume from the file. What is saved into memory does no harm."""
        given = *args, *kwargs.values()
        if not self._run.has_placeholders or any(hasattr(each, "getbuffer") for each in given):
            return stock(*args, **kwargs)
        # A file that the program has opened for this would stay as an empty checkpoint.
        for name in (getattr(each, "name", None) for each in given if isinstance(each, io.IOBase)):
            if isinstance(name, str) and os.path.isfile(name) and not os.path.getsize(name):
                os.remove(name)
        self._run.note(
            "saving", f"No tensors were saved, since they are made up (first at {self._run.here()})."
        )
        return None


def protect(patches: Patcher, run: Run) -> None:
    guard = _Guard(run)
    sys.addaudithook(guard.audit)
    # Like the built-in, and unlike a function, a bound method stays as it is when a class keeps it.
    for module in (builtins, io):
        patches.set(module, "open", guard.open)
    patches.install(dict.fromkeys(_SAVERS, guard.save))
