"""AMD's conversions of pairs to and from the 8-bit and 4-bit floats, and of float32 towards zero."""

import numpy as np

from .. import rounding, values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..small_floats import FORMATS, Format
from ..values import WORD, Operation, Value
from .rules import Rules, immediates

# The operand of s_setreg for one bit, FP16_OVFL, at place 23 of register 1, MODE.
_SATURATION_BIT = 1 | 23 << 6


def small_format(machine: Machine, name: str) -> Format:
    """Return what fp8, bf8 or fp4 means on this GPU."""
    suffix = "fnuz" if machine.target.architecture == "gfx942" else ""
    return FORMATS[{"fp8": "e4m3" + suffix, "bf8": "e5m2" + suffix, "fp4": "e2m1"}[name]]


class _Mode:
    def __init__(self, machine: Machine) -> None:
        self.saturates = np.zeros(machine.threads.count, bool)


def _set_mode(machine: Machine, instruction: Instruction) -> Operation:
    if (field := int(instruction.operands[0].value[0])) != _SATURATION_BIT:
        raise UnknownInstruction(f"s_setreg of the field {field:#x}")
    mode = machine.unit(_Mode)
    return lambda _, value: np.copyto(mode.saturates, value & 1 != 0, where=machine.threads.active)


def _power_of_two(scale: Array) -> Array:
    """Only the exponent of a scale counts."""
    return FORMATS["e8m0"].decode(scale.view(np.uint32) >> 23).astype(np.float64)


def _widen(machine: Machine, instruction: Instruction, scaled: str, name: str) -> Operation:
    format, bits, element = small_format(machine, name), 4 if name == "fp4" else 8, instruction.type.scalar
    (pair,) = immediates(instruction, -1)

    def widen(word: Array, scale: Array, *_: Array) -> list[Array]:
        factor = _power_of_two(scale) if scaled else 1
        codes = (word >> bits * (2 * pair + place) for place in (0, 1))
        return [values.from_real(format.decode(code) * factor, element) for code in codes]

    return widen


def _narrow(machine: Machine, instruction: Instruction, scaled: str, name: str) -> Operation:
    """Two codes replace one half of an old word."""
    format, mode, (half,) = small_format(machine, name), machine.unit(_Mode), immediates(instruction, -1)
    element, type = instruction.operands[1].type.scalar, instruction.type

    def encode(number: Array) -> Array:
        if mode.saturates.all():
            return format.encode(number, True).astype(np.uint32)
        return np.where(mode.saturates, *(format.encode(number, s) for s in (True, False))).astype(np.uint32)

    def narrow(*operands: Value) -> Value:
        if scaled:
            old, *pair, scale, _ = operands
            numbers = pair if len(pair) == 2 else pair[0]
            pair = [values.to_real(number, element) / _power_of_two(scale) for number in numbers]
        else:
            *pair, old, _ = operands
        kept = values.bitcast(old, type, WORD) & 0xFFFF << 16 * (1 - half)
        return values.bitcast(kept | (encode(pair[0]) | encode(pair[1]) << 8) << 16 * half, WORD, type)

    return narrow


RULES: Rules = {
    r"s\.setreg": _set_mode,
    r"cvt\.(scalef32\.)?pk\.(?:f32|b?f16)\.(fp8|bf8|fp4)": _widen,
    r"cvt\.(scalef32\.)?pk\.(fp8|bf8)\.(?:f32|b?f16)": _narrow,
    r"cvt\.pkrtz": lambda _, call: lambda *pair: [rounding.to_float(x, call.type.scalar, "rz") for x in pair],
}
