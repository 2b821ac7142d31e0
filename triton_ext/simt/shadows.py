"""Tables that the race checks keep beside a region's bytes."""

import numpy as np

from .arrays import Array


class Shadow:
    """Tables with an entry for each *cell* of `unit` bytes, as many as every access so far has covered whole.

    A subclass has `read`, `write` and `update`. They take a table of cells with a row per thread, and return
    which of them race. A write also takes two masks: of the cells that it changes, and of those where it
    loses to another thread of the same store. An update takes that of the cells that it changes, and that of
    the cells whose last value it has observed.
    """

    def __init__(self, size: int) -> None:
        self._size, self.unit = size, 0
        self._tables: dict[str, Array] = {}

    def cells(self, offsets: Array, width: int) -> Array:
        multiples = int(np.bitwise_or.reduce(offsets)) | width | self.unit | 8
        if (unit := multiples & -multiples) != self.unit:
            self._tables = {name: np.repeat(table, self.unit // unit) for name, table in self._tables.items()}
            self.unit = unit
        cells: Array = (offsets // unit)[:, None] + np.arange(width // unit)
        return cells

    def _table(self, name: str, dtype: type = np.int32) -> Array:
        """A table is made of zeros at its first use, so an array that is only written needs few."""
        if name not in self._tables:
            self._tables[name] = np.zeros(-(-self._size // self.unit), dtype)
        return self._tables[name]
