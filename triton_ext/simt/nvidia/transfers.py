"""Asynchronous copies, and the instructions that wait for them."""

from .. import values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..values import Operation
from .statements import Registers, Statement, Step, address_in, read

_WORD = values.integer(32)
# These order or await asynchronous work, which here is done as soon as it is issued.
_COMPLETION = (
    "cp.async.commit.",
    "cp.async.wait.",
    "fence.proxy.async",
    "wgmma.fence.",
    "wgmma.commit_group.",
)


def _async_copy(machine: Machine, statement: Statement) -> Step:
    target, source, (size,), (filled,) = statement.operands
    type = values.vector(int(size, 0) // 4, _WORD)

    def copy(registers: Registers, guard: Array | None) -> None:
        # A masked copy reads no bytes, and writes zeros.
        count = read(registers, filled, _WORD)
        if (machine.threads.active & (count % type.size != 0)).any():
            raise UnknownInstruction("cp.async of part of a vector")
        reads = count > 0 if guard is None else guard & (count > 0)
        value = machine.device.load(address_in(registers, source), type, type.size, reads)
        machine.shared.store(address_in(registers, target), value, type, type.size, guard)

    return copy


def decode(machine: Machine, statement: Statement) -> Step | None:
    name = ".".join([statement.opcode, *statement.modifiers])
    if name == "cp.async.shared.global" and len(statement.operands) == 4:
        return _async_copy(machine, statement)
    if name == "fence.proxy.async.shared::cta":
        return lambda *_: None
    return None


def intrinsic(machine: Machine, name: str, instruction: Instruction) -> Operation | None:
    return (lambda *_: None) if name.startswith(_COMPLETION) else None
