"""The state of one launch: every thread of every program, and the memories."""

import math

import numpy as np

from simt.counters import Counts
from simt.errors import UnknownInstruction
from simt.memory import GlobalMemory, SharedMemory
from simt.values import SHARED_SPACE


class Threads:
    """Who each thread is, and which are executing. Threads are numbered across the whole grid."""

    def __init__(self, grid, num_warps, warp_size):
        self.grid = (*grid, 1, 1)[:3]
        self.programs, self.warp_size = math.prod(grid), warp_size
        self.count = self.programs * num_warps * warp_size
        self.index = np.arange(self.count)
        self.program, self.in_program = np.divmod(self.index, num_warps * warp_size)
        self.lane = self.index % warp_size
        self.warp_bit = np.uint64(1) << (self.in_program // warp_size).astype(np.uint64)
        self.program_bit = np.uint64(1) << (self.program % 64).astype(np.uint64)
        self.barriers_passed = np.zeros(self.programs, np.int64)
        self.activate(np.ones(self.count, bool))

    def activate(self, mask):
        self.active = mask
        self.active_warps = int(self.by_warp(mask).any(axis=1).sum())

    def spread(self, value):
        """Give a value one entry per thread."""
        return value if len(value) == self.count else np.repeat(value, self.count)

    def by_warp(self, value):
        return self.spread(value).reshape(-1, self.warp_size)

    def from_lane(self, value, lane):
        """Return what `value` is in the given lane of each thread's warp."""
        return self.spread(value)[self.index - self.lane + lane.astype(np.int64)]

    def ballot(self, predicate):
        bits = (predicate & self.active).astype(np.uint64) << self.lane.astype(np.uint64)
        return np.repeat(self.by_warp(bits).sum(axis=1), self.warp_size)

    def thread_id(self, axis):
        return (self.in_program * (axis == "x")).astype(np.uint32)

    def program_id(self, axis):
        dimension = "xyz".index(axis)
        return (self.program // math.prod(self.grid[:dimension]) % self.grid[dimension]).astype(np.uint32)

    def grid_size(self, axis):
        return np.array([self.grid["xyz".index(axis)]], np.uint32)


class Machine:
    def __init__(self, program, grid, arrays, races=None):
        self.counts = Counts()
        self.threads = Threads(grid, program.num_warps, program.warp_size)
        self.shared = SharedMemory(self.threads, self.counts, program.shared_bytes)
        self.device = GlobalMemory(self.threads, self.counts, arrays, races)

    def memory(self, space):
        if space not in (1, SHARED_SPACE):
            raise UnknownInstruction(f"address space {space}")
        return self.shared if space == SHARED_SPACE else self.device

    def count_shuffle(self):
        self.counts.shuffles += self.threads.active_warps

    def barrier(self, *_):
        """End an interval of the race check. The interpreter brings whole programs here together."""
        arrived = self.threads.active.reshape(self.threads.programs, -1).any(axis=1)
        self.threads.barriers_passed += arrived
        self.counts.barriers += int(arrived.sum())
