"""Loads, stores and atomics on any memory, with the check for races."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from . import values
from .arrays import Array
from .errors import BadAccess, Race, RunAgain
from .ordering import RELAXED, Semantics
from .races import Actors
from .regions import Region
from .threads import Threads
from .values import Operation, Type, Value


class Access(NamedTuple):
    """One instruction's part in one region: `width` bytes at an offset for each of `threads`."""

    kind: str  # read, write or update
    region: Region
    threads: Array
    offsets: Array
    width: int
    proxy: str = "generic"  # async for TMA and `wgmma`, and exempt where no proxy fence is asked for


class Conflict(NamedTuple):
    """The bytes of an access that race."""

    actors: str  # lanes, warps, blocks of a cluster, or programs: the name of a region's history
    place: str  # the first of them, in words
    region: Region
    threads: Array
    offsets: Array
    writers: Array  # for each, the warps that wrote it, if warps race
    is_with_a_read: bool  # each has only one writer

    def error(self) -> Race:
        return Race(f"{self.actors} race on {self.place}")


def refuse(conflict: Conflict) -> None:
    raise conflict.error()


class Memory(ABC):
    """Accesses by the active threads. A subclass says where an address lies."""

    _replicas_collide = False

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self.on_race: Callable[[Conflict], None] = refuse
        # Each sees every access, with the rows of bytes that it moves. It may raise, or change those read.
        self.observers: list[Callable[[Access, Array], None]] = []

    @abstractmethod
    def _locate(
        self, threads: Array, addresses: Array, width: int
    ) -> Iterator[tuple[Region, Array | slice, Array]]:
        """Check and count an access. Yield each region, which addresses lie in it, and their offsets."""

    @abstractmethod
    def describe(self, region: Region, offset: int) -> str:
        """Name a byte, for an error."""

    def _actors(self, threads: Array) -> Iterator[tuple[str, object]]:
        if self._threads.num_warps > 1:
            interval = self._threads.interval(threads)[:, None]
            yield "warps", Actors(self._threads.warp_bit[threads, None], interval, interval)

    def _synchronise(self, access: Access, semantics: Semantics) -> None:
        """Note an atomic or volatile access, by which programs may take turns."""
        self._threads.has_polled = True

    def _accesses(
        self, kind: str, threads: Array, addresses: Array, width: int, alignment: int, proxy: str = "generic"
    ) -> Iterator[tuple[Access, Array | slice]]:
        if not len(threads):
            return
        for region, part, offsets in self._locate(threads, addresses.astype(np.int64), width):
            if (misaligned := addresses[part] % alignment).any():
                first = misaligned.argmax()
                raise BadAccess(
                    f"{self.describe(region, offsets[first])} is not {alignment}-byte aligned, "
                    f"in {self._threads.describe(threads[part][first])}"
                )
            yield Access(kind, region, threads[part], offsets, width, proxy), part

    def record(self, access: Access, *byte_masks: Array) -> None:
        """Check an access for races. A write or an update comes with the masks that a `Shadow` takes."""
        region = access.region
        if not region.may_race:
            return
        if not region.is_tracked:
            if access.kind == "read":
                region.has_untracked_reads = True
                return
            region.is_tracked = True
            if region.has_untracked_reads:
                raise RunAgain
        for name, actors in self._actors(access.threads):
            history = getattr(region, name)
            cells = history.cells(access.offsets, access.width)
            details = [table.view(f"u{history.unit}") != 0 for table in byte_masks]
            races = getattr(history, access.kind)(cells, actors, *details)
            if races.any():
                unit, raced = history.unit, cells[races]
                writers = history.writers(raced) if name == "warps" else np.zeros(len(raced), np.uint64)
                offsets = (raced[:, None] * unit + np.arange(unit)).ravel()
                threads = np.repeat(access.threads[races.nonzero()[0]], unit)
                place, alone = self.describe(region, offsets[0]), not (writers & writers - 1).any()
                self.on_race(Conflict(name, place, region, threads, offsets, np.repeat(writers, unit), alone))

    def _observe(self, access: Access, rows: Array) -> None:
        for observer in self.observers:
            observer(access, rows)

    def read_rows(
        self,
        threads: Array,
        addresses: Array,
        width: int,
        alignment: int,
        strong: Semantics | None = None,
        proxy: str = "generic",
    ) -> Array:
        """Return a row of bytes for each address, on behalf of `threads`, where one may stand many times."""
        rows = np.empty((len(threads), width), np.uint8)
        for access, part in self._accesses("read", threads, addresses, width, alignment, proxy):
            found = access.region.read(access.offsets, width)
            self._observe(access, found)
            if strong:
                self._synchronise(access, strong)
            else:
                self.record(access)
            rows[part] = found
        return rows

    def write_rows(
        self, threads: Array, addresses: Array, rows: Array, alignment: int, proxy: str = "generic"
    ) -> None:
        width = rows.shape[1]
        for access, part in self._accesses("write", threads, addresses, width, alignment, proxy):
            region, new = access.region, rows[part]
            self._observe(access, new)
            changes = region.read(access.offsets, width) != new
            region.write(access.offsets, new)
            winners = new if self._replicas_collide else region.read(access.offsets, width)
            self.record(access, changes, winners != new)

    def _taking_part(self, address: Array, predicate: Array | None) -> tuple[Array, Array]:
        active = np.flatnonzero(self._threads.guarded(predicate))
        return active, self._threads.spread(address)[active]

    def load(
        self,
        address: Array,
        type: Type,
        alignment: int,
        predicate: Array | None = None,
        strong: Semantics | None = None,
    ) -> Value:
        """Return the value at `address`, or zero in threads that take no part.

        An atomic or volatile load is *strong*, and never races.
        """
        active, addresses = self._taking_part(address, predicate)
        rows = found = self.read_rows(active, addresses, type.size, alignment, strong)
        if len(active) < self._threads.count:
            rows = np.zeros((self._threads.count, type.size), np.uint8)
            rows[active] = found
        return values.from_bytes(rows, type)

    def store(
        self, address: Array, value: Value, type: Type, alignment: int, predicate: Array | None = None
    ) -> None:
        active, addresses = self._taking_part(address, predicate)
        if active.size:
            rows = values.to_bytes(value, type, self._threads.count)
            self.write_rows(active, addresses, rows[active], alignment)

    def update_rows(
        self,
        threads: Array,
        addresses: Array,
        combine: Operation,
        operands: Sequence[Array],
        element: Type,
        semantics: Semantics = RELAXED,
    ) -> Array:
        """Apply `combine(old, *operands)` atomically to each element, in order; return the old rows."""
        old: Array = np.empty(operands[0].shape, np.uint8)
        size = element.size
        for access, part in self._accesses("update", threads, addresses, old.shape[1], size):
            self._observe(access, operands[0][part])
            slots = (access.offsets[:, None] + np.arange(0, access.width, size)).ravel()
            columns = [np.ascontiguousarray(rows[part]).view(element.dtype).ravel() for rows in operands]
            seen, left = np.empty((2, len(slots)), element.dtype)
            for turn in _turns(slots):
                seen[turn] = access.region.read(slots[turn], size).view(element.dtype)[:, 0]
                new = combine(seen[turn], *(column[turn] for column in columns)).astype(element.dtype)
                access.region.write(slots[turn], new.view(np.uint8).reshape(-1, size))
                left[turn] = new
            before, after = (each.view(np.uint8).reshape(-1, access.width) for each in (seen, left))
            observed = np.zeros(after.shape, bool)
            if semantics.observes:
                observed |= (after == access.region.read(access.offsets, access.width)).all(axis=1)[:, None]
            self.record(access, before != after, observed)
            self._synchronise(access, semantics)
            old[part] = before
        return old

    def update(
        self,
        address: Array,
        combine: Operation,
        operands: Sequence[Value],
        type: Type,
        semantics: Semantics,
        predicate: Array | None = None,
    ) -> Value:
        active, addresses = self._taking_part(address, predicate)
        tables = [values.to_bytes(operand, type, self._threads.count)[active] for operand in operands]
        old = np.zeros((self._threads.count, type.size), np.uint8)
        old[active] = self.update_rows(active, addresses, combine, tables, type.scalar, semantics)
        return values.from_bytes(old, type)


def _turns(slots: Array) -> list[Array]:
    """Return the positions of each slot's first occurrence, then of each one's second, and so on."""
    order, places = np.argsort(slots, kind="stable"), np.arange(len(slots))
    is_first = np.append(True, slots[order[1:]] != slots[order[:-1]])
    turn = places - np.maximum.accumulate(places * is_first)
    return np.split(order[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1])
