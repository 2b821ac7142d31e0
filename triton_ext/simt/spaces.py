"""The memories that a kernel addresses: global, shared, and each thread's own."""

from collections.abc import Iterator

import numpy as np

from . import values
from .arrays import Array
from .counters import Counts, count_sectors, count_wavefronts
from .errors import BadAccess
from .lane_races import Lanes
from .memory import Access, Memory
from .ordering import ProgramOrder, Semantics
from .program_races import Programs
from .races import Actors
from .regions import AddressSpace, Region
from .threads import Threads

_Parts = Iterator[tuple[Region, Array | slice, Array]]
_BLOCK_ALIGNMENT = 256
BLOCK_SHIFT = 24
"""From this bit on, a shared address has 1 + its block's rank in the cluster, or 0 for the thread's own."""


def _poisoned(name: str, size: int) -> Region:
    return Region(name, 0, np.frombuffer(values.POISON * (size // 2), np.uint8))


class SharedMemory(Memory):
    """One block per program, `stride` bytes apart in one region, which starts out poisoned."""

    # All replicas of an element store it here in one instruction, and after a reduction each may have
    # rounded it differently. Any of them may win.
    _replicas_collide = True

    def __init__(self, threads: Threads, counts: Counts | None, size: int) -> None:
        super().__init__(threads)
        self._counts, self.size, self.stride = counts, size, size + -size % _BLOCK_ALIGNMENT
        self.region = _poisoned("shared memory", self.stride * threads.programs)
        self.region.is_tracked = True
        self.cluster_barriers_passed = np.zeros(threads.count, np.int64)

    def _actors(self, threads: Array) -> Iterator[tuple[str, object]]:
        yield from super()._actors(threads)
        if self._threads.cluster_size > 1:
            interval = self.cluster_barriers_passed[threads, None]
            bit = np.uint64(1) << self._threads.rank[threads, None].astype(np.uint64)
            yield "blocks", Actors(bit, interval, interval)

    def _locate(self, threads: Array, addresses: Array, width: int) -> _Parts:
        blocks = self._threads.program[threads]
        if self._threads.cluster_size > 1:
            rank = (addresses >> BLOCK_SHIFT) - 1
            is_mapped = (rank >= 0) & (rank < self._threads.cluster_size)
            blocks = blocks + is_mapped * (rank - self._threads.rank[threads])
            addresses = addresses - is_mapped * (rank + 1 << BLOCK_SHIFT)
        if (outside := (addresses < 0) | (addresses + width > self.size)).any():
            raise BadAccess(
                f"shared byte {addresses[outside][0]} is outside the {self.size} allocated, "
                f"in {self._threads.describe(threads[outside][0])}"
            )
        if self._counts:
            self._counts.wavefronts += count_wavefronts(threads, addresses, width)
        yield self.region, slice(None), blocks * self.stride + addresses

    def describe(self, region: Region, offset: int) -> str:
        return f"shared byte {offset % self.stride}"


class GlobalMemory(Memory):
    def __init__(self, threads: Threads, counts: Counts | None, space: AddressSpace) -> None:
        super().__init__(threads)
        self._counts, self.space = counts, space
        self.order = ProgramOrder(threads, space.releases)

    def _locate(self, threads: Array, addresses: Array, width: int) -> _Parts:
        slots, outside = self.space.locate(addresses, width)
        if outside.any():
            raise BadAccess(
                f"{self.space.describe(int(addresses[outside][0]))} is out of bounds for an access of "
                f"{width} bytes, in {self._threads.describe(threads[outside][0])}"
            )
        distinct = slots[:1] if (slots == slots[0]).all() else np.unique(slots)
        for slot in distinct:
            region = self.space.regions[slot]
            part = slots == slot if len(distinct) > 1 else slice(None)
            offsets = addresses[part] - region.address
            if self._counts:
                self._counts.sectors += count_sectors(
                    threads[part] // self._threads.warp_size, offsets, width
                )
            yield region, part, offsets

    def _actors(self, threads: Array) -> Iterator[tuple[str, object]]:
        yield from super()._actors(threads)
        if self._threads.grid != (1, 1, 1):
            yield "programs", self._programs(threads)
        size = self._threads.warp_size
        yield "lanes", Lanes(threads[:, None] + size, self._threads.interval(threads)[:, None], size)

    def _programs(self, threads: Array) -> Programs:
        return Programs(self._threads.program[threads, None], self.order)

    def _synchronise(self, access: Access, semantics: Semantics) -> None:
        super()._synchronise(access, semantics)
        kind, region, threads, offsets, width, _ = access
        if kind == "read" and semantics.observes and region.is_tracked:
            region.programs.witness(region.programs.cells(offsets, width), self._programs(threads))
        self.order.access(threads, region.address + offsets, width, semantics, writes=kind != "read")

    def fence(self, semantics: Semantics, guard: Array | None = None) -> None:
        if semantics.acquires or semantics.releases:
            self.order.fence(np.flatnonzero(self._threads.guarded(guard)), semantics)

    def describe(self, region: Region, offset: int) -> str:
        return f"byte {offset} of `{region.name}`"


class LocalMemory(Memory):
    """Each thread's stack. No function recurses, so every `alloca` has a place of its own."""

    def __init__(self, threads: Threads) -> None:
        super().__init__(threads)
        self._size = 0

    def allocate(self, size: int) -> int:
        """Return an address. All of these come before the first access."""
        address, self._size = values.LOCAL_WINDOW + self._size, self._size + size + -size % 16
        self._region = _poisoned("the stack", self._size * self._threads.count)
        self._region.may_race = False
        return address

    def _locate(self, threads: Array, addresses: Array, width: int) -> _Parts:
        offsets = addresses - values.LOCAL_WINDOW
        if (outside := (offsets < 0) | (offsets + width > self._size)).any():
            raise BadAccess(f"an access outside the stack, in {self._threads.describe(threads[outside][0])}")
        yield self._region, slice(None), threads * self._size + offsets

    def describe(self, region: Region, offset: int) -> str:
        return f"byte {offset % self._size} of the stack"
