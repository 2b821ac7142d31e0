"""Turns a virtual GPU on for a stretch of a program."""

import contextlib
from collections.abc import Iterator

from ...core.errors import TritonExtError
from . import devices, torch_device, triton_driver
from .launches import MAX_THREADS, Session

RACE_POLICIES = ("raise", "warn")


@contextlib.contextmanager
def virtual_gpu(target: str, *, races: str = "raise", max_threads: int = MAX_THREADS) -> Iterator[Session]:
    """Run every Triton launch of this process on the executor, as the GPU `target` would."""
    if races not in RACE_POLICIES:
        raise TritonExtError(f"races is {races!r}: expected one of {', '.join(RACE_POLICIES)}")
    if max_threads < 1:
        raise TritonExtError(f"max_threads is {max_threads}: expected a positive number")
    driver = triton_driver.Driver(Session(devices.find(target), races, max_threads))
    with triton_driver.activated(driver), torch_device.standing_in(driver):
        yield driver.session
