"""Reads inline PTX into statements, and their operands from registers."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from .. import values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..values import NAMED_TYPES, Type

FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
# Caching, ordering and scope change no value when all threads run in lockstep.
_HINT = re.compile(
    r"ca|cg|cs|cv|wb|wt|nc|L[12]::\w+|volatile|relaxed|acquire|release|acq_rel|cta|gpu|sys|noftz"
)
_STATEMENT = re.compile(r"(?:@(!?)(\$\d+)\s+)?([\w.:]+)\s*(.*)", re.S)
# Comments, declarations of registers, and the braces of a scope around the whole text.
_INERT = re.compile(r"//.*|\.reg\s[^;]*;|\A\s*\{|(?<=;)\s*\}\s*\Z")
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s]+")

Registers = dict[str, Array]
Step = Callable[[Registers, Array | None], list[Array] | None]
"""Takes the registers and the guard, and gives the values of a statement's first operand."""


class Statement(NamedTuple):
    guard: str | None
    negated: bool
    opcode: str
    modifiers: list[str]
    operands: list[list[str]]  # the words inside a vector's braces or an address's brackets, or one word


@cache
def parse(template: str) -> list[Statement]:
    statements = []
    for text in filter(None, map(str.strip, re.split(r";|\n(?=\s*v_)", _INERT.sub("", template)))):
        if not (match := _STATEMENT.fullmatch(text)):
            raise UnknownInstruction(f"PTX `{text}`")
        opcode, *modifiers = (word for word in match[3].split(".") if not _HINT.fullmatch(word))
        operands = [re.findall(r"[-$\w.]+", operand) for operand in _OPERAND.findall(match[4])]
        statements.append(Statement(match[2], bool(match[1]), opcode, modifiers, operands))
    return statements


def scalar_type(name: str) -> Type:
    if name in FLOATS:
        return NAMED_TYPES[FLOATS[name]]
    if not re.fullmatch(r"[bus]\d+", name):
        raise UnknownInstruction(f"PTX type .{name}")
    return values.integer(int(name[1:]))


def read(registers: Registers, word: str, type: Type) -> Array:
    if word[0] in "-0123456789":
        return values.from_bits(values.constant(values.integer(64), int(word, 0)), type)
    if word not in registers:
        raise UnknownInstruction(f"PTX operand `{word}`")
    return values.from_bits(registers[word], type)


def address_in(registers: Registers, words: list[str]) -> Array:
    return registers[words[0]] + np.uint64(words[1] if words[1:] else 0)
