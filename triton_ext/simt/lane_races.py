"""Finds updates of global memory that one lane of a warp loses to another.

A warp makes its accesses in order, and Triton's code relies on that: every lane loads a scalar that one of
them then stores. So a read never races with another lane's write. But Triton lets only one copy of an element
store it, so two lanes that store to one byte hold two elements, and their layout alone picks the winner.
"""

from typing import NamedTuple

import numpy as np

from .arrays import Array
from .shadows import Shadow

# In place of a cell's one reader: it has been read several times, since the last barrier or before it.
_SEVERAL, _SEVERAL_EARLIER = -1, -2


class Lanes(NamedTuple):
    """Who makes an access and between which barriers, with a row per thread. No thread is 0."""

    thread: Array
    now: Array
    warp_size: int

    def are_beside(self, others: Array) -> Array:
        apart = others ^ self.thread
        beside: Array = (apart != 0) & (apart < self.warp_size)
        return beside


class LaneHistory(Shadow):
    """Each cell's reader, and the thread that has changed it since."""

    def read(self, where: Array, lanes: Lanes) -> Array:
        readers, writers = self._table("reader"), self._table("writer")
        several = (readers[where] != 0) & (writers[where] == 0)
        readers[where], writers[where] = lanes.thread, 0
        readers[where[several | (readers[where] != lanes.thread)]] = _SEVERAL
        self._table("time", np.int64)[where] = lanes.now
        return np.zeros(where.shape, bool)

    def write(self, where: Array, lanes: Lanes, changes: Array, overwritten: Array) -> Array:
        races = np.zeros(where.shape, bool)
        if "reader" in self._tables:
            races = self._write_back(where, lanes, changes)
        if overwritten.any():
            winners = self._table("winner")
            winners[where] = lanes.thread
            races |= overwritten & lanes.are_beside(winners[where])
        return races

    def _write_back(self, where: Array, lanes: Lanes, changes: Array) -> Array:
        """Find the cells that were read several times, and that two lanes now write with no read between.

        Equal values race too, unless a barrier followed the reads: two lanes that add 1 leave a sum of 1.
        """
        readers, writers, times = (self._tables[name] for name in ("reader", "writer", "time"))
        contested: Array = readers[where] < 0
        readers[where[~contested]] = 0
        if not contested.any():
            return contested
        after_a_barrier = where[contested & (times[where] != lanes.now)]
        readers[after_a_barrier], writers[after_a_barrier] = _SEVERAL_EARLIER, 0
        times[where], earlier = lanes.now, writers[where]
        writers[where[changes]] = np.broadcast_to(lanes.thread, where.shape)[changes]
        repeats = (readers[where] == _SEVERAL) & lanes.are_beside(writers[where])
        races: Array = contested & (changes & lanes.are_beside(earlier) | repeats)
        return races

    def update(self, where: Array, *_: object) -> Array:
        return np.zeros(where.shape, bool)
