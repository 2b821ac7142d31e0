"""Float results that are rounded once, in any direction. The modes have PTX's names.

An exact result is held as the nearest float64 and an excess, of which only the sign matters.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from .arrays import Array
from .values import Type, from_real, wrap


def _half_away(number: Array) -> Array:
    whole = np.trunc(number)
    return np.where(np.abs(number - whole) >= 0.5, whole + np.sign(number), whole)


TO_INTEGRAL: dict[str, Callable[[Array], Array]] = {
    "rn": np.rint,
    "rna": _half_away,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
}
# The bits of the fraction, and the exponent of the largest number.
TF32 = 10, 127
_SHAPES = {("float", 16): (10, 15), ("bfloat", 16): (7, 127), ("float", 32): (23, 127)}
_SMALLEST_NORMAL = {2: 2.0**-14, 4: 2.0**-126, 8: 2.0**-1022}
_EXCESS: dict[str, Callable[..., Any]] = {
    "mul": lambda result, a, b: a * b - result,
    "fma": lambda result, a, b, c: a * b + c - result,
    "div": lambda result, a, b: a / b - result,
    "sqrt": lambda result, a: a - result * result,
}


def shape_of(type: Type) -> tuple[int, int]:
    return _SHAPES[type.kind, type.bits]


def largest(shape: tuple[int, int]) -> float:
    return (2 - 2.0 ** -shape[0]) * 2.0 ** shape[1]


def flushed(number: Array) -> Array:
    """Turn denormals into zeros of their sign."""
    is_small = np.abs(number) < _SMALLEST_NORMAL[number.itemsize]
    return number * ~is_small if is_small.any() else number


def narrowed(number: Array, shape: tuple[int, int], mode: str) -> Array:
    """Round a float64 to one that a narrower format can hold."""
    step = np.maximum(np.frexp(number)[1] - 1, 1 - shape[1]) - shape[0]
    result, limit = np.ldexp(TO_INTEGRAL[mode](np.ldexp(number, -step)), step), largest(shape)
    stays_finite = np.isfinite(number) & {"rz": True, "rm": number > 0, "rp": number < 0}.get(mode, False)
    return np.where(
        np.abs(result) > limit, np.copysign(np.where(stays_finite, limit, np.inf), number), result
    )


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _stepped(nearest: Array, excess: Array, wanted: Array) -> Array:
    return np.where(wanted & (np.abs(excess) > 0), np.nextafter(nearest, excess * np.inf), nearest)


def _to_odd(nearest: Array, excess: Array) -> Array:
    """An odd last bit records that there was an excess, so that rounding again does no harm."""
    return _stepped(nearest, excess, nearest.view(np.uint64) & 1 == 0)


def _rounded(nearest: Array, excess: Array, type: Type, mode: str) -> Array:
    if type.bits < 64:
        return from_real(narrowed(_to_odd(nearest, excess), shape_of(type), mode), type)
    if mode == "rn":
        return nearest
    upwards = np.signbit(nearest) if mode == "rz" else mode == "rp"
    return _stepped(nearest, excess, (excess > 0) == upwards)


def to_float(number: Array, type: Type, mode: str = "rn") -> Array:
    """Convert floats or integers."""
    if mode == "rn" and (type.kind == "float" or number.itemsize <= 2 or number.dtype == np.float32):
        return from_real(number, type)
    if number.dtype.kind == "f" or number.itemsize < 8:
        return _rounded(number.astype(np.float64), np.zeros(1), type, mode)
    return _rounded(*_two_sum((number >> 32) * 2.0**32, (number & 0xFFFFFFFF) * 1.0), type, mode)


def to_integer(number: Array, type: Type, is_signed: bool) -> Array:
    """Drop the fraction and clamp to the type's range. NaN gives zero."""
    top, number = 1 << type.bits - is_signed, number.astype(np.float64)
    inside = np.clip(np.where(np.isnan(number), 0, number), -top * is_signed, np.nextafter(float(top), 0))
    return wrap(np.where(number >= top, top - 1, inside.astype(np.int64 if is_signed else np.uint64)), type)


def _halves(number: Array) -> tuple[Array, Array]:
    scaled = number * (2.0**27 + 1)
    high = scaled - (scaled - number)
    return high, number - high


def _nearest(exact: Fraction) -> float:
    try:
        return float(exact)
    except OverflowError:
        return np.inf if exact > 0 else -np.inf


def _fused_doubles(a: Array, b: Array, c: Array) -> Array:
    """Sum the product's two exact parts and `c`, rounding the small terms to odd."""
    a, b, c = np.broadcast_arrays(a, b, c)
    product, (a_high, a_low), (b_high, b_low) = a * b, _halves(a), _halves(b)
    rest = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, excess = _two_sum(c, product)
    result: Array = total + _to_odd(*_two_sum(excess, rest))
    ordinary = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    result = np.where(ordinary, np.where(np.isfinite(c), result, c), total)
    # The parts are not exact near the ends of the range.
    for at in np.flatnonzero(ordinary & np.isfinite(c) & ~(np.isfinite(result) & (abs(product) > 2.0**-900))):
        result[at] = _nearest(Fraction(a[at]) * Fraction(b[at]) + Fraction(c[at]))
    return result


def fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """Return a float64 that rounds to nearest, in the operands' type, as the exact result would."""
    if a.dtype == np.float64:
        return _fused_doubles(a, b, c)
    product = a.astype(np.float64) * b
    total: Array = product + c
    # Rounding twice can go wrong only where the first rounding lost something, and left the low bits zero.
    suspects = total.view(np.uint64).astype(np.uint32) << 4 == 0
    if suspects.any() and (suspects & ((total - product != c) | (total - c != product))).any():
        return _to_odd(*_two_sum(product, c.astype(np.float64)))
    return total


def _excess(name: str, nearest: Array, operands: list[Array]) -> Array:
    operands = list(np.broadcast_arrays(*operands))
    finite = np.isfinite(operands).all(axis=0) & (operands[-1] != 0 if name == "div" else True)
    excess = np.where(finite & np.isinf(nearest), -nearest, 0)
    for at in np.flatnonzero(finite & np.isfinite(nearest)):
        exact = _EXCESS[name](Fraction(nearest[at]), *(Fraction(operand[at]) for operand in operands))
        excess[at] = (exact > 0) - (exact < 0)
    return excess


def directed(name: str, type: Type, mode: str, *numbers: Array) -> Array:
    """Return the result of mul, fma, div or sqrt. A sum is an fma with a factor of one."""
    operands = [number.astype(np.float64) for number in numbers]
    if name == "fma" and mode == "rm":
        # An exact sum of zero is negative in this mode alone.
        opposite = directed(name, type, "rp", -operands[0], operands[1], -operands[2])
        return opposite ^ 0x8000 if type.kind == "bfloat" else -opposite
    if name == "fma" and type.bits < 64:
        return _rounded(*_two_sum(operands[0] * operands[1], operands[2]), type, mode)
    compute: Any = {"mul": np.multiply, "fma": _fused_doubles, "div": np.divide, "sqrt": np.sqrt}[name]
    nearest = compute(*operands)
    # An inexact quotient or root of narrow numbers is never close enough to a narrow number to round to it.
    return _rounded(nearest, _excess(name, nearest, operands) if type.bits == 64 else np.zeros(1), type, mode)
