"""Stretches of memory, and the address space that a launch's arrays make up."""

from collections.abc import Iterable

import numpy as np

from .arrays import Array
from .lane_races import LaneHistory
from .ordering import Releases
from .program_races import ProgramHistory
from .races import AccessHistory


class Region:
    """Bytes at an address. Writes go to a copy until `commit`, so a launch can be abandoned or run again."""

    def __init__(self, name: str, address: int, data: Array) -> None:
        self.name, self.address, self.size, self.original = name, address, len(data), data
        # Most arrays are only read, and cannot race. One is tracked once it is known to be written.
        self.is_tracked, self.may_race = False, True
        self.reset()

    def reset(self) -> None:
        self.data = self._before = self.original
        self.has_untracked_reads = False
        self.lanes, self.warps = LaneHistory(self.size), AccessHistory(self.size)
        self.blocks, self.programs = AccessHistory(self.size), ProgramHistory(self.size)

    def commit(self) -> None:
        """Write only what changed, since another thread of the host may be using the rest."""
        if self.data is not self.original:
            np.copyto(self.original, self.data, where=self.data != self._before)

    def _items(self, width: int) -> Array:
        """Return a view with an item of `width` bytes at every offset."""
        return np.ndarray((self.size - width + 1,), f"V{width}", self.data, strides=(1,))

    def read(self, offsets: Array, width: int) -> Array:
        rows: Array = self._items(width)[offsets].view(np.uint8).reshape(-1, width)
        return rows

    def write(self, offsets: Array, rows: Array) -> None:
        if self.data is self.original:
            self._before = self.original.copy()
            self.data = self._before.copy()
        self._items(rows.shape[1])[offsets] = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}")[:, 0]


class AddressSpace:
    """Regions that do not overlap."""

    def __init__(self, regions: Iterable[Region]) -> None:
        self._arrays, self.releases = list(regions), Releases()
        self.reset()

    def reset(self) -> None:
        """Undo all that a launch did."""
        self.releases = Releases(self.releases.are_followed)
        self._index(self._arrays)
        for region in self.regions:
            region.reset()

    def _index(self, regions: Iterable[Region]) -> None:
        self.regions = sorted(regions, key=lambda region: region.address)
        self._starts = np.array([region.address for region in self.regions], np.int64)
        self._ends = self._starts + np.array([region.size for region in self.regions], np.int64)

    def reserve(self, name: str, data: Array) -> Region:
        """Map bytes that belong to the GPU's runtime. They are not checked for races."""
        region = Region(name, self.regions[-1].address + (1 << 40), data)
        region.may_race = False
        self._index([*self.regions, region])
        return region

    def locate(self, addresses: Array, width: int) -> tuple[Array, Array]:
        """Return each address's region, and whether `width` bytes from there are outside it."""
        slots = np.searchsorted(self._starts, addresses, side="right") - 1
        return slots, (slots < 0) | (addresses > self._ends[slots] - width)

    def describe(self, address: int) -> str:
        """Name an address by the nearest region, unless it is far from all."""
        region = min(self.regions, key=lambda r: max(r.address - address, address - r.address - r.size + 1))
        offset = address - region.address
        if abs(offset) >> 36:
            return f"byte {address % 2**64:#x} of no array"
        return f"byte {offset} of `{region.name}`"
