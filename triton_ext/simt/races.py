"""Finds accesses whose outcome depends on the order in which warps, or programs, happen to run."""

from typing import NamedTuple

import numpy as np

from .arrays import Array


class Actors(NamedTuple):
    """Who makes an access, with a row per thread. Only what was done from `since` to `now` can race."""

    bit: Array
    since: Array | int
    now: Array | int


class AccessHistory:
    """Who touched each cell in the current interval, as sets of actors held in 64-bit masks.

    A cell has `unit` bytes, as many as every access so far has covered whole. `read`, `write` and `update`
    take a table of cells with a row per thread, and return which of them race.
    """

    def __init__(self, size: int) -> None:
        self._size, self.unit = size, 0

    def cells(self, offsets: Array, width: int) -> Array:
        multiples = int(np.bitwise_or.reduce(offsets)) | width | self.unit | 8
        if (unit := multiples & -multiples) != self.unit:
            self._split(unit)
        cells: Array = (offsets // unit)[:, None] + np.arange(width // unit)
        return cells

    def _split(self, unit: int) -> None:
        def finer(name: str, dtype: type) -> Array:
            if self.unit:
                return np.repeat(getattr(self, name), self.unit // unit)
            return np.zeros(-(-self._size // unit), dtype)

        self._time = finer("_time", np.int64)
        self._readers = finer("_readers", np.uint64)
        self._writers = finer("_writers", np.uint64)
        self._updaters = finer("_updaters", np.uint64)
        self._changed = finer("_changed", bool)
        self.unit = unit

    def _enter(self, where: Array, actors: Actors) -> None:
        time = self._time[where]
        self.forget(where[(time < actors.since) | (time > actors.now)])
        self._time[where] = actors.now

    @staticmethod
    def _join(members: Array, where: Array, actors: Actors) -> None:
        np.bitwise_or.at(members, where.ravel(), np.repeat(actors.bit, where.shape[1]))

    def forget(self, where: Array) -> None:
        self._readers[where] = self._writers[where] = self._updaters[where] = self._changed[where] = 0

    def writers(self, where: Array) -> Array:
        members: Array = self._writers[where] | self._updaters[where]
        return members

    def read(self, where: Array, actors: Actors) -> Array:
        self._enter(where, actors)
        self._join(self._readers, where, actors)
        # Replicas all store the same value, so whoever stored it too reads it in any order.
        foreign = self._changed[where] & (self._writers[where] & actors.bit == 0)
        races: Array = foreign | (self._updaters[where] & ~actors.bit != 0)
        return races

    def write(self, where: Array, actors: Actors, changes: Array, overwritten: Array) -> Array:
        """`changes` marks new values, and `overwritten` those that lost to another thread of this store."""
        self._enter(where, actors)
        earlier, others = self._readers[where] | self.writers(where), ~actors.bit
        self._join(self._writers, where, actors)
        self._changed[where[changes]] = True
        races: Array = changes & (earlier & others != 0) | overwritten & (self._writers[where] & others != 0)
        return races

    def update(self, where: Array, actors: Actors) -> Array:
        """Record an atomic, which races with plain accesses only."""
        self._enter(where, actors)
        self._join(self._updaters, where, actors)
        races: Array = (self._readers[where] | self._writers[where]) & ~actors.bit != 0
        return races
