"""NumPy's arrays as the executor takes them, with bfloat16 added."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# NumPy has no bfloat16. A one-field record holds its bits, and refuses arithmetic on them.
BF16 = np.dtype([("bf16", np.uint16)])


def bf16_bits(numbers: Array) -> Array:
    """Round to the nearest bfloat16, ties to even."""
    bits = numbers.astype(np.float32).view(np.uint32)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(numbers), 0x7FFF, rounded).astype(np.uint16)


def bf16_value(bits: Array) -> Array:
    return (bits.astype(np.uint32) << 16).view(np.float32)
