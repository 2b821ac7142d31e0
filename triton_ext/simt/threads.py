"""The threads of a launch."""

import math
from collections.abc import Sequence

import numpy as np

from .arrays import Array


class Threads:
    """Who each thread is, and which are executing. They are numbered across one batch of programs.

    Under `num_ctas`, each block of a cluster counts as a program, and `grid` is that much wider.
    """

    def __init__(
        self, grid: Sequence[int], programs: range, num_warps: int, warp_size: int, cluster_size: int = 1
    ) -> None:
        self.grid = (*grid, 1, 1)[:3]
        self.programs, self.num_warps, self.warp_size = len(programs), num_warps, warp_size
        self.count = self.programs * num_warps * warp_size
        self.index = np.arange(self.count)
        self.program: Array = self.index // (num_warps * warp_size)
        self.in_grid: Array = self.program + programs.start
        self.cluster_size, self.rank = cluster_size, self.in_grid % cluster_size
        self.in_program: Array = self.index % (num_warps * warp_size)
        self.lane = self.index % warp_size
        self.warp_bit = np.uint64(1) << (self.in_program // warp_size).astype(np.uint64)
        self.has_polled = False  # by an atomic or a volatile load, since the last turn of a loop
        self.barriers_passed = np.zeros(self.programs, np.int64)
        self.activate(np.ones(self.count, bool))

    def activate(self, mask: Array) -> None:
        self.active = mask
        self.active_warps = int(self.by_warp(mask).any(axis=1).sum())

    def guarded(self, guard: Array | None) -> Array:
        """Return the mask of the active threads in which the guard holds, if there is one."""
        return self.active if guard is None else self.active & guard

    def interval(self, threads: Array) -> Array:
        """Return a number for the stretch between two barriers that each is in, unique in the launch."""
        passed = self.barriers_passed[self.program[threads]]
        stretches: Array = passed * math.prod(self.grid) + self.in_grid[threads]
        return stretches

    def describe(self, thread: int) -> str:
        program = tuple(int(self.cluster_id(axis)[thread]) for axis in "xyz")
        number, block = self.in_program[thread], f"block {self.rank[thread]} of " * (self.cluster_size > 1)
        return f"thread {number} (warp {number // self.warp_size}) of {block}program {program}"

    def spread(self, value: Array) -> Array:
        """Give a value one entry per thread."""
        return value if len(value) == self.count else np.repeat(value, self.count)

    def whole_programs(self, mask: Array) -> Array:
        """Narrow a mask to the programs that are wholly in it."""
        return np.repeat(mask.reshape(self.programs, -1).all(axis=1), self.count // self.programs)

    def by_warp(self, value: Array) -> Array:
        return self.spread(value).reshape(-1, self.warp_size)

    def from_lane(self, value: Array, lane: Array) -> Array:
        """Return what `value` is in the given lane of each thread's warp."""
        found: Array = self.spread(value)[self.index - self.lane + lane.astype(np.int64)]
        return found

    def ballot(self, predicate: Array) -> Array:
        bits = (predicate & self.active).astype(np.uint64) << self.lane.astype(np.uint64)
        return np.repeat(self.by_warp(bits).sum(axis=1), self.warp_size)

    def thread_id(self, axis: str) -> Array:
        return (self.in_program * (axis == "x")).astype(np.uint32)

    def program_id(self, axis: str) -> Array:
        dimension = "xyz".index(axis)
        ids: Array = self.in_grid // math.prod(self.grid[:dimension]) % self.grid[dimension]
        return ids.astype(np.uint32)

    def cluster_id(self, axis: str) -> Array:
        return self.program_id(axis) // (self.cluster_size if axis == "x" else 1)

    def cluster_count(self, axis: str) -> Array:
        return self.grid_size(axis) // (self.cluster_size if axis == "x" else 1)

    def grid_size(self, axis: str) -> Array:
        return np.array([self.grid["xyz".index(axis)]], np.uint32)
