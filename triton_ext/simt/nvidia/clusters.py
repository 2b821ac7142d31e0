"""What the blocks of a cluster share: a barrier, and each other's shared memory."""

import re

from ..arrays import Array
from ..machine import Machine
from ..spaces import BLOCK_SHIFT
from ..values import WORD, Operation
from .forms import Form


def _in_block(address: Array, rank: Array) -> Array:
    mapped: Array = address % (1 << BLOCK_SHIFT) | rank + 1 << BLOCK_SHIFT
    return mapped


def intrinsic(machine: Machine, name: str) -> Operation | None:
    """An arrival and its wait count as one barrier, at the wait."""
    if re.fullmatch(r"barrier\.cluster\.arrive(\.relaxed)?(\.aligned)?", name):
        return lambda: None
    if re.fullmatch(r"barrier\.cluster\.wait(\.aligned)?", name):
        return machine.cluster_barrier
    return _in_block if name == "mapa.shared.cluster" else None


def form(name: str) -> Form | None:
    return Form(_in_block, [WORD, WORD]) if name == "mapa.shared::cluster.u32" else None
