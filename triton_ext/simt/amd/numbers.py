"""AMD's intrinsics that compute within one lane."""

from functools import cache
from typing import Any

import numpy as np

from .. import arithmetic, values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..rounding import flushed
from ..values import NAMED_TYPES, Operation, Value
from .rules import Rules, immediates

_TRANSCENDENTALS = {"rsq": "rsqrt", "rcp": "rcp", "sqrt": "sqrt", "exp2": "exp2", "log": "log2"}
# The hardware holds this many bits of 2 / pi.
_TABLE_BITS = 1200


def transcendental(name: str, type: values.Type) -> Operation:
    """Those of float32 take and give no subnormal numbers, in any mode."""
    function = arithmetic.operation(_TRANSCENDENTALS[name], type)
    return (lambda number: flushed(function(flushed(number)))) if type.bits == 32 else function


def median(a: Array, b: Array, c: Array) -> Array:
    """With a NaN among them, this is the least of the others."""
    middle = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return np.where(np.isnan(middle), np.fmin(np.fmin(a, b), c), middle)


def permute_bytes(high: Array, low: Array, selector: Array) -> Array:
    result: Array = np.zeros(1, np.uint32)
    for place in range(4):
        index = selector >> 8 * place & 0xFF
        byte = arithmetic.select_byte(low, high, index)
        if (index >= 8).any():
            sign = (arithmetic.select_byte(low, high, 2 * (index & 3) + 1) >> 7) * 0xFF
            choices: list[Any] = [byte, sign, np.uint32(0)]
            byte = np.select([index < 8, index < 12, index == 12], choices, np.uint32(0xFF))
        result = result | byte << 8 * place
    return result


@cache
def _two_over_pi() -> Array:
    """Return the 53 bits of 2 / pi that start at each place after the point."""
    one = 1 << _TABLE_BITS + 64

    def arctangent(inverse: int) -> int:
        return sum((1 - n % 4 // 2 * 2) * (one // (n * inverse**n)) for n in range(1, _TABLE_BITS // 2, 2))

    bits = (one << _TABLE_BITS + 1) // (16 * arctangent(5) - 4 * arctangent(239))
    return np.array([(bits << at + 53 >> _TABLE_BITS) % 2**53 for at in range(_TABLE_BITS + 1)], np.float64)


def _range_reduction_bits(number: Array, segment: Array) -> Array:
    """`trig.preop` skips the bits of 2 / pi whose product with `number` is a whole count of turns."""
    exponent = (number.view(np.int64) >> 52) & 0x7FF
    start = 53 * (segment & 31) + np.maximum(exponent - 1077, 0)
    scaled: Array = np.ldexp(_two_over_pi().take(start, mode="clip"), 128 * (exponent >= 1968) - 53 - start)
    return scaled


def _dot_of_pairs(_: Machine, instruction: Instruction, brain: str) -> Operation:
    if any(immediates(instruction, 3)):
        raise UnknownInstruction(f"{instruction.detail} with a clamp")
    element = NAMED_TYPES["bfloat" if brain else "half"]

    def dot(left: list[Array], right: list[Array], start: Array, *_: Array) -> Value:
        a, b, c, d = (values.to_real(part, element).astype(np.float64) for part in (*left, *right))
        return values.from_real(a * c + b * d + values.to_real(start, instruction.type), instruction.type)

    return dot


def _dot_of_bytes(_: Machine, instruction: Instruction, sign: str) -> Operation:
    (clamps,), limits = immediates(instruction, 3), np.iinfo(np.int32 if sign == "s" else np.uint32)

    def read(word: Array, element: Any) -> Array:
        return np.array(np.ascontiguousarray(word).view(element).reshape(len(word), -1), np.int64)

    def dot(left: Array, right: Array, start: Array, _: Array) -> Array:
        byte = np.int8 if sign == "s" else np.uint8
        total: Array = (read(left, byte) * read(right, byte)).sum(axis=1) + start.view(limits.dtype)
        return (total.clip(limits.min, limits.max) if clamps else total).astype(np.uint32)

    return dot


RULES: Rules = {
    f"({'|'.join(_TRANSCENDENTALS)})": lambda _, call, name: transcendental(name, call.type),
    "fmed3": lambda *_: median,
    "perm": lambda *_: permute_bytes,
    r"trig\.preop": lambda *_: _range_reduction_bits,
    r"fdot2(\.(?:f32|bf16)\.bf16)?": _dot_of_pairs,
    "([su])dot4": _dot_of_bytes,
}
