"""A kernel together with everything needed to launch it and to judge its outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from examples.kernels.arrays import BF16, FLOATS, Array, map_arrays, widen

Arguments = dict[str, Any]
Outputs = dict[str, Array]

# |actual - expected| <= tolerance * (1 + |expected|). A layout changes the order of a reduction, which
# moves a sum of fp32 terms a little, and can move a narrower result to the next number.
TOLERANCES = {FLOATS["fp32"]: 1e-4, FLOATS["fp16"]: 2e-3, BF16: 1.6e-2}


@dataclass(frozen=True)
class Problem:
    kernel: Any
    arguments: Arguments  # constexprs included; launches work on copies
    # For each grid axis, its extent and the constexpr that says how much of it one program covers.
    cover: Sequence[tuple[int, str | None]]
    # Maps the arguments, widened to 64 bits, to the final contents of every array that the kernel writes.
    reference: Callable[[Any], Outputs]
    other_tiles: Sequence[Mapping[str, int]] = field(default_factory=list)  # for a benchmark to try

    def grid(self, arguments: Arguments) -> tuple[int, ...]:
        return tuple(-(-extent // arguments[tile]) if tile else extent for extent, tile in self.cover)

    def map_arrays(self, convert: Callable[[Array], Any]) -> Arguments:
        return map_arrays(self.arguments, convert)

    def expected(self) -> Outputs:
        return self.reference(SimpleNamespace(**self.map_arrays(widen)))

    def check(self, actual: Arguments, expected: Outputs) -> None:
        """Raise AssertionError unless the outputs are as expected and every other array is unchanged."""
        written = {id(self.arguments[name]) for name in expected}
        for name, before in self.arguments.items():
            if name in expected:
                tolerance = TOLERANCES.get(before.dtype, 0.0)
                found, wanted = widen(actual[name]), np.reshape(expected[name], before.shape)
                if tolerance:
                    np.testing.assert_allclose(found, wanted, tolerance, tolerance, err_msg=name)
                else:
                    np.testing.assert_array_equal(found, wanted, err_msg=name)
            elif isinstance(before, np.ndarray) and id(before) not in written:
                np.testing.assert_array_equal(widen(actual[name]), widen(before), err_msg=f"input {name}")


def padded(size: int) -> int:
    """Return the smallest tile that covers `size`."""
    return 1 << (size - 1).bit_length()


def row_tiles(*counts: int) -> list[dict[str, int]]:
    return [{"ROWS": count} for count in counts]
