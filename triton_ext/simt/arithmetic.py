"""What LLVM's pure instructions and intrinsics compute, as functions of scalar values."""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from . import rounding
from .arrays import Array
from .errors import UnknownInstruction
from .values import Operation, Type, from_real, integer, signed, to_bits, to_real, wrap


def truncating_divide(a: Array, b: Array) -> Array:
    quotient: Array = (a - np.fmod(a, b)) // b
    return quotient


def bit_length(value: Array) -> Array:
    for shift in (1, 2, 4, 8, 16, 32):
        value = value | value >> shift
    length: Array = np.bitwise_count(value)
    return length


def _reverse(value: Array, bits: int, unit: int) -> Array:
    ones = (1 << unit) - 1
    return reduce(np.add, ((value >> at & ones) << (bits - unit - at) for at in range(0, bits, unit)))


def _with_ordered_zeros(pick: Operation, combine_signs: Operation) -> Operation:
    return lambda a, b: np.where(a == b, combine_signs(to_bits(a), to_bits(b)).view(a.dtype), pick(a, b))


def _saturating(compute: Operation, type: Type) -> Operation:
    top = 1 << type.bits - 1

    def clamped(*operands: Array) -> Array:
        exact = compute(*(signed(x, type.bits).astype(object if type.bits > 32 else int) for x in operands))
        return wrap(np.clip(exact, -top, top - 1), type)

    return clamped


