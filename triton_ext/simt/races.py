"""Finds accesses whose outcome depends on the order in which warps, or programs, happen to run."""

import numpy as np

from .arrays import Array


class AccessHistory:
    """Who touched each byte in the current interval, as sets of actors held in 64-bit masks.

    Every method takes a table of byte positions with a row per thread, and columns of the threads' actor
    bits and intervals. It returns which of those bytes race.
    """

    def __init__(self, size: int) -> None:
        self._interval = np.zeros(size, np.int64)
        self._readers = np.zeros(size, np.uint64)
        self._writers = np.zeros(size, np.uint64)
        self._updaters = np.zeros(size, np.uint64)
        self._changed = np.zeros(size, bool)

    def _enter(self, where: Array, interval: Array | int) -> None:
        stale = where[self._interval[where] != interval]
        if stale.size:
            self._readers[stale] = self._writers[stale] = self._updaters[stale] = self._changed[stale] = 0
            self._interval[where] = interval

    @staticmethod
    def _join(actors: Array, where: Array, actor: Array) -> None:
        np.bitwise_or.at(actors, where.ravel(), np.repeat(actor, where.shape[1]))

    def read(self, where: Array, actor: Array, interval: Array | int) -> Array:
        self._enter(where, interval)
        self._join(self._readers, where, actor)
        # Replicas all store the same value, so whoever stored it too reads it in any order.
        foreign = self._changed[where] & (self._writers[where] & actor == 0)
        races: Array = foreign | (self._updaters[where] & ~actor != 0)
        return races

    def write(
        self, where: Array, actor: Array, interval: Array | int, changes: Array, overwritten: Array
    ) -> Array:
        """`changes` marks new values, and `overwritten` those that lost to another thread of this store."""
        self._enter(where, interval)
        earlier = self._readers[where] | self._writers[where] | self._updaters[where]
        self._join(self._writers, where, actor)
        self._changed[where[changes]] = True
        races: Array = changes & (earlier & ~actor != 0) | overwritten & (self._writers[where] & ~actor != 0)
        return races

    def update(self, where: Array, actor: Array, interval: Array | int) -> Array:
        """Record an atomic, which races with plain accesses only."""
        self._enter(where, interval)
        self._join(self._updaters, where, actor)
        races: Array = (self._readers[where] | self._writers[where]) & ~actor != 0
        return races
