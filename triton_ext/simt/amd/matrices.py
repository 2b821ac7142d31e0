"""AMD's matrix instructions."""

import numpy as np

from .. import fragments
from ..arrays import Array
from ..threads import Threads
from ..values import Type


def mfma(
    threads: Threads, element: Type, size: int, left: list[Array], right: list[Array], sums: list[Array]
) -> list[Array]:
    """A square of `size`: a lane holds a stretch of one line of each operand, and fours of one column."""
    lane, position = np.ogrid[:64, : len(left)]
    first, second = (
        fragments.matrix(
            fragments.table(threads, operand, element), lane % size, lane // size * len(left) + position
        )
        for operand in (left, right)
    )
    position = np.arange(len(sums))
    rows = (position // 4 * (64 // size) + lane // size) * 4 + position % 4
    return fragments.accumulate(first @ second.swapaxes(1, 2), rows, lane % size, sums)
