"""Reads the files that users name, and writes files that are either whole or absent."""

import contextlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import interruptions
from .errors import TritonExtError

MAX_BYTES = 64 << 20


def label(path: str) -> str:
    return "<stdin>" if path == "-" else path


def stem(kernel: str) -> str:
    """Return a kernel's name in a form that any file system takes."""
    return re.sub(r"\W", "_", kernel, flags=re.A)[:100]


def read(path: str) -> str:
    """Return the text of a file, or of standard input for "-"."""
    try:
        with open(
            sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig", closefd=path != "-"
        ) as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        interruptions.reraise()
        raise TritonExtError(f"{label(path)}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TritonExtError(f"{label(path)}: not UTF-8 text") from None
    if len(text) > MAX_BYTES:
        raise TritonExtError(f"{label(path)}: larger than the limit of {MAX_BYTES >> 20} MiB")
    if not text.strip():
        raise TritonExtError(f"{label(path)}: the file is empty")
    return text


def read_object(path: str) -> dict[str, Any]:
    try:
        found = json.loads(read(path))
    except (ValueError, RecursionError) as error:
        interruptions.reraise()
        raise TritonExtError(f"{path}: not valid JSON: {error}") from None
    if not isinstance(found, dict):
        raise TritonExtError(f"{path}: expected a JSON object")
    return found


def read_versioned(path: str, version: int, command: str, **kinds: type) -> dict[str, Any]:
    """Return what `triton-ext COMMAND` stored, which has entries of these kinds."""
    found = read_object(path)
    if type(stored := found.get("format_version")) is int and stored > version:
        raise TritonExtError(
            f"{path}: its format_version is {stored}, and this triton_ext reads up to {version}"
        )
    for key, kind in {"format_version": int, **kinds}.items():
        if type(found.get(key)) is not kind or (key == "format_version" and found[key] < 1):
            raise TritonExtError(f"{path}: not a file of `triton-ext {command}`: {key!r} is missing or wrong")
    return found


@contextlib.contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Give a path for a file or folder, which takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as drafts:
        yield (draft := Path(drafts, "draft"))
        os.replace(draft, path)


def write(path: Path, text: str) -> None:
    try:
        with drafting(path.resolve()) as draft:
            draft.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        interruptions.reraise()
        raise TritonExtError(f"{path}: {error.strerror}") from None


def check_writable(path: Path) -> None:
    """Fail now, and not after a long run."""
    if path.exists() and not path.is_file():
        raise TritonExtError(f"{path}: not a plain file")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise TritonExtError(f"{path}: {error.strerror}") from None
