"""The GPU that is in use, and the one way to time compiled kernels on it: that of `launches.rounds`."""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import triton

from ..core.errors import TritonExtError
from ..launches import code
from ..launches.copies import span_of, tensor_of
from ..launches.rounds import ROUNDS, Call, Rounds, time_calls, virtual_session
from . import sides

_READS_INTEGERS = re.compile(r"atomic|(load|copy_global_to_local|gather) .*[<x][su]?i(8|16|32|64)\b")


class Gpu(NamedTuple):
    target: str
    name: str
    is_virtual: bool
    device: Any
    """Torch's name for it, or None if its memory is the host's."""

    @property
    def unit(self) -> str:
        """What its clock counts."""
        return "instructions" if self.is_virtual else "us"


def find_gpu() -> Gpu:
    try:
        driver = triton.runtime.driver.active
        target = "{0.backend}:{0.arch}".format(driver.get_current_target())
        if session := virtual_session():
            return Gpu(target, f"virtual {session.device.model}", True, None)
        device = driver.get_active_torch_device()
        return Gpu(target, driver.get_device_interface().get_device_name(device), False, device)
    except (RuntimeError, ImportError) as error:
        raise TritonExtError(
            f"Triton finds no GPU ({error}). For a virtual one, give --target, such as cuda:90"
        ) from None


class Launch(NamedTuple):
    kernel: Any
    """A compiled one."""
    grid: sides.Grid
    values: Sequence[Any]
    """As its launcher takes them. They are copied, and never written."""


def _call(kernel: Any, grid: sides.Grid, values: Sequence[Any]) -> Call:
    integers = [
        span_of(tensor)
        for _, kind, value in code.leaves(kernel.src.signature, values)
        if re.search(r"[*<]k?[iu]\d", kind) and (tensor := tensor_of(value)) is not None
    ]
    counters = integers if _READS_INTEGERS.search(kernel.asm["ttgir"]) else ()
    return Call(functools.partial(sides.launch, kernel, grid), values, counters)


def time_launches(launches: Sequence[Launch], rounds: int = ROUNDS, **options: Any) -> list[Rounds]:
    """The options are those of `time_calls`."""
    return time_calls([_call(*launch) for launch in launches], rounds, **options)
