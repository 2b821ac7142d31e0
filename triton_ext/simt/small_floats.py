"""The 8-bit and 4-bit float formats: what each code stands for, and the code nearest to a number."""

from typing import NamedTuple

import numpy as np

from .arrays import Array


class Format(NamedTuple):
    table: Array  # the float32 that each code stands for
    fraction_bits: int
    lowest_exponent: int  # of a normal number
    largest: int  # the code of the largest finite number
    overflow: int  # the code of what lies beyond it
    nan: int
    sign: int

    def decode(self, codes: Array) -> Array:
        """Return float32. Bits above the format's width are ignored."""
        numbers: Array = self.table[codes & len(self.table) - 1]
        return numbers

    def encode(self, numbers: Array, saturate: bool) -> Array:
        """Return uint8, rounded to nearest, ties to even. `saturate` clamps infinities too, but not NaN."""
        size = np.nan_to_num(np.abs(numbers.astype(np.float64)), posinf=2.0**200)
        exponent = np.frexp(np.maximum(size, 2.0**self.lowest_exponent))[1] - 1
        steps = np.rint(np.ldexp(size, self.fraction_bits - exponent)).astype(int)
        codes = (exponent - self.lowest_exponent << self.fraction_bits) + steps
        if not self.sign:  # e8m0 has no zero, so its smallest normal number has code 0
            codes = np.maximum(codes - 1, 0)
        codes = np.where(codes > self.largest, self.largest if saturate else self.overflow, codes)
        has_sign = np.signbit(numbers) & ((codes != 0) | (self.nan != self.sign))
        return np.where(np.isnan(numbers), self.nan, codes | has_sign * self.sign).astype(np.uint8)


def _format(
    exponent_bits: int, fraction_bits: int, bias: int, largest: int, overflow: int, nan: int
) -> Format:
    sign = 1 << exponent_bits + fraction_bits
    exponent, fraction = np.divmod(np.arange(sign), 1 << fraction_bits)
    size = ((exponent > 0) + fraction / (1 << fraction_bits)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    size[largest + 1 :] = np.nan
    if largest < overflow < nan:
        size[overflow] = np.inf
    table = np.concatenate([size, -size]).astype(np.float32)
    if nan == sign:
        table[nan] = np.nan
    return Format(table, fraction_bits, 1 - bias, largest, overflow, nan, sign)


_POWERS_OF_TWO = np.append(2.0 ** np.arange(-127, 128), np.nan).astype(np.float32)
FORMATS = {
    "e5m2": _format(5, 2, 15, 0x7B, 0x7C, 0x7F),
    "e4m3": _format(4, 3, 7, 0x7E, 0x7F, 0x7F),
    # gfx942's own formats have a NaN in place of the negative zero.
    "e5m2fnuz": _format(5, 2, 16, 0x7F, 0x80, 0x80),
    "e4m3fnuz": _format(4, 3, 8, 0x7F, 0x80, 0x80),
    # This has no NaN: one becomes the largest number, as in PTX.
    "e2m1": _format(2, 1, 1, 7, 7, 7),
    # The scale of a block. It has no sign, and a number's own is dropped.
    "e8m0": Format(_POWERS_OF_TWO, 0, -127, 0xFE, 0xFF, 0xFF, 0),
}
