"""Moves numbers between the registers of a warp and whole matrices, for both vendors' matrix instructions."""

import numpy as np

from . import values
from .arrays import Array
from .threads import Threads
from .values import Type


def table(threads: Threads, parts: list[Array], element: Type) -> Array:
    """Return the numbers packed in these registers, indexed by warp, lane and position."""
    packed = np.stack([threads.spread(part) for part in parts], axis=1)
    return values.to_real(packed.view(element.dtype), element).reshape(
        -1, threads.warp_size, packed[0].nbytes // 2
    )


def matrix(table: Array, rows: Array, columns: Array) -> Array:
    """Put each warp's numbers at the given rows and columns, which are indexed by lane and position."""
    matrix = np.empty((len(table), rows.max() + 1, columns.max() + 1), np.float64)
    matrix[:, rows, columns] = table
    return matrix


def accumulate(product: Array, rows: Array, columns: Array, sums: list[Array]) -> list[Array]:
    held = product[:, rows, columns].reshape(-1, len(sums))
    return [(held[:, index] + start).astype(np.float32) for index, start in enumerate(sums)]
