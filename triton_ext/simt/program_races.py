"""Finds accesses to global memory by two programs, of which neither happens before the other."""

from typing import NamedTuple

import numpy as np

from .arrays import Array
from .ordering import ProgramOrder
from .shadows import Shadow


class Programs(NamedTuple):
    """Who makes an access: the number in its batch of each thread's program, in a column."""

    number: Array
    order: ProgramOrder


# Of each kind, a cell keeps the latest and one other. If nothing orders programs, two tell as much as all.
_READERS, _UPDATERS = ("reader", "other reader"), ("updater", "other updater")
_WITNESSES = "witness", "has several witnesses"


class ProgramHistory(Shadow):
    """The segment that last changed each cell by a store, and those that have read or updated it since.

    A store of the value that is there already conflicts with what a read does, and is kept as one. A
    *witness* is a program that has stored the cell's present value, or observed it by an atomic or volatile
    access. It would read that value in any order, and the atomics that led to it are over.
    """

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self._all_witnesses: set[int] = set()

    def _conflicts(self, where: Array, programs: Programs, *names: str) -> Array:
        races = np.zeros(where.shape, bool)
        for name in self._tables.keys() & names:
            races |= programs.order.are_concurrent(self._tables[name][where], programs.number)
        return races

    def _join(self, names: tuple[str, str], where: Array, programs: Programs) -> None:
        latest, segment = self._table(names[0]), programs.order.segment(programs.number)
        earlier = latest[where]
        latest[where] = segment
        if (displaced := programs.order.may_be_concurrent(earlier, programs.number)).any():
            self._table(names[1])[where[displaced]] = earlier[displaced]
        if (lost := latest[where] != segment).any():
            self._table(names[1])[where[lost]] = np.broadcast_to(segment, where.shape)[lost]

    def _forget(self, where: Array, *names: str) -> None:
        for name in self._tables.keys() & names:
            self._tables[name][where] = 0

    def _unless_witness(self, races: Array, where: Array, programs: Programs) -> Array:
        """Where a cell has had several witnesses, any program that is one of some cell passes."""
        if not races.any() or _WITNESSES[0] not in self._tables:
            return races
        name = programs.order.first_segment[programs.number]
        latest, several = (self._table(table)[where] for table in _WITNESSES)
        left: Array = races & (latest != name) & ~((several != 0) & np.isin(name, list(self._all_witnesses)))
        return left

    def witness(self, where: Array, programs: Programs) -> None:
        name, latest = programs.order.first_segment[programs.number], self._table(_WITNESSES[0])
        earlier = latest[where]
        latest[where] = name
        if (several := (earlier != 0) & (earlier != name) | (latest[where] != name)).any():
            self._table(_WITNESSES[1])[where[several]] = 1
        present = np.flatnonzero(np.bincount(programs.number[:, 0]))
        self._all_witnesses.update(programs.order.first_segment[present].tolist())

    @staticmethod
    def _only(chosen: Array, where: Array, programs: Programs) -> tuple[Array, Programs]:
        numbers = np.broadcast_to(programs.number, where.shape)[chosen]
        return where[chosen][:, None], Programs(numbers[:, None], programs.order)

    def read(self, where: Array, programs: Programs) -> Array:
        races = self._conflicts(where, programs, "writer", *_UPDATERS)
        programs.order.note_access(programs.number)
        self._join(_READERS, where, programs)
        return self._unless_witness(races, where, programs)

    def write(self, where: Array, programs: Programs, changes: Array, overwritten: Array) -> Array:
        races = self._unless_witness(self._conflicts(where, programs, *_UPDATERS), where, programs)
        races = changes & (races | self._conflicts(where, programs, "writer", *_READERS))
        programs.order.note_access(programs.number)
        changed, segment = where[changes], programs.order.segment(programs.number)
        self._forget(changed, *_READERS, *_UPDATERS, *_WITNESSES)
        writers = self._table("writer")
        writers[changed] = np.broadcast_to(segment, where.shape)[changes]
        writer = writers[where]
        if (repeats := writer != segment).any():
            self._join(_READERS, *self._only(repeats, where, programs))
            # With no writer and no updater, a read of the cell needs no excuse.
            if (excused := repeats & ((writer != 0) | (_UPDATERS[0] in self._tables))).any():
                self.witness(*self._only(excused, where, programs))
        if overwritten.any():
            races |= overwritten & self._conflicts(where, programs, "writer", *_READERS)
        return races

    def update(self, where: Array, programs: Programs, changes: Array, observed: Array) -> Array:
        races = self._conflicts(where, programs, "writer")
        races |= changes & self._conflicts(where, programs, *_READERS)
        programs.order.note_access(programs.number[changes.any(axis=1)])
        self._join(_UPDATERS, where, programs)
        self._forget(where[changes], *_WITNESSES)
        if observed.any():
            self.witness(*self._only(observed, where, programs))
        return races
