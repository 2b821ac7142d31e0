"""Turns each LLVM instruction into a Python function of its operands' values."""

from functools import partial, reduce
from operator import getitem

from . import arithmetic, generic_intrinsics, printing, values
from .amd import assembly
from .amd import intrinsics as amd
from .arrays import Array
from .machine import Machine
from .nvidia import intrinsics as nvidia
from .nvidia import ptx
from .ordering import RELAXED, Semantics
from .parser import Instruction
from .values import Operation, Value, per_element

# These only rename registers, so the instruction count leaves them out.
FREE_OPCODES = frozenset(
    {"bitcast", "freeze", "fence", "ptrtoint", "inttoptr"}
    | {"extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"}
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


def _replace(parts: list[Value], element: Value, index: int, *deeper: int) -> list[Value]:
    element = _replace(parts[index], element, *deeper) if deeper else element
    return [element if place == index else part for place, part in enumerate(parts)]


def _shuffle(first: list[Value], second: list[Value], picks: list[Array]) -> list[Value]:
    both = first + second
    return [_extract(both, pick) for pick in picks]


def _element_pointer(instruction: Instruction) -> Operation:
    base, *indices = instruction.operands
    shape = next((operand.type for operand in instruction.operands if operand.type.members), base.type)
    return per_element(values.element_address(instruction.type, base, indices), shape)


def _memory_access(machine: Machine, instruction: Instruction) -> Operation:
    opcode, operands, alignment = instruction.opcode, instruction.operands, instruction.alignment
    resolve = partial(machine.resolve, operands[opcode == "store"].type.space)
    volatile = instruction.is_volatile
    semantics = RELAXED if opcode in ("load", "store") and not volatile else Semantics.in_llvm(instruction)

    def load(pointer: Array) -> Value:
        memory, address = resolve(pointer)
        return memory.load(address, instruction.type, alignment, strong=semantics if volatile else None)

    def store(value: Value, pointer: Array) -> None:
        memory, address = resolve(pointer)
        if volatile:
            exchange = arithmetic.atomic_operation("xchg", operands[0].type)
            memory.update(address, exchange, [value], operands[0].type, semantics)
        else:
            memory.store(address, value, operands[0].type, alignment)

    if opcode in ("load", "store"):
        return load if opcode == "load" else store
    type = operands[1].type
    combine = arithmetic.atomic_operation(instruction.detail or opcode, type.scalar)

    def update(pointer: Array, *arguments: Value) -> Value:
        memory, address = resolve(pointer)
        old = memory.update(address, combine, arguments, type, semantics)
        return [old, old == arguments[0]] if opcode == "cmpxchg" else old

    return update


def _call(machine: Machine, instruction: Instruction) -> Operation:
    callee = instruction.detail
    for prefix, intrinsic in (("llvm.nvvm.", nvidia.intrinsic), ("llvm.amdgcn.", amd.intrinsic)):
        if callee.startswith(prefix):
            return intrinsic(machine, callee.removeprefix(prefix), instruction)
    if callee in printing.CALLS:
        return partial(printing.CALLS[callee], machine)
    return generic_intrinsics.intrinsic(machine, instruction)


def decode(machine: Machine, instruction: Instruction) -> Operation:
    opcode, type, detail = instruction.opcode, instruction.type, instruction.detail
    first = instruction.operands[0].type if instruction.operands else values.VOID
    match opcode:
        case "call":
            return _call(machine, instruction)
        case "asm" if machine.target.vendor == "hip":
            return assembly.inline_assembly(machine, instruction)
        case "asm":
            return ptx.inline_assembly(machine, instruction)
        case "load" | "store" | "atomicrmw" | "cmpxchg":
            return _memory_access(machine, instruction)
        case "getelementptr":
            return _element_pointer(instruction)
        case "alloca" if not any(isinstance(count, str) for _, count in instruction.operands):
            size = type.size * (int(instruction.operands[0].value[0]) if instruction.operands else 1)
            address = values.constant(values.pointer(values.LOCAL_SPACE), machine.local.allocate(size))
            return lambda *_: address
        case "addrspacecast":
            return per_element(lambda address: values.cast_space(address, first.scalar, type.scalar), type)
        case "select":
            return values.choose
        case "extractelement":
            return _extract
        case "insertelement":
            return _insert
        case "shufflevector":
            return _shuffle
        case "extractvalue":
            return lambda members: reduce(getitem, detail, members)
        case "insertvalue":
            return lambda members, member: _replace(members, member, *detail)
        case "freeze":
            return lambda value: value
        case "fence":
            return partial(machine.device.fence, Semantics.in_llvm(instruction))
        case "bitcast":
            return lambda value: values.bitcast(value, first, type)
        case "icmp":
            return per_element(arithmetic.integer_comparison(detail, first.scalar), first)
        case "fcmp":
            return per_element(arithmetic.float_comparison(detail, first.scalar), first)
    if type != values.VOID:
        return per_element(arithmetic.conversion(opcode, first.scalar, type.scalar), type)
    return per_element(arithmetic.operation(opcode, first.scalar), first)
