"""Says whose layouts a compilation takes."""

import contextlib
import os
from unittest import mock

import triton_ext

MODES = ("cheapest", "random", "stock")


@contextlib.contextmanager
def layouts(mode, seed=0):
    """Compile with stock's layouts, our cheapest or random legal ones; never fall back."""
    settings = {"TRITON_EXT_STRICT": "1"} | (
        {"TRITON_EXT_RANDOM_LAYOUTS": str(seed)} if mode == "random" else {}
    )
    with mock.patch.dict(os.environ, settings), triton_ext.enabled(mode != "stock"):
        yield
