"""Launches a compiled kernel on the current stream, unseen by the program's launch hooks."""

from collections.abc import Sequence
from typing import Any

import triton


def current_stream() -> Any:
    """A capture has a stream of its own, so each launch asks again."""
    driver = triton.runtime.driver.active
    return driver.get_current_stream(driver.get_current_device())


def submit(launcher: Any, kernel: Any, grid: Sequence[int], values: Sequence[Any]) -> None:
    launcher(*grid, current_stream(), kernel.function, kernel.packed_metadata, None, None, None, *values)
