"""What LLVM's pure instructions and intrinsics compute, as functions of scalar values."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce

import numpy as np

from .arrays import Array
from .errors import UnknownInstruction
from .values import Operation, Type, from_real, signed, to_real, wrap


def _total(terms: Iterable[Array]) -> Array:
    return reduce(np.add, terms)


def _truncating_divide(a: Array, b: Array) -> Array:
    quotient: Array = (a - np.fmod(a, b)) // b
    return quotient


def _bit_length(value: Array) -> Array:
    return _total(((value >> shift) != 0).astype(np.uint8) for shift in range(8 * value.itemsize))


def _reverse(value: Array, bits: int, unit: int) -> Array:
    ones = (1 << unit) - 1
    return _total((value >> at & ones) << (bits - unit - at) for at in range(0, bits, unit))


def _funnel_left(high: Array, low: Array, amount: Array, bits: int) -> Array:
    shifted: Array = high << amount % bits | low >> (bits - amount % bits)
    return shifted


def _funnel_right(high: Array, low: Array, amount: Array, bits: int) -> Array:
    shifted: Array = low >> amount % bits | high << (bits - amount % bits)
    return shifted


def _fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    return a.astype(np.float64) * b + c


_UNSIGNED: dict[str, Callable[..., Array]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "umin": np.minimum,
    "umax": np.maximum,
    "ctpop": lambda a: _total(a >> shift & 1 for shift in range(8 * a.itemsize)),
    "usub.sat": lambda a, b: a - np.minimum(a, b),
}
_SIGNED: dict[str, Callable[..., Array]] = {
    "sdiv": _truncating_divide,
    "srem": np.fmod,
    "ashr": operator.rshift,
    "smin": np.minimum,
    "smax": np.maximum,
    "abs": lambda a, _: np.abs(a),
}
_BITWISE: dict[str, Callable[..., Array]] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_WIDTH_DEPENDENT: dict[str, Callable[..., Array]] = {
    "ctlz": lambda a, _, bits: bits - _bit_length(a),
    "cttz": lambda a, _, bits: np.minimum(_bit_length(~a & (a - 1)), bits),
    "bitreverse": lambda a, bits: _reverse(a, bits, 1),
    "bswap": lambda a, bits: _reverse(a, bits, 8),
    "fshl": _funnel_left,
    "fshr": _funnel_right,
}
_REAL: dict[str, Callable[..., Array]] = {
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "fdiv": operator.truediv,
    "frem": np.fmod,
    "fneg": operator.neg,
    "fma": _fused_multiply_add,
    "fmuladd": _fused_multiply_add,
    "fabs": np.abs,
    "copysign": np.copysign,
    "minnum": np.fmin,
    "maxnum": np.fmax,
    "minimumnum": np.fmin,
    "maximumnum": np.fmax,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "roundeven": np.rint,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "rcp": np.reciprocal,
    "exp": np.exp,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "canonicalize": np.copy,
}
_ORDER: dict[str, Callable[..., Array]] = {
    "eq": operator.eq,
    "ne": lambda a, b: (a < b) | (a > b),
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


def operation(name: str, type: Type) -> Operation:
    """Return the function for an opcode or a generic intrinsic, on scalars of `type`."""
    if type.kind != "int":
        if name == "ldexp":
            return lambda a, power: np.ldexp(a, signed(power))
        if name in _REAL:
            real = _REAL[name]
            return lambda *operands: from_real(real(*(to_real(x, type) for x in operands)), type)
    elif name in _BITWISE:
        return _BITWISE[name]
    elif name in _SIGNED:
        return lambda a, b: wrap(_SIGNED[name](signed(a, type.bits), signed(b, type.bits)), type)
    elif name in _WIDTH_DEPENDENT:
        return lambda *operands: wrap(_WIDTH_DEPENDENT[name](*operands, type.bits), type)
    elif name in _UNSIGNED:
        unsigned = _UNSIGNED[name]
        if type.bits == 1:
            return lambda *operands: wrap(unsigned(*(x.view(np.uint8) for x in operands)), type)
        return unsigned if type.bits in (8, 16, 32, 64) else lambda *operands: wrap(unsigned(*operands), type)
    raise UnknownInstruction(f"{name} on {type.kind}{type.bits}")


def vector_reduction(name: str, type: Type) -> Operation:
    """Return `llvm.vector.reduce.<name>`; the float sum and product take a start value first."""
    combine = operation({"fmax": "maxnum", "fmin": "minnum"}.get(name, name), type)
    return lambda *operands: reduce(combine, [*operands[:-1], *operands[-1]])


def with_overflow(name: str, type: Type) -> Operation:
    """Return `llvm.<name>.with.overflow`, for a name such as sadd or umul."""
    compute = _UNSIGNED[name[1:]]

    def exact(value: Array) -> Array:
        return (signed(value, type.bits) if name[0] == "s" else value).astype(object)

    return lambda a, b: [result := wrap(compute(a, b), type), compute(exact(a), exact(b)) != exact(result)]


def integer_comparison(predicate: str, type: Type) -> Operation:
    compare = operator.ne if predicate == "ne" else _ORDER[predicate[-2:]]
    if predicate[0] == "s":
        return lambda a, b: compare(signed(a, type.bits), signed(b, type.bits))
    return compare


def float_comparison(predicate: str, type: Type) -> Operation:
    def compare(a: Array, b: Array) -> Array:
        a, b = to_real(a, type), to_real(b, type)
        unordered = np.isnan(a) | np.isnan(b)
        if predicate in ("ord", "uno"):
            return unordered ^ (predicate == "ord")
        holds = _ORDER[predicate[1:]](a, b)
        return holds | unordered if predicate[0] == "u" else holds

    return compare


def float_class(value: Array, classes: Array) -> Array:
    """Return `llvm.is.fpclass`, whose bits run from the two NaNs, then from -inf up to +inf."""
    size = np.abs(value)
    magnitude = (size > 0).astype(int) + (size >= np.finfo(value.dtype).tiny) + np.isinf(size)
    bit = np.where(np.isnan(value), 1, np.where(np.signbit(value), 5 - magnitude, 6 + magnitude))
    return (classes >> bit & 1).astype(bool)


def conversion(opcode: str, source: Type, target: Type) -> Operation:
    if opcode in ("trunc", "zext", "ptrtoint", "ptrtoaddr", "inttoptr"):
        return lambda a: wrap(a, target)
    if opcode == "sext":
        return lambda a: wrap(signed(a, source.bits), target)
    if opcode in ("fpext", "fptrunc", "uitofp"):
        return lambda a: from_real(to_real(a, source), target)
    if opcode == "sitofp":
        return lambda a: from_real(signed(a, source.bits), target)
    if opcode in ("fptosi", "fptoui"):
        return lambda a: wrap(to_real(a, source).astype(np.int64), target)
    raise UnknownInstruction(opcode)


def atomic_operation(name: str, type: Type) -> Operation:
    """Return the new value of a location, given its old one and the operands of an `atomicrmw`."""
    if name == "xchg":
        return lambda _, value: value
    if name == "cmpxchg":
        return lambda old, expected, value: np.where(old == expected, value, old)
    return operation({"max": "smax", "min": "smin", "fmax": "maxnum", "fmin": "minnum"}.get(name, name), type)


def select_byte(low: Array, high: Array, index: Array) -> Array:
    """Return byte `index` of the eight that two 32-bit words make."""
    return np.where(index & 4, high, low) >> 8 * (index & 3) & 0xFF
