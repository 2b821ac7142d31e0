"""NumPy arrays of Triton's element types, bfloat16 among them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from triton_ext.simt.arrays import BF16, Array, bf16_bits, bf16_value

FLOATS: dict[str, np.dtype[Any]] = {"fp32": np.dtype(np.float32), "fp16": np.dtype(np.float16), "bf16": BF16}


def narrow(numbers: Array, dtype: DTypeLike) -> Array:
    """Return a contiguous array of `dtype`, which may be one of the names in FLOATS."""
    dtype = FLOATS[dtype] if isinstance(dtype, str) else dtype
    numbers = np.ascontiguousarray(numbers)
    return bf16_bits(numbers).view(BF16) if dtype == BF16 else numbers.astype(dtype)


def widen(array: Array) -> Array:
    """Return the same numbers as float64 or int64."""
    if array.dtype == BF16:
        array = bf16_value(array.view(np.uint16))
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def blank(shape: int | tuple[int, ...], dtype: DTypeLike = "fp32") -> Array:
    """Return an output array, filled with a number that shows an element was never written."""
    return narrow(np.full(shape, -99, np.int8), dtype)


def map_arrays(arguments: dict[str, Any], convert: Callable[[Array], Any]) -> dict[str, Any]:
    """Return the arguments with each array converted, once even if it is passed twice."""
    arrays = {id(value): value for value in arguments.values() if isinstance(value, np.ndarray)}
    converted = {key: convert(array) for key, array in arrays.items()}
    return {name: converted.get(id(value), value) for name, value in arguments.items()}


class Inputs:
    """A seeded source of input arrays."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)

    def normal(self, shape: int | tuple[int, ...], dtype: str = "fp32", mean: float = 0.0) -> Array:
        return narrow(self._random.standard_normal(shape, np.float32) + mean, dtype)

    def uniform(self, shape: int | tuple[int, ...], dtype: str = "fp32") -> Array:
        """Return numbers in [0.5, 1]."""
        return narrow(self._random.random(shape, np.float32) / 2 + 0.5, dtype)

    def integers(self, shape: int | tuple[int, ...], limit: int, dtype: DTypeLike = np.int32) -> Array:
        return narrow(self._random.integers(limit, size=shape, dtype=np.int32), dtype)
