"""The barriers in shared memory that count arrivals, and the bytes that TMA copies bring.

A program's warps run in lockstep and copies are done at once, so a wait that does not end at once never ends.
"""

import re

import numpy as np

from .. import values
from ..arrays import Array
from ..errors import ExecutionError, UnknownInstruction
from ..in_flight import InFlight
from ..machine import Machine
from ..spaces import BLOCK_SHIFT
from ..values import WORD
from .statements import Registers, Statement, Step, address_in, read

_BYTES = 8
# The eight bytes are opaque to a kernel. These only show whether they are still a barrier.
_VALID, _INVALID = (np.frombuffer(mark, np.uint8) for mark in (b"mbarrier", values.POISON * 4))
_NAME = re.compile(r"mbarrier\.(.+)\.shared(::cta)?\.b64")
_WAIT_LOOP = re.compile(
    r"\{\s*(?:@!(?P<guard>\$\d+) bra\.uni (?P<skip>\w+);\s*)?\.reg \.pred (?P<done>\w+);\s*(?P<loop>\w+):\s*"
    r"mbarrier\.(?:try|test)_wait(?P<modifiers>\S+) (?P=done),(?P<operands>[^;]+);\s*"
    r"(?:@!(?P=done) nanosleep[^;]*;\s*)?@!(?P=done) bra\.uni (?P=loop);\s*(?(skip)(?P=skip):\s*)\}"
)


def fold_wait_loops(template: str) -> str:
    """Turn each loop that spins on a barrier into one statement, `mbarrier.wait`, which PTX does not have."""

    def fold(loop: re.Match[str]) -> str:
        guard = f"@{loop['guard']} " if loop["guard"] else ""
        return f"{guard}mbarrier.wait{loop['modifiers']} {loop['operands']};"

    return _WAIT_LOOP.sub(fold, template)


def require_own_block(addresses: Array) -> None:
    if (addresses >> BLOCK_SHIFT).any():
        raise UnknownInstruction("an mbarrier or a TMA buffer that is addressed across a cluster")


