"""The C interface of the passes' library (lib/Plugin/Interface.h). Text is in MLIR's generic form."""

import ctypes
import functools
import hashlib
import json
import mmap
import os
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .errors import TritonExtError

PATH = Path(__file__).parents[1] / "libtriton_ext.so"
Report = dict[str, Any]
"""Each pass's findings, under its name."""


class _Result(ctypes.Structure):
    _fields_ = (("module", ctypes.c_void_p), ("text", ctypes.c_char_p), ("error", ctypes.c_char_p))


@functools.cache
def load() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(PATH))
    except OSError as error:
        raise TritonExtError(
            f"cannot load the plugin's library; was it built by `pip install`? {error}"
        ) from None
    library.triton_ext_open.restype = ctypes.c_void_p
    return library


def _python_files(package: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = set(subfolders) - {"__pycache__"}
        yield from (os.path.join(folder, name) for name in names if name.endswith(".py"))


@functools.cache
def build_id() -> str:
    """Return a digest of the library and of every Python file of the package."""
    load()
    # Mapped, since to copy the library takes as long as to hash it.
    with PATH.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as library:
        digest = hashlib.sha256(library)
    for name in sorted(_python_files(str(PATH.parent))):
        with open(name, "rb", buffering=0) as source:
            digest.update(hashlib.sha256(source.read()).digest())
    return digest.hexdigest()[:32]


class Context:
    """An MLIR context, which owns every module made in it. Only one thread may use it at a time."""

    def __init__(self, host: int) -> None:
        """`host` is the Triton release that will lower the results: 308 for 3.8."""
        self._handle = ctypes.c_void_p(load().triton_ext_open(host))
        # At exit, a daemon thread may still be using it.
        weakref.finalize(self, load().triton_ext_close, self._handle).atexit = False

    def call(self, function: str, *arguments: object) -> tuple[ctypes.c_void_p, str]:
        """Return the module and the text of the function's result, either of which may be empty."""
        result = _Result()
        getattr(load(), function)(self._handle, *arguments, ctypes.byref(result))
        if result.error is not None:
            raise TritonExtError(result.error.decode(errors="replace"))
        return ctypes.c_void_p(result.module), (result.text or b"").decode(errors="replace")


class Module:
    """A module that never changes. It is parsed at most once and printed at most once, on demand."""

    def __init__(self, context: Context, source: str | ctypes.c_void_p, is_ttir: bool = False) -> None:
        self.context, self._is_ttir = context, is_ttir
        self._text = source if isinstance(source, str) else None
        self._handle = None if isinstance(source, str) else source

    @property
    def text(self) -> str:
        if self._text is None:
            self._text = self.context.call("triton_ext_print", self._handle)[1]
        return self._text

    @property
    def handle(self) -> ctypes.c_void_p:
        if self._handle is None:
            data = self.text.encode()
            self._handle = self.context.call(
                "triton_ext_parse", data, ctypes.c_size_t(len(data)), self._is_ttir
            )[0]
        return self._handle

    def run(self, passes: str, reference: "Module | None" = None) -> tuple["Module", Report]:
        """Run and check a pass pipeline. The result is this same module if the passes changed nothing."""
        handle, report = self.context.call(
            "triton_ext_run", self.handle, reference and reference.handle, passes.encode()
        )
        return Module(self.context, handle) if handle else self, json.loads(report)


class Outcome(NamedTuple):
    module: str | None
    """None if the passes changed nothing."""
    report: Report


def run(text: str, passes: str, host: int, is_ttir: bool = False) -> Outcome:
    """Run and check a pass pipeline on TTGIR or TTIR, in a context of its own."""
    module = Module(Context(host), text, is_ttir)
    result, report = module.run(passes)
    return Outcome(None if result is module else result.text, report)


def check(before: str, after: str, is_ttir: bool = False) -> str | None:
    """Return the first difference between two programs, or None if they are the same."""
    context = Context(308)
    handles = [Module(context, text, is_ttir).handle for text in (before, after)]
    return context.call("triton_ext_check", *handles, is_ttir)[1] or None
