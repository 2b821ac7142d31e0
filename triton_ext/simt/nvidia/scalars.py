"""Finds what a PTX instruction computes from its name, or from that of the intrinsic that stands for it."""

import re
from functools import cache

import numpy as np

from .. import values
from ..values import Operation, Type
from . import comparisons, conversions, floats, integers
from .forms import Form

_TYPE = re.compile(r"pred|([bus]|[bt]?f)\d+(x2)?|u?e\dm\dx\d")
_TYPE_NAMES = {"i": "s32", "ui": "u32", "ll": "s64", "ull": "u64", "s": "s16", "us": "u16"}
_TYPE_NAMES |= {"f": "f32", "d": "f64", "h": "f16", "f16": "f16", "bf16": "bf16", "tf32": "tf32"}
_ANY_TYPE = "|".join(_TYPE_NAMES)
_OPCODES = {"fabs": "abs", "fmin": "min", "fmax": "max", "mulhi": "mul.hi", "mul24": "mul24.lo"}
_OPCODES |= {
    "floor": "cvt.rmi",
    "ceil": "cvt.rpi",
    "trunc": "cvt.rzi",
    "round": "cvt.rni",
    "saturate": "cvt.sat",
}
_MOVES: dict[str, Operation] = {
    "d2i.lo": lambda number: number.view(np.uint64).astype(np.uint32),
    "d2i.hi": lambda number: (number.view(np.uint64) >> 32).astype(np.uint32),
    "lohi.i2d": lambda low, high: (high.astype(np.uint64) << 32 | low).view(np.float64),
}


@cache
def find(name: str) -> Form | None:
    opcode, *words = name.split(".")
    types = list(filter(_TYPE.fullmatch, words))
    flags = frozenset(words) - set(types)
    families = (floats, conversions, comparisons, integers)
    return next(filter(None, (family.form(opcode, flags, types) for family in families)), None)


def _as_instruction(name: str, type: Type) -> str:
    first, *words = name.replace(".nan", ".NaN").split(".")
    if match := re.fullmatch(f"({_ANY_TYPE})2({_ANY_TYPE})", first):
        target, source = _TYPE_NAMES[match[2]], _TYPE_NAMES[match[1]]
        words = [word + "i" * (target[0] in "us" and word != "ftz") for word in words]
        return ".".join(["cvt", *words, target, source])
    suffix = words.pop() if words and re.fullmatch(rf"{_ANY_TYPE}|(v\d)?b?f\d+(x2)?", words[-1]) else ""
    if type.kind == "int":
        type_name = _TYPE_NAMES.get(suffix, "b32")
    else:
        type_name = "bf16" if type.kind == "bfloat" else f"f{type.bits}"
    opcode = _OPCODES.get(first, first)
    return ".".join([opcode, *words, *[type_name] * (1 + opcode.startswith("cvt"))])


def intrinsic(name: str, type: Type) -> Operation | None:
    """Return the function for `llvm.nvvm.<name>`, whose result is of `type`."""
    if name in _MOVES:
        return _MOVES[name]
    element = type.scalar
    if element.kind not in ("int", "float", "bfloat") or not (form := find(_as_instruction(name, element))):
        return None
    # A conversion may give more bits than the intrinsic's type has, or a float where that has its bits.
    return values.per_element(
        lambda *given: values.from_bits(values.to_bits(form.compute(*given)), element), type
    )
