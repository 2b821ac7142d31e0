"""A campaign's results: lines of JSON, each compressed by itself and appended as its task ends.

The first line describes the machine. A kill can tear only the last, whose task then runs again.
"""

import contextlib
import fcntl
import json
import lzma
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from triton_ext import TritonExtError

FORMAT_VERSION = 1
FILE = "timings.jsonl.xz"
_CHUNK_BYTES = 1 << 14
Entry = dict[str, Any]


def _lines(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield each whole line, and the offset at which it ends."""
    decompressor, line, offset = lzma.LZMADecompressor(lzma.FORMAT_XZ), b"", 0
    while chunk := data[offset : offset + _CHUNK_BYTES]:
        line += decompressor.decompress(chunk)
        offset += len(chunk) - len(decompressor.unused_data)
        if decompressor.eof:
            yield line, offset
            decompressor, line = lzma.LZMADecompressor(lzma.FORMAT_XZ), b""


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self.machine, self._end = path, Entry(), 0
        self.entries: dict[str, Entry] = {}
        """By task. A task that ran again counts with its last entry."""
        self.spent: dict[str, float] = {}
        """The seconds of each step, over all runs."""
        try:
            for line, end in _lines(path.read_bytes()):
                for text in line.splitlines():
                    self._take(json.loads(text))
                self._end = end
        except OSError as error:
            raise TritonExtError(f"{path}: {error.strerror}") from None
        except (lzma.LZMAError, ValueError, LookupError, TypeError):
            raise TritonExtError(
                f"{path} is no campaign's file, or is damaged after byte {self._end}"
            ) from None

    def _take(self, entry: Entry) -> None:
        if not self.machine:
            if (version := entry["format_version"]) != FORMAT_VERSION:
                raise TritonExtError(f"{self.path} has format_version {version}, and not {FORMAT_VERSION}")
            self.machine = entry
            return
        self.spent[entry["step"]] = entry["spent"]
        if "task" in entry:
            self.entries[entry["task"]] = entry


class OpenJournal(Journal):
    def __init__(self, path: Path, file: IO[bytes]) -> None:
        super().__init__(path)
        self._file = file
        file.truncate(self._end)

    def append(self, entry: Entry) -> None:
        self._file.write(lzma.compress(json.dumps(entry, separators=(",", ":")).encode() + b"\n"))
        self._file.flush()
        os.fsync(self._file.fileno())
        self._take(entry)


@contextlib.contextmanager
def appending(folder: Path, machine: Entry) -> Iterator[OpenJournal]:
    """Start the folder's journal, or go on with it if it is of the same kind of machine."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = (folder / FILE).open("ab")
    except OSError as error:
        raise TritonExtError(f"{error.filename}: {error.strerror}") from None
    with file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TritonExtError(f"another campaign is running in {folder}") from None
        if not (journal := OpenJournal(folder / FILE, file)).machine:
            journal.append({"format_version": FORMAT_VERSION, **machine})
        for key, value in machine.items():
            if (stored := journal.machine.get(key)) != value:
                raise TritonExtError(
                    f"{folder} has timings whose {key} is {stored}, not {value}: name another folder"
                )
        yield journal
