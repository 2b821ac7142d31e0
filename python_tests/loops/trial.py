"""Compiles a kernel as stock does and with its loops restructured, and runs the two."""

from typing import NamedTuple

import numpy as np
import pytest

from examples.kernels.arrays import map_arrays
from examples.modes import layouts
from support import loop_rewrites
from support.guard import always_ours, one_version_of_each_loop
from triton_ext import simt


class Pair(NamedTuple):
    stock: simt.Program
    ours: simt.Program
    rewrites: set[str]

    def run(self, arguments, programs):
        """Return the arguments as stock's launch leaves them, and as ours does. A race raises."""
        sides = [map_arrays(arguments, np.copy) for _ in range(2)]
        for program, copies in zip((self.stock, self.ours), sides, strict=True):
            simt.execute(program, (programs,), copies)
        return sides

    def assert_same_bits(self, arguments, programs):
        stock, ours = self.run(arguments, programs)
        arrays = [name for name, value in arguments.items() if isinstance(value, np.ndarray)]
        assert any(stock[name].tobytes() != arguments[name].tobytes() for name in arrays), (
            "nothing is written"
        )
        for name in arrays:
            np.testing.assert_array_equal(ours[name], stock[name], name)
            assert ours[name].tobytes() == stock[name].tobytes(), name


def compile_ours(kernel, arguments, target, mode="cheapest", disjoint=False, **options):
    """Return the program and its loop rewrites. The guard is overruled, so costs do not matter."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        always_ours(monkeypatch)
        one_version_of_each_loop(monkeypatch)
        monkeypatch.setenv("TRITON_EXT_DISJOINT", "." if disjoint else "")
        with layouts(mode), loop_rewrites.shipped() as rewrites:
            return simt.compile_kernel(kernel, arguments, target, **options), rewrites


def compile_pair(kernel, arguments, target, mode="cheapest", disjoint=False, **options):
    with layouts("stock"):
        stock = simt.compile_kernel(kernel, arguments, target, **options)
    return Pair(stock, *compile_ours(kernel, arguments, target, mode, disjoint, **options))


def cases(table, everywhere=()):
    """Parametrize a test by `case` and `target`, with the vendors taking turns.

    The cases named in `everywhere` run for both, and on every release of Triton.
    """
    assert set(everywhere) <= set(table)
    parameters = [
        pytest.param(
            case, target, id=f"{name}-{target}", marks=() if name in everywhere else pytest.mark.once
        )
        for number, (name, case) in enumerate(table.items())
        for turn, target in enumerate(simt.TARGETS)
        if name in everywhere or number % len(simt.TARGETS) == turn
    ]
    return pytest.mark.parametrize(("case", "target"), parameters)
