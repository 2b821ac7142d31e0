"""Reads inline PTX into statements, and their operands from registers."""

import re
from collections.abc import Callable, Iterator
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
    r"ca|cg|cs|cv|lu|wb|wt|nc|L[12]::\w+|weak|mmio|volatile|relaxed|acquire|release|acq_rel|cta|gpu|sys|noftz"
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.S)
_PIECE = re.compile(r"\s*(?:([{}])|([\w$%]+)\s*:(?!:)|([^;]*);|(\S[^;]*))")
_STATEMENT = re.compile(r"(?:@(!?)([$%\w]+)\s+)?([a-z][\w.:]*)\s*(.*)", re.S)
_DECLARATION = re.compile(r"\.reg\s*\.(\w+)\s+([^.]*)", re.S)
_OPERAND = re.compile(r"(?:\{[^}]*\}|\[[^\]]*\]|[^,])+")
_WORD = re.compile(r"-?\d*\.?\d+[eE][-+]\d+|[-!]?[$%\w.]+")
_INTEGER = re.compile(r"(-?)(0[xX][\da-fA-F]+|0[bB][01]+|(0[0-7]*)|[1-9]\d*)U?")
_FLOAT_BITS = re.compile(r"0[fF][\da-fA-F]{8}|0[dD][\da-fA-F]{16}")
_DECIMAL = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

Registers = dict[str, Array]
Step = Callable[[Registers, Array | None], list[Array] | None]
"""Takes the registers and the guard, and gives the values of a statement's first operand."""


class Statement(NamedTuple):
    guard: str | None
    negated: bool
    opcode: str
    modifiers: list[str]
    operands: list[list[str]]  # the words inside a vector's braces or an address's brackets, or one word
    hints: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return ".".join([self.opcode, *self.modifiers])

    @property
    def without_policy(self) -> list[list[str]]:
        """The operands, less the one that only guides the cache."""
        return self.operands[:-1] if "L2::cache_hint" in self.hints else self.operands


class Assembly(NamedTuple):
    statements: list[Statement]
    declared: dict[str, Type]
    labels: dict[str, int]  # the statement that follows each


def _words(operand: str) -> list[str]:
    text = re.sub(r"\+\s+", "+", re.sub(r"-\s+", "-", operand.strip()))
    words, rest = _WORD.findall(text), _WORD.sub("", text)
    # Anything else is a constant expression.
    if not re.fullmatch(r"\[[\s,{}+]*\]|\{[\s,]*\}|\s*\|\s*|", rest) or (len(words) > 1 and not rest):
        raise UnknownInstruction(f"PTX operand `{text}`")
    return words


def _statement(text: str) -> Statement:
    if not (match := _STATEMENT.fullmatch(text)):
        raise UnknownInstruction(f"PTX `{text}`")
    opcode, *words = match[3].split(".")
    hints = frozenset(filter(_HINT.fullmatch, words))
    modifiers = [word for word in words if word not in hints]
    operands = list(map(_words, _OPERAND.findall(match[4])))
    return Statement(match[2], bool(match[1]), opcode, modifiers, operands, hints)


def _declared_names(text: str) -> Iterator[str]:
    for name, count in re.findall(r"([$%\w]+)\s*(?:<\s*(\d+)\s*>)?", text):
        yield from (f"{name}{index}" for index in range(int(count))) if count else [name]


@cache
def parse(template: str) -> Assembly:
    assembly, scopes = Assembly([], {}, {}), [set[str]()]
    text = re.sub(r"\$\{(\d+)\}", r"$\1", _COMMENT.sub("", template)).replace("${:uid}", "")
    for brace, label, whole, unfinished in _PIECE.findall(text):
        if brace == "{":
            scopes.append(set())
        elif brace and len(scopes) > 1:
            scopes.pop()
        elif label and label not in assembly.labels:
            assembly.labels[label] = len(assembly.statements)
        elif brace or label:
            raise UnknownInstruction(f"PTX with a stray brace or a repeated label, at `{brace or label}`")
        elif declaration := _DECLARATION.fullmatch(whole):
            names = set(_declared_names(declaration[2]))
            if hidden := names & set().union(*scopes[:-1]):
                raise UnknownInstruction(f"a PTX register that hides another, `{min(hidden)}`")
            scopes[-1] |= names
            assembly.declared.update(dict.fromkeys(names, values.integer(register_type(declaration[1]).bits)))
        elif statement := (whole or unfinished).strip():
            assembly.statements.append(_statement(statement))
    return assembly


def scalar_type(name: str) -> Type:
    if name in FLOATS:
        return NAMED_TYPES[FLOATS[name]]
    if not re.fullmatch(r"[bus](8|16|32|64)", name):
        raise UnknownInstruction(f"PTX type .{name}")
    return values.integer(int(name[1:]))


def register_type(name: str) -> Type:
    """Like `scalar_type`, for predicates and packed pairs too."""
    if name == "pred":
        return values.integer(1)
    return values.integer(2 * scalar_type(name[:-2]).bits) if name.endswith("x2") else scalar_type(name)


@cache
def _literal(word: str, type: Type) -> Array:
    if match := _INTEGER.fullmatch(word):
        number = int(match[1] + match[2], 8 if match[3] else 0)
        if type.kind == "int" or number == 0:
            whole: Array = values.constant(type, number)
            return whole
    elif _FLOAT_BITS.fullmatch(word):
        real = np.frombuffer(bytes.fromhex(word[2:])[::-1], f"<f{len(word) // 2 - 1}")
        if type.kind == "float" or type.bits == 8 * real.itemsize:
            return values.from_real(real, type) if type.kind == "float" else values.to_bits(real)
    elif _DECIMAL.fullmatch(word) and type.kind == "float":
        return np.array([float(word)], type.dtype)
    raise UnknownInstruction(f"PTX operand `{word}` as {type.kind}{type.bits}")


def read(registers: Registers, word: str, type: Type) -> Array:
    if word in registers:
        return values.from_bits(registers[word], type)
    return ~read(registers, word[1:], type) if word[0] == "!" and type.bits == 1 else _literal(word, type)


def address_in(registers: Registers, words: list[str]) -> Array:
    address = read(registers, words[0], values.integer(64))
    for word in words[1:]:
        address = address + _literal(word, values.integer(64))
    return address
