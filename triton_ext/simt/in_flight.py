"""Finds shared memory that is touched while asynchronous work on it may still be under way.

The work itself is done as it is issued. It leaves on each word a *queue* and a *ticket*, its number in that
queue. A warp knows that a ticket is finished once it has waited for it, or has passed a barrier with a warp
that knew. Until then it may not change the word, nor read it if the work writes it.
"""

from collections.abc import Hashable

import numpy as np

from . import source_lines
from .arrays import Array
from .errors import Race
from .machine import Machine
from .memory import Access
from .parser import Instruction

WORD_BYTES = 4
# A mark is 64 bits: a ticket, a queue, the instruction that issued the work, and its thread in the program.
_TICKET, _QUEUE, _INSTRUCTION = 40, 28, 11


def _field(marks: Array, start: int, end: int) -> Array:
    found: Array = marks >> start & (1 << end - start) - 1
    return found


def word_rows(marks: Array, width: int) -> Array:
    """Return a view with, at every word, one item that holds the marks of `width` bytes."""
    words = -(-width // WORD_BYTES)
    return np.ndarray((len(marks) - words + 1,), f"V{words * marks.itemsize}", marks, strides=marks.strides)


class InFlight:
    """A machine's unit. Warps are numbered across its programs, as threads are."""

    def __init__(self, machine: Machine) -> None:
        self.machine, threads = machine, machine.threads
        # The latest work that reads, and that writes, each word. Ticket 0 is always finished.
        self._marks: dict[str, Array] = {}
        self._queues: dict[Hashable, int] = {}
        self._instructions: dict[int, tuple[int, Instruction | None]] = {}
        self._known = np.zeros((threads.programs * threads.num_warps, 0), np.int32)  # by warp and queue
        self._barriers_passed = threads.barriers_passed.copy()
        machine.shared.observers.append(self._check)

    def queue(self, name: Hashable) -> int:
        """Return the number of the queue that has this name in each program."""
        if name not in self._queues:
            self._queues[name] = len(self._queues)
            self._known = np.pad(self._known, ((0, 0), (0, 1)))
        return self._queues[name]

    def issue(
        self, kind: str, threads: Array, addresses: Array, width: int, queues: Array, tickets: Array
    ) -> None:
        """Mark the rows of a read or write of shared memory that has just been made."""
        shared, instruction = self.machine.shared, self.machine.instruction
        if kind not in self._marks:
            self._marks[kind] = np.zeros(shared.region.size // WORD_BYTES, np.int64)
        number, _ = self._instructions.setdefault(id(instruction), (len(self._instructions), instruction))
        marks = tickets.astype(np.int64) << _TICKET | queues << _QUEUE | number << _INSTRUCTION
        marks |= self.machine.threads.in_program[threads]
        offsets = self.machine.threads.program[threads] * shared.stride + addresses.astype(np.int64)
        rows = word_rows(self._marks[kind], width)
        rows[offsets // WORD_BYTES] = marks.repeat(rows.itemsize // marks.itemsize).view(rows.dtype)

    def finish(self, warps: Array, queues: Array, tickets: Array) -> None:
        """Note that each warp has waited for a queue, up to a ticket."""
        self._share_at_barriers()
        self._known[warps, queues] = np.maximum(self._known[warps, queues], tickets)

    def _share_at_barriers(self) -> None:
        threads = self.machine.threads
        if (passed := threads.barriers_passed != self._barriers_passed).any():
            known = self._known.reshape(threads.programs, threads.num_warps, -1)
            known[passed] = known[passed].max(axis=1, keepdims=True)
            self._barriers_passed = threads.barriers_passed.copy()

    def _check(self, access: Access, rows: Array) -> None:
        for kind, table in self._marks.items():
            if kind == access.kind == "read":
                continue
            self._share_at_barriers()
            marks = word_rows(table, access.width)[access.offsets // WORD_BYTES].view(np.int64)
            marks, warps = marks.reshape(len(rows), -1), access.threads // self.machine.threads.warp_size
            entries = _field(marks, _QUEUE, _TICKET) + (warps * self._known.shape[1])[:, None]
            early = marks >> _TICKET > self._known.take(entries)
            if access.kind == "write" and early.any():
                early &= (access.region.read(access.offsets, access.width) != rows).any(axis=1, keepdims=True)
            if early.any():
                row, word = np.argwhere(early)[0]
                offset = access.offsets[row] + word * WORD_BYTES
                raise self._error(kind, marks[row, word], offset, access.kind, access.threads[row])

    def _error(self, kind: str, mark: Array, offset: int, access_kind: str, thread: int) -> Race:
        threads, shared = self.machine.threads, self.machine.shared
        known = self._known.reshape(threads.programs, threads.num_warps, -1)[threads.program[thread]]
        is_awaited = known[:, _field(mark, _QUEUE, _TICKET)].max() >= mark >> _TICKET
        when = "with no barrier after another warp's wait" if is_awaited else "before the wait"
        _, instruction = list(self._instructions.values())[int(_field(mark, _INSTRUCTION, _QUEUE))]
        issuer = offset // shared.stride * (threads.count // threads.programs) + _field(mark, 0, _INSTRUCTION)
        verb = "read" if access_kind == "read" else "written"
        return Race(
            f"{shared.describe(shared.region, offset)} is {verb} {when} for an asynchronous {kind}"
            f"\n  issued by {threads.describe(int(issuer))}"
            f"{source_lines.describe(self.machine.llir, instruction)}"
            f"\n  {verb} by {threads.describe(thread)}"
        )


class Groups:
    """A unit for each kind of work that is committed in groups, which finish in order."""

    def __init__(self, machine: Machine, name: str) -> None:
        self._in_flight, self._threads = machine.unit(InFlight), machine.threads
        warps = 4 if name == "wgmma" else 1  # that share a queue
        queues = [self._in_flight.queue((name, warp // warps)) for warp in range(self._threads.num_warps)]
        self._queues = np.tile(queues, self._threads.programs)
        self._committed = np.zeros(len(self._queues), np.int32)

    def issue(self, kind: str, threads: Array, addresses: Array, width: int) -> None:
        """Add a read or write of shared memory, just made, to the open group."""
        warps = threads // self._threads.warp_size
        self._in_flight.issue(
            kind, threads, addresses, width, self._queues[warps], self._committed[warps] + 1
        )

    def _warps(self, guard: Array | None) -> Array:
        return np.flatnonzero(self._threads.by_warp(self._threads.guarded(guard)).any(axis=1))

    def commit(self, guard: Array | None = None) -> None:
        self._committed[self._warps(guard)] += 1

    def wait(self, pending: int, guard: Array | None = None) -> None:
        """Wait for all groups but the latest `pending`."""
        warps = self._warps(guard)
        self._in_flight.finish(warps, self._queues[warps], self._committed[warps] - pending)
