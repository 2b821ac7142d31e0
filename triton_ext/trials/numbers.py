"""Reads bytes as the numbers that a signature says they are, on the device that holds them.

The arithmetic uses only what torch and NumPy have in common, so that a virtual GPU needs no torch.
"""

import math
import re
import sys
from typing import Any, NamedTuple

import numpy as np

Array = Any
"""Torch's or NumPy's."""


def library_of(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def converted(array: Array, dtype: str) -> Array:
    library = library_of(array)
    return library.asarray(array, dtype=getattr(library, dtype), device=array.device)


def _viewed(array: Array, dtype: str) -> Array:
    return array.view(getattr(library_of(array), dtype))


class Kind(NamedTuple):
    bits: int
    mantissa: int = 0
    """Its stored bits, or 0 for an integer."""
    bias: int = 0
    is_signed: bool = True
    nans: tuple[int, ...] = ()
    """The raw values of an 8-bit float that are no number."""

    def raw(self, content: Array) -> Array:
        """Take bytes, and return each element's bits as a signed integer, in the same memory."""
        return _viewed(content, f"int{self.bits}")

    @np.errstate(all="ignore")
    def values(self, raw: Array) -> Array:
        """Return float64 or int64. The upper half of `u64` reads as negative."""
        if not self.mantissa:
            wide = converted(raw, "int64")
            return wide if self.is_signed or self.bits == 64 else wide % 2**self.bits
        if self is BF16:
            raw = converted(raw, "int32") << 16
        elif self is _E5M2:
            raw = converted(raw, "int16") << 8
        elif self.bits == 8:
            return self._values_of_fp8(raw)
        return converted(_viewed(raw, f"float{8 * raw.itemsize}"), "float64")

    def _values_of_fp8(self, raw: Array) -> Array:
        size, steps = converted(raw & 127, "float64"), 2**self.mantissa
        exponent, fraction = size // steps, size % steps
        is_normal = converted(exponent > 0, "float64")
        size = (is_normal + fraction / steps) * 2.0 ** (exponent + 1 - is_normal - self.bias)
        for nan in self.nans:
            size = library_of(raw).where(raw == nan, math.nan, size)
        return library_of(raw).where(raw < 0, -size, size)


BYTE = Kind(8, is_signed=False)
BF16 = Kind(16, 7, 127)
_E5M2 = Kind(8, 2, 15)
_FLOATS = {
    "fp64": Kind(64, 52, 1023),
    "fp32": Kind(32, 23, 127),
    "fp16": Kind(16, 10, 15),
    "bf16": BF16,
    "fp8e4nv": Kind(8, 3, 7, nans=(127, -1)),
    "fp8e4b8": Kind(8, 3, 8, nans=(-128,)),
    "fp8e4b15": Kind(8, 3, 15),
    "fp8e5": _E5M2,
    "fp8e5b16": Kind(8, 2, 16, nans=(-128,)),
}


def element_of(argument: str) -> str:
    """Take an entry of a signature, such as `*fp32` or `tensordesc<bf16[64, 32]>`."""
    found = re.search(r"fp\w+|bf16|[iu]\d+", argument.partition("<")[2] or argument)
    return found[0] if found else "u8"


def kind_of(argument: str) -> Kind:
    if (element := element_of(argument)) in _FLOATS:
        return _FLOATS[element]
    return Kind(max(int(element[1:]), 8), is_signed=element[0] == "i") if element[0] in "iu" else BYTE
