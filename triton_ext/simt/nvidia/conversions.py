"""PTX's `cvt`."""

import re

import numpy as np

from .. import rounding, small_floats, values
from ..arrays import Array
from ..values import NAMED_TYPES, WORD, Operation, Type, from_real, signed, to_real, wrap
from .floats import clamp
from .forms import Form, allows, choice, packed, unpacked
from .statements import FLOATS, scalar_type

_FLOAT, _LONG = NAMED_TYPES["float"], values.integer(64)
_SMALL = {"e4m3x2": ("e4m3", 8), "e5m2x2": ("e5m2", 8), "e2m1x2": ("e2m1", 4), "ue8m0x2": ("e8m0", 8)}
_MODES, _INTEGRAL = "rn|rz|rm|rp", "rni|rzi|rmi|rpi"


def extended(value: Array, type_name: str) -> Array:
    """A signed result fills a register that is wider than its type with its sign."""
    return wrap(signed(value), _LONG) if type_name[0] == "s" else value


def _number(type_name: str, flags: frozenset[str]) -> Operation:
    """Return what reads a source as a NumPy number."""
    if type_name == "f32" and "ftz" in flags:
        return rounding.flushed
    type = scalar_type(type_name)
    return signed if type_name[0] == "s" else lambda value: to_real(value, type)


def _clamped_integer(number: Array, type_name: str) -> Array:
    wanted = np.iinfo(f"{'u' if type_name[0] == 'u' else 'i'}{int(type_name[1:]) // 8}")
    held = np.iinfo(number.dtype)
    return np.clip(number, max(wanted.min, held.min), min(wanted.max, held.max))


def _to_integer(flags: frozenset[str], target: str, source: str) -> Operation | None:
    type = scalar_type(target)
    if source not in FLOATS:
        if not allows("sat", flags):
            return None
        return lambda number: extended(
            wrap(_clamped_integer(number, target) if flags else number, type), target
        )
    if not allows(f"{_INTEGRAL} ftz sat", flags) or not (mode := choice(flags, _INTEGRAL)):
        return None
    for_nan = 1 << type.bits - 1 if source == "f64" or type.bits == 64 else 0

    def convert(number: Array) -> Array:
        whole = rounding.to_integer(rounding.TO_INTEGRAL[mode[:2]](number), type, target[0] == "s")
        return extended(np.where(np.isnan(number), for_nan, whole), target)

    return convert


def _finite(number: Array, shape: tuple[int, int]) -> Array:
    return np.clip(number, -rounding.largest(shape), rounding.largest(shape))


def _to_float(flags: frozenset[str], type: Type) -> Operation | None:
    if not allows(f"{_MODES}|{_INTEGRAL} ftz sat|relu" + " satfinite" * (type.bits == 16), flags):
        return None
    mode, integral = choice(flags, _MODES, "rn"), choice(flags, _INTEGRAL)

    def convert(number: Array) -> Array:
        number = rounding.TO_INTEGRAL[integral[:2]](number) if integral else number
        number = _finite(number, rounding.shape_of(type)) if "satfinite" in flags else number
        result = clamp(rounding.to_float(number, type, mode), type, flags)
        if type.bits == 16:
            return np.where(np.isnan(to_real(result, type)), 0x7FFF, values.to_bits(result)).view(type.dtype)
        return rounding.flushed(result) if "ftz" in flags and type.bits == 32 else result

    return convert


def _to_tf32(flags: frozenset[str]) -> Form | None:
    if not allows("rna|rn|rz satfinite relu", flags) or not (mode := choice(flags, "rna|rn|rz")):
        return None

    def convert(number: Array) -> Array:
        number = _finite(number, rounding.TF32) if "satfinite" in flags else number
        result = from_real(rounding.narrowed(number.astype(np.float64), rounding.TF32, mode), _FLOAT)
        return clamp(result, _FLOAT, flags)

    return Form(convert, [_FLOAT])


def _to_small(flags: frozenset[str], name: str) -> Operation | None:
    format, saturates = small_floats.FORMATS[name], "satfinite" in flags
    if name == "e8m0" and allows("rz|rp satfinite", flags) and (mode := choice(flags, "rz|rp")):
        # With no fraction, and one more exponent than float32's normal numbers have.
        return lambda number: format.encode(
            rounding.narrowed(abs(number.astype(float)), (0, 128), mode), saturates
        )
    if name != "e8m0" and flags - {"relu"} == {"rn", "satfinite"}:
        return lambda number: format.encode(clamp(number.astype(np.float32), _FLOAT, flags), True)
    return None


def _pair(flags: frozenset[str], target: str, source: str) -> Form | None:
    """Two numbers, from one register or from two of f32, of which the first goes to the high half."""
    if target in _SMALL:
        convert, half = _to_small(flags, _SMALL[target][0]), values.integer(_SMALL[target][1])
    elif target in ("f16x2", "bf16x2") and allows("rn|rz relu satfinite", flags):
        convert = _to_float(flags, half := scalar_type(target[:-2]))
    else:
        return None
    if convert is None:
        return None
    if source == "f32":
        return Form(lambda high, low: packed([convert(low), convert(high)], half), [_FLOAT] * 2)
    if source in _SMALL and target not in _SMALL:
        number: Operation = small_floats.FORMATS[_SMALL[source][0]].decode
        element = values.integer(_SMALL[source][1])
    elif source in ("f16x2", "bf16x2") and target in _SMALL:
        number, element = _number(source[:-2], flags), scalar_type(source[:-2])
    else:
        return None
    return Form(
        lambda word: packed([convert(number(part)) for part in unpacked(word, element)], half),
        [values.integer(2 * element.bits)],
    )


def _pack_integers(types: list[str]) -> Form | None:
    """`cvt.pack.sat` clamps two numbers, and shifts them into the low bits of a third operand."""
    if not re.fullmatch(r"[us]16\.s32|[us][248]\.s32\.b32", ".".join(types)):
        return None
    bits = int(types[0][1:])
    lowest = -(1 << bits - 1) if types[0][0] == "s" else 0

    def pack(high: Array, low: Array, *rest: Array) -> Array:
        high, low = (
            wrap(np.clip(signed(x), lowest, lowest + 2**bits - 1), WORD) % 2**bits for x in (high, low)
        )
        word: Array = high << bits | low | (rest[0] << 2 * bits if rest else 0)
        return word

    return Form(pack, [WORD] * len(types))


def form(opcode: str, flags: frozenset[str], types: list[str]) -> Form | None:
    if opcode == "cvt" and flags == {"pack", "sat"}:
        return _pack_integers(types)
    if opcode != "cvt" or len(types) != 2:
        return None
    target, source = types
    if types == ["tf32", "f32"]:
        return _to_tf32(flags)
    if target.endswith("x2"):
        return _pair(flags, target, source)
    if not all(name in FLOATS or name[0] in "us" for name in types):
        return None
    convert = (
        _to_float(flags, scalar_type(target)) if target in FLOATS else _to_integer(flags, target, source)
    )
    number = _number(source, flags)
    return Form(lambda value: convert(number(value)), [scalar_type(source)]) if convert else None
