"""Picks the virtual GPU to run on. Under `triton-ext run` or `verify`, one is on already."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import triton

from triton_ext import simt


def _active_session() -> Any:
    return getattr(triton.runtime.driver._active, "session", None)


def default_targets(*otherwise: str) -> list[str]:
    return [session.device.target] if (session := _active_session()) else list(otherwise)


@contextlib.contextmanager
def running_on(target: str, races: str = "raise") -> Iterator[Any]:
    if (session := _active_session()) and session.device.target == target:
        with mock.patch.object(session, "races", races):
            yield session
    else:
        with simt.virtual_gpu(target, races=races) as session:
            yield session
