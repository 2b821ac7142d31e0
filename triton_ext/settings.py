"""The environment variables, read afresh for each kernel."""

import os
from typing import NamedTuple

from .errors import TritonExtError

_TRUE = ("1", "true", "on", "yes")
_FALSE = ("", "0", "false", "off", "no")


class Settings(NamedTuple):
    strict: bool
    random_seed: int | None


def flag(name: str) -> bool:
    value = os.environ.get(name, "")
    if (word := value.strip().lower()) not in _TRUE + _FALSE:
        raise TritonExtError(f"{name}={value!r} is neither on (1, true, on, yes) nor off (0, false, off, no)")
    return word in _TRUE


def _seed(name: str) -> int | None:
    if not (value := os.environ.get(name, "").strip()):
        return None
    if not value.isdecimal():
        raise TritonExtError(f"{name}={value!r} is not a whole number")
    return int(value)


def current() -> Settings:
    return Settings(strict=flag("TRITON_EXT_STRICT"), random_seed=_seed("TRITON_EXT_RANDOM_LAYOUTS"))
