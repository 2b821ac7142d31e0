"""PTX's arithmetic on floats. The approximate instructions come out more accurate than a GPU's."""

from functools import partial

import numpy as np

from .. import arithmetic, rounding, values
from ..arrays import Array
from ..values import Operation, Type, from_real, to_real
from .forms import Form, allows, choice, on_pairs
from .statements import FLOATS, scalar_type

_MODES = "rn|rz|rm|rp"
# The name in `arithmetic`, the number of operands, and the modifiers.
_INSTRUCTIONS = {
    "add": ("fadd", 2, f"{_MODES} ftz sat"),
    "sub": ("fsub", 2, f"{_MODES} ftz sat"),
    "mul": ("fmul", 2, f"{_MODES} ftz sat"),
    "fma": ("fma", 3, f"{_MODES} ftz sat|relu"),
    "mad": ("fma", 3, f"{_MODES} ftz sat"),
    "div": ("fdiv", 2, f"{_MODES}|approx|full ftz"),
    "rcp": ("rcp", 1, f"{_MODES}|approx ftz"),
    "sqrt": ("sqrt", 1, f"{_MODES}|approx ftz"),
    "rsqrt": ("rsqrt", 1, "approx ftz"),
    "ex2": ("exp2", 1, "approx ftz"),
    "lg2": ("log2", 1, "approx ftz"),
    "sin": ("sin", 1, "approx ftz"),
    "cos": ("cos", 1, "approx ftz"),
    "tanh": ("tanh", 1, "approx"),
    "abs": ("fabs", 1, "ftz"),
    "neg": ("fneg", 1, "ftz"),
    "copysign": ("copysign", 2, ""),
    "min": ("minimum", 2, "ftz NaN xorsign abs"),
    "max": ("maximum", 2, "ftz NaN xorsign abs"),
}
_ONE = np.ones(1)
# Each as one of the four that `rounding.directed` has.
_DIRECTED: dict[str, Operation] = {
    "add": lambda a, b: ("fma", a, _ONE, b),
    "sub": lambda a, b: ("fma", a, _ONE, -b),
    "mad": lambda a, b, c: ("fma", a, b, c),
    "fma": lambda a, b, c: ("fma", a, b, c),
    "mul": lambda a, b: ("mul", a, b),
    "div": lambda a, b: ("div", a, b),
    "sqrt": lambda a: ("sqrt", a),
    "rcp": lambda a: ("div", _ONE, a),
}


def flush(value: Array, type: Type) -> Array:
    return from_real(rounding.flushed(to_real(value, type)), type)


def clamp(value: Array, type: Type, flags: frozenset[str]) -> Array:
    """Apply `.sat`, which also turns NaN into zero, or `.relu`, which does not."""
    if flags.isdisjoint(("sat", "relu")):
        return value
    number = to_real(value, type)
    if "sat" in flags:
        return from_real(np.where(number > 0, np.minimum(number, 1), 0), type)
    return from_real(np.where(number <= 0, 0, number), type)


def _directed(opcode: str, type: Type, mode: str, *operands: Array) -> Array:
    name, *numbers = _DIRECTED[opcode](*(to_real(operand, type) for operand in operands))
    return rounding.directed(name, type, mode, *numbers)


def _with_product_of_signs(pick: Operation, type: Type, a: Array, b: Array) -> Array:
    sign = 1 << type.bits - 1
    a, b = values.to_bits(a), values.to_bits(b)
    size = pick(values.from_bits(a & sign - 1, type), values.from_bits(b & sign - 1, type))
    return values.from_bits(values.to_bits(size) | (a ^ b) & sign, type)


def _high_word(number: Array) -> Array:
    return (number.view(np.uint64) >> 32 << 32).view(np.float64)


def _unflushed(opcode: str, flags: frozenset[str], type: Type) -> Operation:
    name = _INSTRUCTIONS[opcode][0]
    if mode := choice(flags, "rz|rm|rp"):
        return partial(_directed, opcode, type, mode)
    exact = arithmetic.operation(name + "num" * (opcode in ("min", "max") and "NaN" not in flags), type)
    if "xorsign" in flags:
        return partial(_with_product_of_signs, exact, type)
    if opcode == "copysign":
        return lambda sign, size: exact(size, sign)
    if opcode == "div" and "approx" in flags:
        # It multiplies by a reciprocal, which is flushed where the divisor is huge.
        return lambda a, b: np.where(np.abs(b) > 2.0**126, a * np.copysign(0, b), a / b)
    if type.bits == 64 and flags == {"approx", "ftz"}:
        return lambda a: _high_word(exact(_high_word(a)))
    return exact


def form(opcode: str, flags: frozenset[str], types: list[str]) -> Form | None:
    if opcode not in _INSTRUCTIONS or len(types) != 1 or types[0].removesuffix("x2") not in FLOATS:
        return None
    (_, count, allowed), type = _INSTRUCTIONS[opcode], scalar_type(types[0].removesuffix("x2"))
    if not allows(allowed, flags) or ("xorsign" in flags) != ("abs" in flags) or types[0] == "f64x2":
        return None
    function = _unflushed(opcode, flags, type)

    def compute(*operands: Array) -> Array:
        if "ftz" in flags:
            return clamp(flush(function(*(flush(x, type) for x in operands)), type), type, flags)
        return clamp(function(*operands), type, flags)

    single = Form(compute if flags & {"ftz", "sat", "relu"} else function, [type] * count)
    return on_pairs(single) if types[0].endswith("x2") else single
