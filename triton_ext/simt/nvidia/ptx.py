"""The inline PTX in Triton's LLVM IR for CUDA. Registers hold unsigned bits."""

import re

import numpy as np

from .. import arithmetic, values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..memory import Memory
from ..parser import Instruction
from ..values import NAMED_TYPES, Operation, Value
from . import bit_assembly, matrices, mbarriers, transfers
from .statements import FLOATS, Registers, Statement, Step, address_in, parse, read, scalar_type

_WORD, _FLOAT = values.integer(32), NAMED_TYPES["float"]


def _memory_access(machine: Machine, statement: Statement) -> Step:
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
    element = scalar_type(type_name.removesuffix("x2"))
    register = values.integer(element.bits * (1 + type_name.endswith("x2")))
    has_result = opcode in ("ld", "atom")
    held = values.vector(len(operands[0 if has_result else 1]), register)
    moved = values.vector(held.bits // element.bits, element)
    address, *sources = operands[has_result:]

    def gather(registers: Registers, words: list[str]) -> Value:
        return values.bitcast([read(registers, word, register) for word in words], held, moved)

    if opcode == "ld":
        return lambda registers, guard: memory.load(address_in(registers, address), held, held.size, guard)
    if opcode == "st":
        return lambda registers, guard: memory.store(
            address_in(registers, address), gather(registers, sources[0]), moved, moved.size, guard
        )
    name = {"exch": "xchg", "cas": "cmpxchg"}.get(rest[0], rest[0])
    if element.kind != "int":
        name = "f" + name
    elif name in ("min", "max") and type_name[0] == "u":
        name = "u" + name
    combine = arithmetic.atomic_operation(name, element)

    def update(registers: Registers, guard: Array | None) -> list[Array] | None:
        arguments = [gather(registers, words) for words in sources]
        old = memory.update(address_in(registers, address), combine, arguments, moved, guard)
        return values.bitcast(old, moved, held) if has_result else None

    return update


def _move(statement: Statement) -> Step:
    """Copy a register, or pack or unpack a vector of them."""
    bits = scalar_type(statement.modifiers[0]).bits
    target, source = (
        values.vector(len(words), values.integer(bits // len(words))) for words in statement.operands
    )
    return lambda registers, _: values.bitcast(
        [read(registers, word, source.scalar) for word in statement.operands[1]], source, target
    )


def _decode(machine: Machine, statement: Statement) -> Step:
    opcode, modifiers, operands = statement.opcode, statement.modifiers, statement.operands
    if step := matrices.decode(machine, statement) or transfers.decode(machine, statement):
        return step
    if opcode in ("ld", "st", "atom", "red"):
        return _memory_access(machine, statement)
    if opcode == "mov":
        return _move(statement)
    name = ".".join([opcode, *modifiers])
    if compute := bit_assembly.INSTRUCTIONS.get(name):
        return lambda registers, _: [compute(*(read(registers, words[0], _WORD) for words in operands[1:]))]
    if opcode == "createpolicy":
        return lambda *_: [values.constant(values.integer(64), 0)]
    if opcode == "cvt" and modifiers[:-2] in ([], ["rn"]) and modifiers[-2] in FLOATS:
        target, source = map(scalar_type, modifiers[-2:])
        kind = {"s": "sitofp", "u": "uitofp"}.get(modifiers[-1][0], "fpext")
        convert = arithmetic.conversion(kind, source, target)
        return lambda registers, _: [values.to_bits(convert(read(registers, operands[1][0], source)))]
    raise UnknownInstruction(f"PTX {name}")


def inline_assembly(machine: Machine, instruction: Instruction) -> Operation:
    template, constraints = instruction.detail
    template = mbarriers.fold_wait_loops(template)
    steps = [(statement, _decode(machine, statement)) for statement in parse(template)]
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
