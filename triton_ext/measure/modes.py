"""Says whose layouts a compilation takes."""

import contextlib
import os
from unittest import mock

import triton_ext

MODES = ("cheapest", "random", "keep-order", "stock")


@contextlib.contextmanager
def layouts(mode, seed=0):
    """Compile with stock's layouts, or ours: the cheapest, random or in stock's order. Never fall back."""
    settings = {
        "random": {"TRITON_EXT_RANDOM_LAYOUTS": str(seed)},
        "keep-order": {"TRITON_EXT_KEEP_ORDER": "1"},
    }.get(mode, {})
    with mock.patch.dict(os.environ, settings, TRITON_EXT_STRICT="1"), triton_ext.enabled(mode != "stock"):
        yield
