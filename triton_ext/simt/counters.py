"""Counts the work that a launch does."""

from dataclasses import dataclass

import numpy as np

from .arrays import Array

SECTOR_BYTES = 32
BANKS = 32
BANK_BYTES = 4


@dataclass
class Counts:
    """Totals over the grid. Barriers count once per program, the rest once per warp."""

    instructions: int = 0
    sectors: int = 0
    wavefronts: int = 0
    shuffles: int = 0
    barriers: int = 0


def _distinct(keys: Array) -> Array:
    keys = np.sort(keys, axis=None)
    distinct: Array = keys[np.append(True, keys[1:] != keys[:-1])]
    return distinct


def count_sectors(warps: Array, offsets: Array, width: int) -> int:
    """Return the sectors that one global access requests: each warp pays for every one that it touches."""
    ends = np.stack([offsets, offsets + width - 1]) // SECTOR_BYTES
    return len(_distinct(warps << 32 | ends))


def count_wavefronts(threads: Array, offsets: Array, width: int) -> int:
    """Return the passes that one shared access takes.

    Lanes are served in groups that ask for one row of banks at most, and a group takes as many passes as
    it has distinct words in its busiest bank.
    """
    words = offsets[:, None] // BANK_BYTES + np.arange(-(-width // BANK_BYTES))
    groups = threads // (BANKS // words.shape[1])
    requests = _distinct(groups[:, None] << 32 | words)
    cells = (requests >> 32) * BANKS + requests % BANKS
    return int(np.bincount(cells, minlength=(groups[-1] + 1) * BANKS).reshape(-1, BANKS).max(axis=1).sum())
