"""Global and shared memory: bounds, races and traffic."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from . import values
from .arrays import Array
from .counters import Counts, count_sectors, count_wavefronts
from .errors import BadAccess, Race
from .races import AccessHistory
from .threads import Threads
from .values import Operation, Type, Value

# Arrays lie this many address bits apart, so that no 32-bit offset leads from one into another.
_ARRAY_SHIFT = 40
_ARRAY_ALIGNMENT = 256

_History = tuple[str, AccessHistory, Array, Array | int]
"""Who may race, what they have done, and each active thread's actor bit and interval."""


class Memory(ABC):
    """Loads, stores and atomics by the active threads. A subclass says where an address lies."""

    _replicas_collide = False

    def __init__(self, threads: Threads, counts: Counts, size: int) -> None:
        self._threads, self._counts = threads, counts
        self._bytes = np.frombuffer(values.POISON * (size // 2 + 1), np.uint8).copy()
        self._among_warps = AccessHistory(size)

    @abstractmethod
    def _locate(self, active: Array, addresses: Array, width: int) -> Array:
        """Check and count an access, and return its offsets into `_bytes`."""

    @abstractmethod
    def _describe(self, offset: int) -> str:
        """Name a byte of `_bytes`, for an error."""

    def _histories(self, active: Array) -> Iterator[_History]:
        threads = self._threads
        programs = threads.program[active]
        intervals = threads.barriers_passed[programs] * threads.programs + programs
        yield "warps", self._among_warps, threads.warp_bit[active, None], intervals[:, None]

    def _access(
        self, address: Array, width: int, alignment: int, predicate: Array | None
    ) -> tuple[Array, Array]:
        threads = self._threads
        active = np.flatnonzero(threads.active if predicate is None else threads.active & predicate)
        if not active.size:
            return active, np.empty((0, width), np.int64)
        addresses = threads.spread(address)[active].astype(np.int64)
        offsets = self._locate(active, addresses, width)
        if (misaligned := addresses % alignment).any():
            raise BadAccess(f"{self._describe(offsets[misaligned.argmax()])} is not {alignment}-byte aligned")
        return active, offsets[:, None] + np.arange(width)

    def _record(self, kind: str, active: Array, where: Array, *details: Array) -> None:
        for actors, history, actor, interval in self._histories(active):
            races = getattr(history, kind)(where, actor, interval, *details)
            if races.any():
                offset, thread = where[races][0], active[races.any(axis=1)][0]
                race = Race(f"{actors} race on {self._describe(offset)}, at a {kind} by thread {thread}")
                self._report(race, actors, offset)

    def _report(self, race: Race, actors: str, offset: int) -> None:
        raise race

    def load(self, address: Array, type: Type, alignment: int, predicate: Array | None = None) -> Value:
        """Return the value at `address`, or zero in the threads that take no part."""
        rows = np.zeros((self._threads.count, type.size), np.uint8)
        active, where = self._access(address, type.size, alignment, predicate)
        if active.size:
            self._record("read", active, where)
            rows[active] = self._bytes[where]
        return values.from_bytes(rows, type)

    def store(
        self, address: Array, value: Value, type: Type, alignment: int, predicate: Array | None = None
    ) -> None:
        active, where = self._access(address, type.size, alignment, predicate)
        if active.size:
            rows = values.to_bytes(value, type, self._threads.count)[active]
            changes = self._bytes[where] != rows
            self._bytes[where] = rows
            overwritten = (self._bytes[where] != rows) & (not self._replicas_collide)
            self._record("write", active, where, changes, overwritten)

    def update(
        self,
        address: Array,
        combine: Operation,
        operands: Sequence[Value],
        type: Type,
        predicate: Array | None = None,
    ) -> Value:
        """Apply `combine(old, *operands)` atomically to each element, in thread order; return the old."""
        element, threads = type.scalar, self._threads
        old = np.zeros((threads.count, max(len(type.members), 1)), element.dtype)
        active, where = self._access(address, type.size, element.size, predicate)
        if active.size:
            self._record("update", active, where)
            cells = self._bytes[: len(self._bytes) // 8 * 8].view(element.dtype)
            slots = (where[:, :: element.size] // element.size).ravel()
            tables = [values.to_bytes(operand, type, threads.count)[active] for operand in operands]
            columns = [table.view(element.dtype).ravel() for table in tables]
            seen, waiting = np.empty(len(slots), element.dtype), np.arange(len(slots))
            while waiting.size:
                first = np.unique(slots[waiting], return_index=True)[1]
                turn, waiting = waiting[first], np.delete(waiting, first)
                seen[turn] = cells[slots[turn]]
                cells[slots[turn]] = combine(seen[turn], *(column[turn] for column in columns))
            old[active] = seen.reshape(len(active), -1)
        return values.from_bytes(old.view(np.uint8), type)


class SharedMemory(Memory):
    """One block per program, which starts out poisoned."""

    # All replicas of an element store it here in one instruction, and after a reduction each may have
    # rounded it differently. Any of them may win.
    _replicas_collide = True

    def __init__(self, threads: Threads, counts: Counts, size: int) -> None:
        self._size, self._stride = size, size + -size % _ARRAY_ALIGNMENT
        super().__init__(threads, counts, self._stride * threads.programs)

    def _locate(self, active: Array, addresses: Array, width: int) -> Array:
        if (outside := (addresses < 0) | (addresses + width > self._size)).any():
            raise BadAccess(f"shared byte {addresses[outside][0]} is outside the {self._size} allocated")
        self._counts.wavefronts += count_wavefronts(active, addresses, width)
        offsets: Array = self._threads.program[active] * self._stride + addresses
        return offsets

    def _describe(self, offset: int) -> str:
        return f"shared byte {offset % self._stride}"


class GlobalMemory(Memory):
    """A copy of the launch's arrays. An array that is passed twice has one address."""

    def __init__(
        self,
        threads: Threads,
        counts: Counts,
        arrays: Mapping[str, Array],
        races: dict[str, str] | None = None,
    ) -> None:
        self._races = races
        self._arrays = {id(array): (name, array) for name, array in arrays.items()}
        # Slot 0 and the last are empty: null and wild pointers land there.
        self._sizes = np.array([0, *(array.nbytes for _, array in self._arrays.values()), 0])
        padded = self._sizes + -self._sizes % _ARRAY_ALIGNMENT
        self._starts = np.cumsum(padded) - padded
        super().__init__(threads, counts, int(padded.sum()))
        self._among_programs = AccessHistory(int(padded.sum()))
        for array, copy in self._copies():
            copy[...] = array

    def _copies(self) -> Iterator[tuple[Array, Array]]:
        for (_, array), start in zip(self._arrays.values(), self._starts[1:-1], strict=True):
            yield array, self._bytes[start : start + array.nbytes].view(array.dtype).reshape(array.shape)

    def address_of(self, array: Array) -> int:
        return list(self._arrays).index(id(array)) + 1 << _ARRAY_SHIFT

    def write_back(self) -> None:
        for array, copy in self._copies():
            array[...] = copy

    def _locate(self, active: Array, addresses: Array, width: int) -> Array:
        slots = np.clip(addresses + (1 << _ARRAY_SHIFT - 1) >> _ARRAY_SHIFT, 0, len(self._sizes) - 1)
        offsets: Array = addresses - (slots << _ARRAY_SHIFT)
        if (outside := (offsets < 0) | (offsets + width > self._sizes[slots])).any():
            raise BadAccess(f"{self._name(slots[outside][0], offsets[outside][0])} is out of bounds")
        offsets += self._starts[slots]
        self._counts.sectors += count_sectors(active // self._threads.warp_size, offsets, width)
        return offsets

    def _histories(self, active: Array) -> Iterator[_History]:
        yield from super()._histories(active)
        if self._threads.programs > 1:
            yield "programs", self._among_programs, self._threads.program_bit[active, None], 0

    def _report(self, race: Race, actors: str, offset: int) -> None:
        if self._races is None or actors != "warps":
            raise race
        name, _ = list(self._arrays.values())[self._slot(offset) - 1]
        self._races.setdefault(name, str(race))

    def _slot(self, offset: int) -> int:
        return int(np.searchsorted(self._starts, offset, side="right")) - 1

    def _name(self, slot: int, offset: int) -> str:
        names = ["no array", *(f"`{name}`" for name, _ in self._arrays.values()), "no array"]
        return f"byte {offset} of {names[slot]}"

    def _describe(self, offset: int) -> str:
        slot = self._slot(offset)
        return self._name(slot, offset - self._starts[slot])
