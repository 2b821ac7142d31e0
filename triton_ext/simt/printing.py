"""`tl.device_print` and `tl.device_assert`: C's formats, and CUDA's calls for them."""

import re
import struct
from collections.abc import Callable

import numpy as np

from . import values
from .arrays import Array
from .errors import DeviceAssertion, UnknownInstruction
from .machine import Machine
from .values import Operation

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d+)?)(hh?|ll?|z)?(.)")


def formatted(template: str, take: Callable[[int], int], take_text: Callable[[], str]) -> str:
    """Return what printf would. `take` gives the bits of the next argument, which has that many bytes."""

    def convert(match: re.Match[str]) -> str:
        flags, length, kind = match.groups()
        if kind in "%s":
            return f"%{flags}s" % take_text() if kind == "s" else "%"
        if kind in "feEgG":
            return f"%{flags}{kind}" % struct.unpack("<d", take(8).to_bytes(8, "little"))
        if kind not in "diuxXocp":
            raise UnknownInstruction(f"the printf conversion {match[0]}")
        size = 8 if kind == "p" or length in ("l", "ll", "z") else 4
        span = 256 ** {"h": 2, "hh": 1}.get(length, size)
        number = take(size) % span
        if kind in "di" and number >= span // 2:
            number -= span
        return hex(number) if kind == "p" else f"%{flags}{kind}" % number

    return _CONVERSION.sub(convert, template)


def _text(machine: Machine, address: int) -> str:
    space = machine.device.space
    region = space.regions[space.locate(np.array([address]), 1)[0][0]]
    return bytes(region.data[address - region.address :]).partition(b"\0")[0].decode(errors="replace")


def _print_one(machine: Machine, thread: int, template: int, position: int) -> str:
    def take(size: int) -> int:
        nonlocal position
        position += -position % size + size
        memory = machine.local if position & values.WINDOW_BITS == values.LOCAL_WINDOW else machine.device
        row = memory.read_rows(np.array([thread]), np.array([position - size]), size, 1)
        return int.from_bytes(row.tobytes(), "little")

    return formatted(_text(machine, template), take, lambda: _text(machine, take(8)))


def _print(machine: Machine, template: Array, arguments: Array) -> Array:
    threads = machine.threads
    template, arguments = threads.spread(template), threads.spread(arguments)
    for thread in np.flatnonzero(threads.active):
        machine.printed.append(
            _print_one(machine, int(thread), int(template[thread]), int(arguments[thread]))
        )
    return np.zeros(1, np.uint32)


def _fail(machine: Machine, message: Array, *_: Array) -> None:
    threads = machine.threads
    thread = int(threads.active.argmax())
    text = _text(machine, int(threads.spread(message)[thread]))
    raise DeviceAssertion(f"the assertion `{text}` failed in {threads.describe(thread)}")


CALLS: dict[str, Operation] = {"vprintf": _print, "__assertfail": _fail}
