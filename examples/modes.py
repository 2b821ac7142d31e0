"""Selects the layouts that kernels compile with, for tests and benchmarks."""

import contextlib
import os
from collections.abc import Iterator
from unittest import mock

from triton_ext.hooks import control

MODES = ("cheapest", "random", "keep-order", "stock")


@contextlib.contextmanager
def layouts(mode: str, seed: int = 0) -> Iterator[None]:
    """Compile in one of MODES. A failure of the plugin is an error, and never a fallback to stock."""
    if mode not in MODES:
        raise ValueError(f"unknown mode {mode!r}: expected one of {', '.join(MODES)}")
    variables = {"TRITON_EXT_STRICT": "1"} | {
        "random": {"TRITON_EXT_RANDOM_LAYOUTS": str(seed)},
        "keep-order": {"TRITON_EXT_KEEP_ORDER": "1"},
    }.get(mode, {})
    with mock.patch.dict(os.environ, variables), control.enabled(mode != "stock"):
        yield
