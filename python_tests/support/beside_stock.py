"""Runs one kernel with stock and with the plugin, and requires the same bits and the same touched bytes."""

from typing import NamedTuple

import numpy as np

from examples.kernels.arrays import map_arrays
from examples.modes import layouts
from support.loop_rewrites import shipped
from triton_ext import simt
from triton_ext.simt.counters import Counts


class Run(NamedTuple):
    arrays: dict
    counts: Counts
    touched: set
    """Each byte, as (kind of access, array, offset)."""
    widths: set
    """Each instruction, as (kind of access, array, bytes for a thread)."""
    rewrites: set


def run(kernel, arguments, target, mode, grid=(1,), offsets=None, seed=0, **options):
    copies, accesses = map_arrays(arguments, np.copy), []
    with layouts(mode, seed), shipped() as rewrites:
        program = simt.compile_kernel(kernel, copies, target, **options)
    counts = simt.execute(program, grid, copies, offsets=offsets, accesses=accesses)
    touched = {
        (access.kind, access.region.name, byte)
        for access in accesses
        for byte in np.unique(access.offsets[:, None] + np.arange(access.width)).tolist()
    }
    widths = {(access.kind, access.region.name, access.width) for access in accesses}
    arrays = {name: value for name, value in copies.items() if isinstance(value, np.ndarray)}
    return Run(arrays, counts, touched, widths, rewrites)


def both(kernel, arguments, target, mode="cheapest", **launch):
    """Return stock's run and ours."""
    stock, ours = (run(kernel, arguments, target, side, **launch) for side in ("stock", mode))
    for name, array in stock.arrays.items():
        np.testing.assert_array_equal(ours.arrays[name].view(np.uint8), array.view(np.uint8), err_msg=name)
    assert ours.touched == stock.touched
    return stock, ours
