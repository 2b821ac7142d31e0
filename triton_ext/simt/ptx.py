"""The inline PTX in Triton's LLVM IR for CUDA. Registers hold unsigned bits.

AMD's vector instructions have the same form, so the few that are modelled come through here too.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from . import arithmetic, bit_assembly, tensor_cores, values
from .arrays import Array
from .errors import UnknownInstruction
from .machine import Machine
from .memory import Memory
from .parser import Instruction
from .values import NAMED_TYPES, Operation, Type, Value

_FLOATS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
# Caching, ordering and scope change no value when all threads run in lockstep.
_HINT = re.compile(
    r"ca|cg|cs|cv|wb|wt|nc|L[12]::\w+|volatile|relaxed|acquire|release|acq_rel|cta|gpu|sys|noftz"
)
_WORD, _FLOAT = values.integer(32), NAMED_TYPES["float"]
_MATRIX_PRODUCT = re.compile(
    r"mma\.sync\.aligned\.m16n8k16\.row\.col\.f32\.(b?f16)\.\1\.f32"
    r"|wgmma\.mma_async\.sync\.aligned\.m64n\d+k16\.f32\.(b?f16)\.\2"
)
_STATEMENT = re.compile(r"(?:@(!?)(\$\d+)\s+)?([\w.:]+)\s*(.*)", re.S)
# Comments, declarations of registers, and the braces of a scope around the whole text.
_INERT = re.compile(r"//.*|\.reg\s[^;]*;|\A\s*\{|(?<=;)\s*\}\s*\Z")
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s]+")

_Registers = dict[str, Array]
_Step = Callable[[_Registers, Array | None], list[Array] | None]
"""Takes the registers and the guard, and gives the values of a statement's first operand."""


class _Statement(NamedTuple):
    guard: str | None
    negated: bool
    opcode: str
    modifiers: list[str]
    operands: list[list[str]]  # the words inside a vector's braces or an address's brackets, or one word


@cache
def _parse(template: str) -> list[_Statement]:
    statements = []
    for text in filter(None, map(str.strip, re.split(r";|\n(?=\s*v_)", _INERT.sub("", template)))):
        if not (match := _STATEMENT.fullmatch(text)):
            raise UnknownInstruction(f"PTX `{text}`")
        opcode, *modifiers = (word for word in match[3].split(".") if not _HINT.fullmatch(word))
        operands = [re.findall(r"[-$\w.]+", operand) for operand in _OPERAND.findall(match[4])]
        statements.append(_Statement(match[2], bool(match[1]), opcode, modifiers, operands))
    return statements


def _scalar_type(name: str) -> Type:
    if name in _FLOATS:
        return NAMED_TYPES[_FLOATS[name]]
    if not re.fullmatch(r"[bus]\d+", name):
        raise UnknownInstruction(f"PTX type .{name}")
    return values.integer(int(name[1:]))


def _read(registers: _Registers, word: str, type: Type) -> Array:
    if word[0] in "-0123456789":
        return values.from_bits(values.constant(values.integer(64), int(word, 0)), type)
    if word not in registers:
        raise UnknownInstruction(f"PTX operand `{word}`")
    return values.from_bits(registers[word], type)


def _address(registers: _Registers, words: list[str]) -> Array:
    return registers[words[0]] + np.uint64(words[1] if words[1:] else 0)


