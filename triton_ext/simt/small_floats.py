"""What each code of the 8-bit and 4-bit float formats stands for, as tables of float32."""

import numpy as np

from .arrays import Array


def _table(exponent_bits: int, fraction_bits: int, bias: int, specials: dict[int, float]) -> Array:
    exponent, fraction = np.divmod(np.arange(1 << exponent_bits + fraction_bits), 1 << fraction_bits)
    size = ((exponent > 0) + fraction / (1 << fraction_bits)) * 2.0 ** (np.maximum(exponent, 1) - bias)
    for code, number in specials.items():
        size[code] = number
    return np.concatenate([size, -size]).astype(np.float32)


E5M2 = _table(5, 2, 15, {0x7C: np.inf, 0x7D: np.nan, 0x7E: np.nan, 0x7F: np.nan})
E4M3 = _table(4, 3, 7, {0x7F: np.nan})
E2M1 = _table(2, 1, 1, {})
# gfx942's own format has a NaN in place of the negative zero.
E4M3_FNUZ = _table(4, 3, 8, {})
E4M3_FNUZ[0x80] = np.nan
