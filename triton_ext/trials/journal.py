"""A file to which every process of a program appends, and which outlasts them however they end.

A writer opens it anew for each entry, so the program may fork, change directory or close every descriptor.
"""

import contextlib
import fcntl
import json
import os
from typing import Any

from ..core.errors import TritonExtError


class Journal:
    def __init__(self, folder: str) -> None:
        self._folder, self._path = folder, os.path.join(folder, "journal")
        self._bytes_read = 0

    def create(self) -> None:
        open(self._path, "x").close()

    def append(self, **entry: Any) -> None:
        # A worker may outlive the reader. With no buffer, an entry is one write, which no other can split.
        with contextlib.suppress(FileNotFoundError):
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            with open(descriptor, "wb", buffering=0) as file:
                file.write(json.dumps(entry, default=float).encode() + b"\n")

    def read(self) -> list[dict[str, Any]]:
        """Return the entries that have come since the last call."""
        try:
            with open(self._path, "rb") as file:
                file.seek(self._bytes_read)
                *lines, _unfinished = file.read().split(b"\n")
            self._bytes_read += sum(len(line) + 1 for line in lines)
            return list(map(json.loads, lines))
        except (OSError, ValueError) as error:
            raise TritonExtError(
                f"the verdicts in {self._path} are lost ({error}). Give TMPDIR a folder that has room, and "
                "that the program does not empty"
            ) from None

    def _lock(self, may_launch: bool, kind: int) -> int | None:
        try:
            descriptor = os.open(self._path if may_launch else self._folder, os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            fcntl.flock(descriptor, kind)
        except BlockingIOError:
            os.close(descriptor)
            raise
        return descriptor

    def attend(self, may_launch: bool) -> bool:
        """Hold a lock for as long as this process or a fork of it lives. Return whether a reader is left."""
        return self._lock(may_launch, fcntl.LOCK_SH) is not None

    def is_attended(self, may_launch: bool) -> bool:
        try:
            if (descriptor := self._lock(may_launch, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
                os.close(descriptor)
        except BlockingIOError:
            return True
        return False
