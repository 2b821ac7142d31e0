"""Runs a kernel as stock compiles it and with its loads fetched ahead, and compares the two."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

from examples.kernels.arrays import map_arrays
from examples.modes import layouts
from support import loop_rewrites
from support.guard import always_fetching
from triton_ext import simt

FETCH_AHEAD = "fetch-ahead"


class _Run(NamedTuple):
    arrays: dict[str, bytes]
    touched: dict[tuple[str, bool], set[int]]
    """The bytes of each array that were read, and those that were written."""
    read_early: int
    """The bytes that were read before the first write to `output`."""


def _run(program, arguments, programs, offsets, output):
    copies, accesses, touched = map_arrays(arguments, np.copy), [], {}
    simt.execute(program, (programs,), copies, offsets=offsets, accesses=accesses)

    # ROCm reads the size of the grid from memory.
    accesses = [access for access in accesses if access.region.name in copies]

    def bytes_of(access):
        return np.unique(access.offsets[:, None] + np.arange(access.width)).tolist()

    def spares_output(access):
        return access.kind == "read" or copies[access.region.name] is not copies[output]

    for access in accesses:
        touched.setdefault((access.region.name, access.kind == "read"), set()).update(bytes_of(access))
    early = itertools.takewhile(spares_output, accesses)
    read = {(each.region.name, byte) for each in early if each.kind == "read" for byte in bytes_of(each)}
    arrays = {name: value.tobytes() for name, value in copies.items() if isinstance(value, np.ndarray)}
    return _Run(arrays, {key: found for key, found in touched.items() if found}, len(read))


class Pair(NamedTuple):
    stock: simt.Program
    ours: simt.Program
    rewrites: set[str]

    def fetches_ahead(self, arguments, output, programs=1, offsets=None):
        """Assert that both leave the same bits and touch the same bytes. Tell which of our loops ran."""
        stock, ours = (_run(each, arguments, programs, offsets, output) for each in (self.stock, self.ours))
        assert [name for name in stock.arrays if ours.arrays[name] != stock.arrays[name]] == []
        assert ours.touched == stock.touched
        return ours.read_early > stock.read_early


def compile_ours(kernel, arguments, target, **options):
    """Return the program and its rewrites."""
    with layouts("cheapest"), loop_rewrites.shipped() as rewrites:
        return simt.compile_kernel(kernel, arguments, target, **options), rewrites


def compile_pair(kernel, arguments, target, overrule=always_fetching):
    with layouts("stock"):
        stock = simt.compile_kernel(kernel, arguments, target)
    with pytest.MonkeyPatch.context() as monkeypatch:
        overrule(monkeypatch)
        return Pair(stock, *compile_ours(kernel, arguments, target))
