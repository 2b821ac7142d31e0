"""The environment variables, read afresh for each kernel.

A setting is a field of `Settings` and a row of `_VARIABLES`. That puts it in every cache key, and takes it
to inductor's workers.
"""

import functools
import os
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import virtual_files
from .errors import TritonExtError

_TRUE = ("1", "true", "on", "yes")
_FALSE = ("", "0", "false", "off", "no")
_RUN = os.urandom(8).hex()


class Settings(NamedTuple):
    """Each value is one that JSON can hold."""

    strict: bool
    random_seed: int | None
    skip: str
    report: str
    """Empty, or the folder for reports with a name for this run as one more component."""
    disjoint: str = ""
    """Matches the kernels whose pointer arguments overlap only at equal offsets."""
    keep_order: bool = False
    """Whether every reduce and scan must give stock's bits."""
    autotune: bool = False
    """Whether the autotuners time stock's code beside ours."""
    choices: str = ""
    """Empty, or what `choices.refer_to` gives for the file of winners."""
    gpu: str = ""
    """Empty, or what `gpu_files.condense` gives for the file of a GPU's speeds."""
    generated: bool | None = None
    """Whether the kernel is one of inductor's looped reductions, if its caller knows. It has no variable."""


def flag(name: str, value: str) -> bool:
    if (word := value.strip().lower()) not in _TRUE + _FALSE:
        raise TritonExtError(f"{name}={value!r} is neither on (1, true, on, yes) nor off (0, false, off, no)")
    return word in _TRUE


def _seed(name: str, value: str) -> int | None:
    if not (value := value.strip()):
        return None
    if not value.isdecimal():
        raise TritonExtError(f"{name}={value!r} is not a whole number")
    return int(value)


def _pattern(name: str, value: str) -> str:
    try:
        re.compile(value)
    except re.error as error:
        raise TritonExtError(f"{name}={value!r} is not a regular expression: {error}") from None
    return value


def _run_in_folder(name: str, value: str) -> str:
    """A kernel that a cache supplies would get no report, so each run has cache keys of its own."""
    if not value:
        return ""
    if os.path.exists(value) and not os.path.isdir(value):
        raise TritonExtError(f"{name}={value!r} is not a folder")
    return os.path.join(os.path.abspath(value), _RUN)


def _file(read: Callable[[str], str]) -> Callable[[str, str], str]:
    def read_if_named(name: str, value: str) -> str:
        try:
            return value and read(value)
        except TritonExtError as error:
            raise TritonExtError(f"{name}: {error}") from None

    return read_if_named


# These two import late, to keep Python's start short.
def _choices(path: str) -> str:
    from . import choices

    return choices.refer_to(path)


def _gpu(path: str) -> str:
    from . import gpu_files

    return gpu_files.condense(path)


_VARIABLES: dict[str, Callable[[str, str], Any]] = {
    "TRITON_EXT_STRICT": flag,
    "TRITON_EXT_RANDOM_LAYOUTS": _seed,
    "TRITON_EXT_SKIP": _pattern,
    "TRITON_EXT_REPORT": _run_in_folder,
    "TRITON_EXT_DISJOINT": _pattern,
    "TRITON_EXT_KEEP_ORDER": flag,
    "TRITON_EXT_AUTOTUNE": flag,
    "TRITON_EXT_CHOICES": _file(_choices),
    "TRITON_EXT_GPU": _file(_gpu),
}
"""In the order of the fields, each with the function that reads it."""
NAMES = tuple(_VARIABLES)
_PATHS = ("TRITON_EXT_REPORT", "TRITON_EXT_CHOICES", "TRITON_EXT_GPU")

# Every kernel launch asks for the settings. `os.environ.get` raises and catches an exception for each
# variable that is unset, so look in the dictionary behind it.
_lookup = vars(os.environ)["_data"].get
_KEYS = tuple(map(os.fsencode, NAMES))


def _is_relative(path: str) -> bool:
    return bool(path) and not os.path.isabs(path)


def anchor_paths() -> None:
    """Make the paths absolute in the environment, so that they hold after a `chdir`, and in children."""
    for name in _PATHS:
        if _is_relative(path := os.environ.get(name, "")):
            os.environ[name] = os.path.join(os.getcwd(), path)


@functools.cache
def _parse(deterministic: bool, _with_virtual_files: bool, *values: bytes | None) -> Settings | None:
    """Return None if a path is relative, since its meaning cannot be cached."""
    texts = {name: os.fsdecode(value or b"") for name, value in zip(NAMES, values, strict=True)}
    if any(_is_relative(texts[name]) for name in _PATHS):
        return None
    parsed = Settings(*(read(name, texts[name]) for name, read in _VARIABLES.items()))
    return parsed._replace(keep_order=True) if deterministic else parsed


def torch_is_deterministic() -> bool:
    """Tell what `torch.are_deterministic_algorithms_enabled` would, without importing torch."""
    # Torch may be absent, half loaded or a mock.
    core = sys.modules.get("torch._C")
    return core is not None and getattr(core, "_get_deterministic_algorithms", bool)() is True


def current() -> Settings:
    while not (parsed := _parse(torch_is_deterministic(), virtual_files.apply_here, *map(_lookup, _KEYS))):
        anchor_paths()
    return parsed
