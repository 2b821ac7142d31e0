"""Finds accesses whose outcome depends on the order in which warps, or a cluster's blocks, happen to run."""

from typing import NamedTuple

import numpy as np

from .arrays import Array
from .shadows import Shadow


class Actors(NamedTuple):
    """Who makes an access, with a row per thread. Only what was done from `since` to `now` can race."""

    bit: Array
    since: Array | int
    now: Array | int


class AccessHistory(Shadow):
    """Who touched each cell since the last barrier, as sets of actors held in 64-bit masks."""

    def _enter(self, where: Array, actors: Actors) -> None:
        times = self._table("time", np.int64)
        time = times[where]
        self.forget(where[(time < actors.since) | (time > actors.now)])
        times[where] = actors.now

    def _join(self, role: str, where: Array, actors: Actors) -> None:
        np.bitwise_or.at(self._table(role, np.uint64), where.ravel(), np.repeat(actors.bit, where.shape[1]))

    def _members(self, where: Array, *roles: str) -> Array:
        members = np.zeros(where.shape, np.uint64)
        for role in self._tables.keys() & roles:
            members |= self._tables[role][where]
        return members

    def forget(self, where: Array) -> None:
        for name in self._tables.keys() - {"time"}:
            self._tables[name][where] = 0

    def writers(self, where: Array) -> Array:
        return self._members(where, "writers", "updaters")

    def read(self, where: Array, actors: Actors) -> Array:
        self._enter(where, actors)
        self._join("readers", where, actors)
        # Replicas all store the same value, so whoever stored it too reads it in any order.
        foreign = self._table("changed", bool)[where] & (self._members(where, "writers") & actors.bit == 0)
        races: Array = foreign | (self._members(where, "updaters") & ~actors.bit != 0)
        return races

    def write(self, where: Array, actors: Actors, changes: Array, overwritten: Array) -> Array:
        self._enter(where, actors)
        earlier, others = self._members(where, "readers", "writers", "updaters"), ~actors.bit
        self._join("writers", where, actors)
        self._table("changed", bool)[where[changes]] = True
        races: Array = changes & (earlier & others != 0)
        if np.any(overwritten):
            races |= overwritten & (self._members(where, "writers") & others != 0)
        return races

    def update(self, where: Array, actors: Actors, *_: Array) -> Array:
        """Record an atomic, which races with plain accesses only."""
        self._enter(where, actors)
        self._join("updaters", where, actors)
        races: Array = self._members(where, "readers", "writers") & ~actors.bit != 0
        return races