def _on_wide_integers(name: str, type: Type) -> Operation:
    """Python's integers trap on a zero divisor and on a huge shift, even in a thread that is not active."""
    if name in ("shl", "lshr"):
        return lambda a, b: wrap(_UNSIGNED[name](a, b % type.bits), type)
    if name == "ashr":
        return lambda a, b: wrap(signed(a, type.bits) >> b % type.bits, type)
    if name in ("udiv", "urem"):
        return lambda a, b: _UNSIGNED[name](a, np.maximum(b, 1))
    if name in ("add", "sub", "mul", "umin", "umax"):
        return lambda a, b: wrap(_UNSIGNED[name](a, b), type)
    raise UnknownInstruction(f"{name} on int{type.bits}")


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
    "ctpop": lambda a: np.bitwise_count(a).astype(a.dtype),
    "usub.sat": lambda a, b: a - np.minimum(a, b),
}
_SIGNED: dict[str, Callable[..., Array]] = {
    "sdiv": truncating_divide,
    "srem": np.fmod,
    "ashr": operator.rshift,
    "smin": np.minimum,
    "smax": np.maximum,
    "abs": lambda a, _: np.abs(a),
}
_BITWISE: dict[str, Callable[..., Array]] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
_WIDTH_DEPENDENT: dict[str, Callable[..., Array]] = {
    "ctlz": lambda a, _, bits: bits - bit_length(a),
    "cttz": lambda a, _, bits: np.minimum(bit_length(~a & (a - 1)), bits),
    "bitreverse": lambda a, bits: _reverse(a, bits, 1),
    "bswap": lambda a, bits: _reverse(a, bits, 8),
    "uadd.sat": lambda a, b, bits: a + np.minimum(b, (1 << bits) - 1 - a),
    "fshl": lambda high, low, amount, bits: high << amount % bits | low >> (bits - amount % bits),
    "fshr": lambda high, low, amount, bits: low >> amount % bits | high << (bits - amount % bits),
}
_AS_IN_NUMPY = (
    *("copysign", "floor", "ceil", "trunc", "rint", "sqrt"),
    *("pow", "exp", "exp2", "log", "log2", "log10", "sin", "cos", "tan", "tanh"),
)
_REAL: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY},
    "fadd": operator.add,
    "fsub": operator.sub,
    "fmul": operator.mul,
    "fdiv": operator.truediv,
    "frem": np.fmod,
    "fneg": operator.neg,
    "fma": rounding.fused_multiply_add,
    "fmuladd": rounding.fused_multiply_add,
    "fabs": np.abs,
    "minnum": np.fmin,
    "maxnum": np.fmax,
    "minimumnum": _with_ordered_zeros(np.fmin, operator.or_),
    "maximumnum": _with_ordered_zeros(np.fmax, operator.and_),
    "minimum": _with_ordered_zeros(np.minimum, operator.or_),
    "maximum": _with_ordered_zeros(np.maximum, operator.and_),
    "roundeven": np.rint,
    "nearbyint": np.rint,
    "round": rounding.TO_INTEGRAL["rna"],
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "rcp": np.reciprocal,
    "exp10": lambda a: 10 ** a.astype(np.float64),
    "canonicalize": np.copy,
}
# By way of float32, these would not keep the bits of a bfloat's NaN.
_SIGN_BIT: dict[str, Callable[..., Array]] = {
    "fneg": lambda a: a ^ 0x8000,
    "fabs": lambda a: a & 0x7FFF,
    "copysign": lambda a, b: a & 0x7FFF | b & 0x8000,
}
_ORDER: dict[str, Callable[..., Array]] = {
    "eq": operator.eq,
    "ne": lambda a, b: (a < b) | (a > b),
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
_EXTREMES = {"max": "smax", "min": "smin", "fmax": "maxnum", "fmin": "minnum"}
_EXTREMES |= {"fmaximum": "maximum", "fminimum": "minimum"}
_ATOMIC: dict[str, Operation] = {
    "xchg": lambda _, value: value,
    "cmpxchg": lambda old, expected, value: np.where(old == expected, value, old),
    "nand": lambda old, value: ~(old & value),
    "uinc_wrap": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "udec_wrap": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
}


def operation(name: str, type: Type) -> Operation:
    """Return the function for an opcode or a generic intrinsic, on scalars of `type`."""
    if type.kind != "int":
        if name == "ldexp":
            return lambda a, power: from_real(np.ldexp(to_real(a, type), signed(power)), type)
        if type.kind == "bfloat" and name in ("fma", "fmuladd"):
            return lambda *operands: rounding.to_float(
                _REAL[name](*(to_real(x, type) for x in operands)), type
            )
        if type.kind == "bfloat" and name in _SIGN_BIT:
            return _SIGN_BIT[name]
        if name in _REAL:
            real = _REAL[name]
            return lambda *operands: from_real(real(*(to_real(x, type) for x in operands)), type)
    elif name in _BITWISE:
        return _BITWISE[name]
    elif type.bits > 64:
        return _on_wide_integers(name, type)
    elif name in ("sadd.sat", "ssub.sat"):
        return _saturating(_UNSIGNED[name[1:4]], type)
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
    combine = operation(_EXTREMES.get(name, name), type)
    return lambda *operands: reduce(combine, [*operands[:-1], *operands[-1]])


def integer_comparison(predicate: str, type: Type) -> Operation:
    compare = operator.ne if predicate == "ne" else _ORDER[predicate[-2:]]
    if predicate[0] == "s":
        return lambda a, b: compare(signed(a, type.bits), signed(b, type.bits))
    return compare


def float_comparison(predicate: str, type: Type) -> Operation:
    if predicate in ("true", "false"):
        return lambda *_: np.array([predicate == "true"])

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
    is_quiet = to_bits(value) >> np.finfo(value.dtype).nmant - 1 & 1 == 1
    bit = np.where(np.isnan(value), is_quiet, np.where(np.signbit(value), 5 - magnitude, 6 + magnitude))
    return wrap(classes >> bit, integer(1))


def conversion(opcode: str, source: Type, target: Type) -> Operation:
    if opcode in ("trunc", "zext", "ptrtoint", "ptrtoaddr", "inttoptr"):
        return lambda a: wrap(a, target)
    if opcode == "sext":
        return lambda a: wrap(signed(a, source.bits), target)
    if max(source.bits, target.bits) > 64:
        raise UnknownInstruction(f"{opcode} with integers of over 64 bits")
    if opcode in ("fpext", "fptrunc", "uitofp"):
        return lambda a: rounding.to_float(to_real(a, source), target)
    if opcode == "sitofp":
        return lambda a: rounding.to_float(signed(a, source.bits), target)
    if opcode in ("fptosi", "fptoui"):
        # Out of range the result is poison. GPUs clamp it, to a register's width.
        register = integer(max(target.bits, 32))
        return lambda a: wrap(rounding.to_integer(to_real(a, source), register, opcode == "fptosi"), target)
    if opcode in ("fptosi.sat", "fptoui.sat"):
        return lambda a: rounding.to_integer(to_real(a, source), target, opcode == "fptosi.sat")
    raise UnknownInstruction(opcode)


def atomic_operation(name: str, type: Type) -> Operation:
    """Return the new value of a location, given its old one and the operands of an `atomicrmw`."""
    return _ATOMIC.get(name) or operation(_EXTREMES.get(name, name), type)


def select_byte(low: Array, high: Array, index: Array) -> Array:
    """Return byte `index` of the eight that two 32-bit words make."""
    return np.where(index & 4, high, low) >> 8 * (index & 3) & 0xFF
