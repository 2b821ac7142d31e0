"""Reads bytes as the numbers that a signature says they are, and knows how finely each kind rounds."""

import re
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]
NUDGE_BITS = 6
"""A nudge changes a float from its sixth bit on, which all but the 8-bit kinds have."""


class Kind(NamedTuple):
    bits: int
    mantissa: int = 0
    """Its stored bits, or 0 for an integer."""
    bias: int = 0
    tolerance: float = 0
    """The relative error that another reduction order may cause: a few ulps of a narrow float."""
    is_signed: bool = True

    def raw(self, content: bytes) -> Array:
        return np.frombuffer(content, f"u{self.bits // 8}")

    def values(self, raw: Array) -> Array:
        if not self.mantissa:
            return raw.view(f"i{self.bits // 8}") if self.is_signed else raw
        if self.bits == 8:
            # Infinities and NaNs read as the largest numbers, which is enough to tell them from others.
            exponent, fraction = (raw >> self.mantissa) % (128 >> self.mantissa), raw % (1 << self.mantissa)
            digits = (exponent > 0) + fraction / (1 << self.mantissa)
            scale = 2.0 ** (np.maximum(exponent, 1.0) - self.bias)
            return np.asarray(np.where(raw < 128, digits, -digits) * scale)
        if self is BF16:
            return (raw.astype(np.uint32) << 16).view(np.float32).astype(np.float64)
        return raw.view(f"f{self.bits // 8}").astype(np.float64)

    def nudged(self, raw: Array, random: np.random.Generator) -> Array:
        """Return the floats with their low bits scrambled. Zeros and infinities stay."""
        values = self.values(raw)
        flips = random.integers(0, 2 << (self.mantissa - NUDGE_BITS), raw.size, raw.dtype)
        return np.asarray(raw ^ flips * (np.isfinite(values) & (values != 0)), raw.dtype)


BYTE = Kind(8, is_signed=False)
BF16, _FP16, _FP32 = Kind(16, 7, 127, 2e-2), Kind(16, 10, 15, 3e-3), Kind(32, 23, 127, 1e-4)
_FLOATS = {
    "fp64": Kind(64, 52, 1023, 1e-12),
    "fp32": _FP32,
    "fp16": _FP16,
    "bf16": BF16,
    "fp8e4nv": Kind(8, 3, 7, 0.13),
    "fp8e4b8": Kind(8, 3, 8, 0.13),
    "fp8e4b15": Kind(8, 3, 15, 0.13),
    "fp8e5": Kind(8, 2, 15, 0.26),
    "fp8e5b16": Kind(8, 2, 16, 0.26),
}


def element_of(argument: str) -> str:
    """Take an entry of a signature, such as `*fp32` or `tensordesc<bf16[64, 32]>`."""
    found = re.search(r"fp\w+|bf16|[iu]\d+", argument.partition("<")[2] or argument)
    return found[0] if found else "u8"


def kind_of(argument: str) -> Kind:
    if (element := element_of(argument)) in _FLOATS:
        return _FLOATS[element]
    return Kind(max(int(element[1:]), 8), is_signed=element[0] == "i") if element[0] in "iu" else BYTE


def tolerance_of(mantissa: int) -> float:
    """Return the tolerance of the coarsest of bf16, fp16 and fp32 that has this many mantissa bits."""
    return next((kind.tolerance for kind in (BF16, _FP16, _FP32) if mantissa <= kind.mantissa), 0)
