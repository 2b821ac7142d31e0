"""Runs a kernel on the executor, with our layouts or stock's, and compares the two."""

import numpy as np
import pytest

from examples.kernels.arrays import map_arrays
from examples.modes import layouts
from triton_ext import simt

both_vendors = pytest.mark.parametrize("target", simt.TARGETS)


def run(kernel, arguments, target, mode="cheapest", grid=(1,), num_warps=4):
    """Return the arguments as a launch on copies of them leaves them. A race raises."""
    copies = map_arrays(arguments, np.copy)
    with layouts(mode):
        simt.launch(kernel, grid, copies, target, num_warps=num_warps)
    return copies


def assert_same_as_stock(kernel, arguments, target, mode="cheapest", tolerance=0, **launch):
    """Neither side may race, and every array must agree."""
    expected, found = (run(kernel, arguments, target, side, **launch) for side in ("stock", mode))
    arrays = [name for name, value in arguments.items() if isinstance(value, np.ndarray)]
    assert any(expected[name].tobytes() != arguments[name].tobytes() for name in arrays), (
        "nothing was written"
    )
    for name in arrays:
        np.testing.assert_allclose(found[name], expected[name], tolerance, tolerance, err_msg=name)


def normal(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def whole(*shape, dtype=np.float32, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(-2, 4, shape).astype(dtype)