class Barriers:
    """A machine's unit. Each barrier is a queue of `InFlight`, whose tickets are its phases."""

    def __init__(self, machine: Machine) -> None:
        self._threads, self._shared, self._in_flight = machine.threads, machine.shared, machine.unit(InFlight)
        table = np.zeros((5, machine.shared.region.size // _BYTES), np.int32)
        # Phases are counted on through a new `init`, so that old tickets stay finished.
        self._expected, self._arrivals_due, self._bytes_due, self._phases, self._first_phase = table

    def _slots(self, threads: Array, addresses: Array) -> Array:
        require_own_block(addresses)
        slots: Array = (self._threads.program[threads] * self._shared.stride + addresses) // _BYTES
        return slots

    def _find(self, threads: Array, addresses: Array) -> Array:
        marks = self._shared.read_rows(threads, addresses, _BYTES, _BYTES, proxy="exempt")
        if (wrong := (marks != _VALID).any(axis=1)).any():
            raise ExecutionError(
                f"shared byte {addresses[wrong][0]} is not an initialised mbarrier, "
                f"in {self._threads.describe(threads[wrong][0])}"
            )
        return self._slots(threads, addresses)

    def _queues(self, addresses: Array) -> Array:
        distinct, places = np.unique(addresses, return_inverse=True)
        return np.array([self._in_flight.queue(("mbarrier", int(at))) for at in distinct], int).take(places)

    def _count(self, slots: Array, arrivals: Array | int, bytes_due: Array | int) -> None:
        np.subtract.at(self._arrivals_due, slots, arrivals)
        np.add.at(self._bytes_due, slots, bytes_due)
        if (self._arrivals_due[slots] < 0).any():
            raise ExecutionError("an mbarrier has more arrivals in one phase than it was initialised for")
        complete = slots[(self._arrivals_due[slots] == 0) & (self._bytes_due[slots] == 0)]
        self._phases[complete] += 1
        self._arrivals_due[complete] = self._expected[complete]

    def init(self, threads: Array, addresses: Array, count: Array) -> None:
        self._shared.write_rows(threads, addresses, np.tile(_VALID, (len(threads), 1)), _BYTES, "exempt")
        slots = self._slots(threads, addresses)
        self._expected[slots] = self._arrivals_due[slots] = count
        self._bytes_due[slots], self._first_phase[slots] = 0, self._phases[slots]

    def inval(self, threads: Array, addresses: Array) -> None:
        self._find(threads, addresses)
        self._shared.write_rows(threads, addresses, np.tile(_INVALID, (len(threads), 1)), _BYTES, "exempt")

    def arrive(self, threads: Array, addresses: Array, count: Array | int = 1) -> None:
        self._count(self._find(threads, addresses), count, 0)

    def expect_tx(self, threads: Array, addresses: Array, size: Array) -> None:
        self._count(self._find(threads, addresses), 0, size)

    def arrive_expect_tx(self, threads: Array, addresses: Array, size: Array) -> None:
        self._count(self._find(threads, addresses), 1, size)

    def complete_tx(self, threads: Array, addresses: Array, size: int) -> tuple[Array, Array]:
        """Count the bytes of each thread's copy. Return the queue and the ticket that stand for its end."""
        slots = self._find(threads, addresses)
        tickets = self._phases[slots] + 1
        self._count(slots, 0, -size)
        return self._queues(addresses), tickets

    def test(self, threads: Array, addresses: Array, parity: Array) -> Array:
        """Return whether the phase of this parity is over, for each thread."""
        slots = self._find(threads, addresses)
        over: Array = (self._phases[slots] - self._first_phase[slots] ^ parity) & 1 == 1
        self._in_flight.finish(threads[over] // 32, self._queues(addresses[over]), self._phases[slots[over]])
        return over

    def wait(self, threads: Array, addresses: Array, parity: Array) -> None:
        # A warp's lanes nearly always ask the same, and then one may stand for all.
        asks = np.stack([threads // 32, addresses, parity])
        new = np.append(True, (asks[:, 1:] != asks[:, :-1]).any(axis=0))
        threads, addresses, parity = threads[new], addresses[new], parity[new]
        if not (over := self.test(threads, addresses, parity)).all():
            at, slot = over.argmin(), self._slots(threads, addresses)[over.argmin()]
            raise ExecutionError(
                f"the wait of {self._threads.describe(threads[at])} for parity {parity[at] & 1} "
                f"of the mbarrier at shared byte {addresses[at]} never ends: "
                f"phase {self._phases[slot] - self._first_phase[slot]} "
                f"lacks {self._arrivals_due[slot]} arrivals and {self._bytes_due[slot]} bytes"
            )


_ACTIONS = {  # with how many numbers may follow the address
    "init": ("init", (1,)),
    "inval": ("inval", (0,)),
    "arrive": ("arrive", (0, 1)),
    "expect_tx": ("expect_tx", (1,)),
    "arrive.expect_tx": ("arrive_expect_tx", (1,)),
    "test_wait.parity": ("test", (1,)),
    "try_wait.parity": ("test", (1,)),
    "wait.parity": ("wait", (1,)),
}


def decode(machine: Machine, statement: Statement) -> Step | None:
    if not (match := _NAME.fullmatch(statement.name)) or match[1] not in _ACTIONS:
        return None
    (method, counts), operands, threads = _ACTIONS[match[1]], statement.operands, machine.threads
    address, *numbers = operands[method.startswith(("arrive", "test")) :]
    # The state that an arrival can return is not modelled.
    if len(numbers) not in counts or (method.startswith("arrive") and operands[0] != ["_"]):
        return None
    act = getattr(machine.unit(Barriers), method)

    def step(registers: Registers, guard: Array | None) -> list[Array] | None:
        active = np.flatnonzero(threads.guarded(guard))
        given = [address_in(registers, address), *(read(registers, words[0], WORD) for words in numbers)]
        over = np.zeros(threads.count, bool)
        if active.size:
            outcome = act(active, *(threads.spread(value)[active].astype(np.int64) for value in given))
            over[active] = False if outcome is None else outcome
        return [over] if method == "test" else None

    return step
