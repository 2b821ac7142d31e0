"""Turns each LLVM instruction into a Python function of its operands' values."""

import re

from . import amd, arithmetic, nvidia, ptx, values
from .arrays import Array
from .errors import UnknownInstruction
from .machine import Machine
from .parser import Instruction
from .values import Operation, Type, Value

# These only rename registers, so the instruction count leaves them out.
FREE_OPCODES = frozenset(
    {"bitcast", "freeze", "fence", "ptrtoint", "inttoptr"}
    | {"extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"}
)


def _per_element(function: Operation, type: Type) -> Operation:
    if type.kind != "vector":
        return function
    count = len(type.members)
    return lambda *operands: list(
        map(function, *(x if isinstance(x, list) else [x] * count for x in operands))
    )


def _extract(parts: list[Value], index: Array) -> Value:
    if len(index) == 1:
        return parts[int(index[0]) % len(parts)]
    result = parts[0]
    for place, part in enumerate(parts):
        result = values.choose(index == place, part, result)
    return result


def _insert(parts: list[Value], element: Value, index: Array) -> list[Value]:
    if len(index) == 1:
        return _replace(parts, element, int(index[0]))
    return [values.choose(index == place, element, part) for place, part in enumerate(parts)]


def _replace(parts: list[Value], element: Value, index: int) -> list[Value]:
    return [element if place == index else part for place, part in enumerate(parts)]


def _shuffle(first: list[Value], second: list[Value], picks: list[Array]) -> list[Value]:
    both = first + second
    return [_extract(both, pick) for pick in picks]


def _element_pointer(instruction: Instruction) -> Operation:
    base, *indices = instruction.operands
    strides = [instruction.type.size, instruction.type.scalar.size][: len(indices)]

    def offset(address: Array, *steps: Array) -> Array:
        for step, index, stride in zip(steps, indices, strides, strict=True):
            address = address + values.signed(step, index.type.scalar.bits).astype(address.dtype) * stride
        return values.wrap(address, base.type.scalar)

    return _per_element(offset, base.type if base.type.members else indices[0].type)


def _memory_access(machine: Machine, instruction: Instruction) -> Operation:
    opcode, operands, alignment = instruction.opcode, instruction.operands, instruction.alignment
    memory = machine.memory(operands[opcode == "store"].type.space)
    if opcode == "load":
        return lambda address: memory.load(address, instruction.type, alignment)
    if opcode == "store":
        return lambda value, address: memory.store(address, value, operands[0].type, alignment)
    type = operands[1].type
    combine = arithmetic.atomic_operation(instruction.detail or opcode, type.scalar)

    def update(address: Array, *arguments: Value) -> Value:
        old = memory.update(address, combine, arguments, type)
        return [old, old == arguments[0]] if opcode == "cmpxchg" else old

    return update


def _call(machine: Machine, instruction: Instruction) -> Operation:
    callee, type = instruction.detail, instruction.type
    for prefix, intrinsic in (("llvm.nvvm.", nvidia.intrinsic), ("llvm.amdgcn.", amd.intrinsic)):
        if callee.startswith(prefix):
            return intrinsic(machine, callee.removeprefix(prefix), instruction)
    if callee == "__nvvm_reflect":
        # libdevice asks whether to flush denormals, which Triton turns on.
        return lambda _: values.constant(type, 1)
    if callee == "llvm.assume":
        return lambda _: None
    if not (match := re.fullmatch(r"llvm\.([\w.]+?)(\.(v\d+)?(i|f|bf)\d+)+", callee)):
        raise UnknownInstruction(f"a call of {callee}")
    name = match[1]
    if name.startswith("vector.reduce."):
        return arithmetic.vector_reduction(name.removeprefix("vector.reduce."), type)
    function = arithmetic.float_class if name == "is.fpclass" else arithmetic.operation(name, type.scalar)
    return _per_element(function, type)


def decode(machine: Machine, instruction: Instruction) -> Operation:
    opcode, type, detail = instruction.opcode, instruction.type, instruction.detail
    first = instruction.operands[0].type if instruction.operands else values.VOID
    match opcode:
        case "call":
            return _call(machine, instruction)
        case "asm" if detail[0].startswith("s_waitcnt "):
            return lambda: None
        case "asm":
            return ptx.inline_assembly(machine, instruction)
        case "load" | "store" | "atomicrmw" | "cmpxchg":
            return _memory_access(machine, instruction)
        case "getelementptr":
            return _element_pointer(instruction)
        case "select":
            return values.choose
        case "extractelement":
            return _extract
        case "insertelement":
            return _insert
        case "shufflevector":
            return _shuffle
        case "extractvalue":
            return lambda members: members[detail]
        case "insertvalue":
            return lambda members, member: _replace(members, member, detail)
        case "freeze":
            return lambda value: value
        case "fence":
            return lambda: None
        case "bitcast":
            return lambda value: values.bitcast(value, first, type)
        case "icmp":
            return _per_element(arithmetic.integer_comparison(detail, first.scalar), first)
        case "fcmp":
            return _per_element(arithmetic.float_comparison(detail, first.scalar), first)
    if type != values.VOID:
        return _per_element(arithmetic.conversion(opcode, first.scalar, type.scalar), type)
    return _per_element(arithmetic.operation(opcode, first.scalar), first)
