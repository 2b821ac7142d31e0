"""The C interface of the passes' library (lib/Plugin/Interface.h).

Each function takes modules as generic-form text, and gives new text and a report. None keeps state.
"""

import ctypes
import functools
import hashlib
import json
import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .errors import TritonExtError

PATH = Path(__file__).parents[1] / "libtriton_ext.so"
RESTRUCTURINGS = ("narrow-loads", "defer-reduces")
_OK, _DIFFERENT, _ERROR = range(3)


class _Result(ctypes.Structure):
    _fields_ = (
        ("status", ctypes.c_int),
        ("module", ctypes.c_char_p),
        ("report", ctypes.c_char_p),
        ("message", ctypes.c_char_p),
    )


class Outcome(NamedTuple):
    module: str | None
    """None if the passes changed nothing."""
    report: dict[str, Any]
    """Each pass's findings, under its name."""


@functools.cache
def _load() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(PATH))
    except OSError as error:
        raise TritonExtError(
            f"cannot load the plugin's library; was it built by `pip install`? {error}"
        ) from None


def _python_files(package: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = set(subfolders) - {"__pycache__"}
        yield from (os.path.join(folder, name) for name in names if name.endswith(".py"))


@functools.cache
def build_id() -> str:
    """Return a digest of the library and of every Python file of the package."""
    _load()
    # Mapped, since to copy the library takes as long as to hash it.
    with PATH.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
        digest = hashlib.sha256(library)
    for name in sorted(_python_files(str(PATH.parent))):
        with open(name, "rb", buffering=0) as source:
            digest.update(hashlib.sha256(source.read()).digest())
    return digest.hexdigest()[:32]


def _text(module: str) -> tuple[bytes, ctypes.c_size_t]:
    data = module.encode()
    return data, ctypes.c_size_t(len(data))


def _call(function: str, *arguments: object) -> tuple[str | None, Outcome]:
    """Return the checker's difference, if any, and the outcome."""
    result = _Result()
    getattr(_load(), function)(*arguments, ctypes.byref(result))
    module, report, message = (
        text and text.decode(errors="replace") for text in (result.module, result.report, result.message)
    )
    _load().triton_ext_release(ctypes.byref(result))
    if result.status == _ERROR:
        raise TritonExtError(message)
    return message, Outcome(module, json.loads(report or "{}"))


def run(module: str, passes: str, host: int) -> Outcome:
    """Run a pass pipeline and then the checker, for the Triton release `host` (308 for 3.8)."""
    difference, outcome = _call("triton_ext_run", *_text(module), passes.encode(), host)
    if difference:
        raise TritonExtError(f"the checker rejects the result of {passes}: {difference}")
    return outcome


def mark(ttir: str, threads: int, keep_order: bool, host: int) -> tuple[str, dict[str, Any]]:
    """Return TTIR whose ops can be followed through two pipelines, and what it needs of stock."""
    marked, survey = _call("triton_ext_mark", *_text(ttir), threads, keep_order, host)[1]
    return marked or ttir, survey


def restructure(module: str, name: str, host: int) -> Outcome:
    """Return what one of RESTRUCTURINGS makes of a module, and how many ops it took."""
    difference, outcome = _call("triton_ext_restructure", *_text(module), name.encode(), host)
    if difference:
        raise TritonExtError(f"the checker rejects the result of {name}: {difference}")
    return outcome


def mend(stocks: str, host: int) -> str | None:
    """Return what Triton's passes made of a marked module without their known faults, if it has any."""
    return _call("triton_ext_mend", *_text(stocks), host)[1].module


def finish(module: str, stocks: str | None, disjoint: bool, host: int) -> tuple[str, dict[str, Any]]:
    """Return a marked module with the order of stock's accesses, checked and unmarked, and a report."""
    difference, outcome = _call("triton_ext_finish", *_text(module), *_text(stocks or ""), disjoint, host)
    if difference:
        raise TritonExtError(f"the checker finds that the kernel falls short of stock's: {difference}")
    return outcome.module or module, outcome.report


def check(before: str, after: str) -> str | None:
    """Return the first difference between two programs, or None if they are the same."""
    return _call("triton_ext_check", *_text(before), *_text(after))[0]
