"""Says whose layouts a compilation takes."""

import contextlib
import os
from collections.abc import Iterator

from ..hooks import control

MODES = ("cheapest", "random", "keep-order", "stock")


@contextlib.contextmanager
def layouts(mode: str, seed: int = 0) -> Iterator[None]:
    """Compile with stock's layouts, or ours: the cheapest, random or in stock's order. Never fall back."""
    if mode not in MODES:
        raise ValueError(f"unknown mode {mode!r}: expected one of {', '.join(MODES)}")
    variables = {"TRITON_EXT_STRICT": "1"} | {
        "random": {"TRITON_EXT_RANDOM_LAYOUTS": str(seed)},
        "keep-order": {"TRITON_EXT_KEEP_ORDER": "1"},
    }.get(mode, {})
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        with control.enabled(mode != "stock"):
            yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