def _memory_access(machine: Machine, statement: _Statement) -> _Step:
    opcode, operands = statement.opcode, statement.operands
    *modifiers, type_name = statement.modifiers
    spaces: dict[str, Memory] = {
        "global": machine.device,
        "shared": machine.shared,
        "shared::cta": machine.shared,
    }
    named = [word for word in modifiers if word in spaces]
    rest = [word for word in modifiers if word not in spaces and not re.fullmatch(r"v\d", word)]
    if len(named) != 1 or len(rest) != (opcode in ("atom", "red")):
        raise UnknownInstruction(f"PTX {opcode}.{'.'.join(statement.modifiers)}")
    memory = spaces[named[0]]
    # A packed type such as f16x2 puts two elements in each register.
    element = _scalar_type(type_name.removesuffix("x2"))
    register = values.integer(element.bits * (1 + type_name.endswith("x2")))
    has_result = opcode in ("ld", "atom")
    held = values.vector(len(operands[0 if has_result else 1]), register)
    moved = values.vector(held.bits // element.bits, element)
    address, *sources = operands[has_result:]

    def gather(registers: _Registers, words: list[str]) -> Value:
        return values.bitcast([_read(registers, word, register) for word in words], held, moved)

    if opcode == "ld":
        return lambda registers, guard: memory.load(_address(registers, address), held, held.size, guard)
    if opcode == "st":
        return lambda registers, guard: memory.store(
            _address(registers, address), gather(registers, sources[0]), moved, moved.size, guard
        )
    name = {"exch": "xchg", "cas": "cmpxchg"}.get(rest[0], rest[0])
    if element.kind != "int":
        name = "f" + name
    elif name in ("min", "max") and type_name[0] == "u":
        name = "u" + name
    combine = arithmetic.atomic_operation(name, element)

    def update(registers: _Registers, guard: Array | None) -> list[Array] | None:
        arguments = [gather(registers, words) for words in sources]
        old = memory.update(_address(registers, address), combine, arguments, moved, guard)
        return values.bitcast(old, moved, held) if has_result else None

    return update


def _async_copy(machine: Machine, statement: _Statement) -> _Step:
    target, source, (size,), (filled,) = statement.operands
    type = values.vector(int(size, 0) // 4, _WORD)

    def copy(registers: _Registers, guard: Array | None) -> None:
        # A masked copy reads no bytes, and writes zeros.
        count = _read(registers, filled, _WORD)
        if (machine.threads.active & (count % type.size != 0)).any():
            raise UnknownInstruction("cp.async of part of a vector")
        reads = count > 0 if guard is None else guard & (count > 0)
        value = machine.device.load(_address(registers, source), type, type.size, reads)
        machine.shared.store(_address(registers, target), value, type, type.size, guard)

    return copy


def _matrix_product(machine: Machine, statement: _Statement, element: Type) -> _Step:
    results, left, right, *rest = statement.operands

    def words(registers: _Registers, names: list[str], type: Type = _WORD) -> list[Array]:
        return [_read(registers, name, type) for name in names]

    def mma(registers: _Registers, _: Array | None) -> list[Array]:
        operands = words(registers, left), words(registers, right), words(registers, rest[0], _FLOAT)
        return list(map(values.to_bits, tensor_cores.mma(machine.threads, element, *operands)))

    def wgmma(registers: _Registers, _: Array | None) -> list[Array]:
        accumulates = _read(registers, rest[0][0], values.integer(1))
        sums = [np.where(accumulates, old, 0) for old in words(registers, results, _FLOAT)]
        first = words(registers, left) if len(left) > 1 else registers[left[0]]
        transposed = [flag == ["1"] for flag in rest[3:]]
        product = tensor_cores.wgmma(machine, element, first, registers[right[0]], sums, transposed)
        return list(map(values.to_bits, product))

    if statement.opcode == "wgmma" and rest[1:3] != [["1"], ["1"]]:
        raise UnknownInstruction("wgmma with a negated operand")
    return mma if statement.opcode == "mma" else wgmma


def _move(statement: _Statement) -> _Step:
    """Copy a register, or pack or unpack a vector of them."""
    bits = _scalar_type(statement.modifiers[0]).bits
    target, source = (
        values.vector(len(words), values.integer(bits // len(words))) for words in statement.operands
    )
    return lambda registers, _: values.bitcast(
        [_read(registers, word, source.scalar) for word in statement.operands[1]], source, target
    )


def _decode(machine: Machine, statement: _Statement) -> _Step:
    opcode, modifiers, operands = statement.opcode, statement.modifiers, statement.operands
    if opcode in ("ld", "st", "atom", "red"):
        return _memory_access(machine, statement)
    if opcode == "mov":
        return _move(statement)
    name = ".".join([opcode, *modifiers])
    if compute := bit_assembly.INSTRUCTIONS.get(name):
        return lambda registers, _: [compute(*(_read(registers, words[0], _WORD) for words in operands[1:]))]
    if name == "cp.async.shared.global" and len(operands) == 4:
        return _async_copy(machine, statement)
    if name in ("fence.proxy.async.shared::cta", "wgmma.wait_group.sync.aligned"):
        return lambda *_: None
    if match := _MATRIX_PRODUCT.fullmatch(name):
        return _matrix_product(machine, statement, _scalar_type(match[1] or match[2]))
    if opcode == "createpolicy":
        return lambda *_: [values.constant(values.integer(64), 0)]
    if opcode == "cvt" and modifiers[:-2] in ([], ["rn"]) and modifiers[-2] in _FLOATS:
        target, source = map(_scalar_type, modifiers[-2:])
        kind = {"s": "sitofp", "u": "uitofp"}.get(modifiers[-1][0], "fpext")
        convert = arithmetic.conversion(kind, source, target)
        return lambda registers, _: [values.to_bits(convert(_read(registers, operands[1][0], source)))]
    raise UnknownInstruction(f"PTX {name}")


def inline_assembly(machine: Machine, instruction: Instruction) -> Operation:
    template, constraints = instruction.detail
    steps = [(statement, _decode(machine, statement)) for statement in _parse(template)]
    type = instruction.type
    outputs = type.members if type.kind == "struct" else () if type.kind == "void" else (type,)
    # An input whose constraint is a number is also where that output starts out.
    ties = {f"${tie}": f"${index}" for index, tie in enumerate(constraints.split(",")) if tie.isdigit()}
    inputs = [(f"${index}", operand.type) for index, operand in enumerate(instruction.operands, len(outputs))]
    undefined = {f"${index}": values.poison(values.integer(out.bits)) for index, out in enumerate(outputs)}

    def run(*arguments: Value) -> Value:
        registers = dict(undefined)
        for (name, kind), argument in zip(inputs, arguments, strict=True):
            bits = values.integer(kind.bits)
            registers[name] = (
                argument if kind.kind in ("int", "ptr") else values.bitcast(argument, kind, bits)
            )
        registers |= {output: registers[source] for output, source in ties.items()}
        for statement, step in steps:
            guard = registers[statement.guard] ^ statement.negated if statement.guard else None
            if results := step(registers, guard):
                for name, result in zip(statement.operands[0], results, strict=True):
                    registers[name] = result if guard is None else np.where(guard, result, registers[name])
        results = [
            values.bitcast(registers[f"${index}"], values.integer(out.bits), out)
            for index, out in enumerate(outputs)
        ]
        return results if type.kind == "struct" else next(iter(results), None)

    return run
