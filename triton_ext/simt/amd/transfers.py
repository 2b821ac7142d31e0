"""AMD's own accesses to memory: through buffer descriptors, straight into shared memory, and transposed."""

import numpy as np

from .. import arithmetic, values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..in_flight import Groups
from ..machine import Machine
from ..ordering import Semantics
from ..parser import Instruction
from ..values import Operation, Value
from .lanes import first_lane
from .rules import Rules, immediates

_ATOMICS = {"swap": "xchg", "cmpswap": "cmpxchg"}
_SWIZZLED, _VOLATILE = 1 << 3, 1 << 31
# The hardware drops a copy to beyond shared memory. Triton masks a wave with this; any other is a fault.
_NOWHERE = 0x7FFFFFFF
_COPIES = "loads into shared memory"


def _descriptor(_: Machine, instruction: Instruction) -> Operation:
    stride = instruction.operands[1].value
    if isinstance(stride, str) or stride[0]:
        raise UnknownInstruction("a buffer descriptor with a stride")
    return lambda base, _stride, extent, _flags: [base, extent.astype(np.uint64)]


def _policy(instruction: Instruction) -> int:
    (policy,) = immediates(instruction, -1)
    if policy & _SWIZZLED:
        raise UnknownInstruction("a swizzled buffer access")
    return policy


def _buffer_access(machine: Machine, instruction: Instruction, kind: str, atomic: str) -> Operation:
    """An access past its descriptor's extent does nothing, which is how Triton masks it."""
    memory, volatile = machine.device, bool(_policy(instruction) & _VOLATILE)
    type = instruction.operands[0].type if kind == "store" else instruction.type
    # A buffer atomic is relaxed. Triton puts fences around it.
    semantics = Semantics.of(["volatile"] * volatile, instruction.is_used)
    alignment = min(type.scalar.size, 4)
    if atomic:
        combine = arithmetic.atomic_operation(_ATOMICS.get(atomic, atomic), type.scalar)

    def access(*operands: Value) -> Value:
        *data, (base, extent), offset, scalar_offset, _ = operands
        address, inside = base + offset + scalar_offset, offset < extent
        if kind == "load":
            return memory.load(address, type, alignment, inside, semantics if volatile else None)
        if kind == "store":
            return memory.store(address, data[0], type, alignment, inside)
        # cmpswap takes the new value before the expected one.
        return memory.update(address, combine, data[::-1], type, semantics, inside)

    return access


def _direct_load(machine: Machine, instruction: Instruction, source: str, is_marked: str) -> Operation:
    """The lanes of a wave fill consecutive places from one address. Those past a buffer's extent give zeros.

    LLVM itself waits for the older form, which has no marks, so that one is finished at once.
    """
    threads, width = machine.threads, int(instruction.operands[2].value[0])
    shift, _ = immediates(instruction, -2)
    if width not in (4, 16) or shift:
        raise UnknownInstruction(f"{instruction.detail} of {width} bytes, at offset {shift}")
    copies = machine.unit(Groups, _COPIES) if is_marked else None

    def copy(address: Array, inside: Array, target: Array) -> None:
        target = first_lane(threads, target)
        active = np.flatnonzero(threads.active & (target != _NOWHERE))
        rows, read = np.zeros((len(active), width), np.uint8), threads.spread(inside)[active]
        rows[read] = machine.device.read_rows(active[read], threads.spread(address)[active[read]], width, 1)
        targets = target[active].astype(np.int64) + width * threads.lane[active]
        machine.shared.write_rows(active, targets, rows, 4)
        if copies:
            copies.issue("write", active, targets, width)

    if source == "global":
        return lambda address, target, *_: copy(address, np.ones(1, bool), target)
    _policy(instruction)
    return lambda buffer, target, _, offset, scalar_offset, *__: copy(
        buffer[0] + offset + scalar_offset, offset < buffer[1], target
    )


def _wait(machine: Machine, instruction: Instruction) -> Operation:
    copies, (pending,) = machine.unit(Groups, _COPIES), immediates(instruction, 0)
    return lambda _: copies.wait(pending)


def _transposed_read(machine: Machine, instruction: Instruction, size: str) -> Operation:
    """Sixteen lanes read 8 bytes each, which make rows of 16 elements. Each lane then takes a column."""
    threads, bits = machine.threads, int(size)

    def read(address: Array) -> Value:
        if threads.active.sum() != threads.active_warps * threads.warp_size:
            raise UnknownInstruction("a transposed read in a wave with inactive lanes")
        rows = machine.shared.load(address, values.integer(64), 8).view(np.uint16 if bits == 16 else np.uint8)
        if bits == 4:
            rows = np.stack([rows & 15, rows >> 4], axis=1)
        columns = rows.reshape(-1, 64 // bits, 16).swapaxes(1, 2).reshape(threads.count, -1)
        if bits == 4:
            columns = columns[:, 0::2] | columns[:, 1::2] << 4
        return values.from_bytes(np.ascontiguousarray(columns).view(np.uint8), instruction.type)

    return read


RULES: Rules = {
    r"make\.buffer\.rsrc": _descriptor,
    r"raw\.ptr\.buffer\.(load|store|atomic\.(\w+))": _buffer_access,
    r"(global|raw\.ptr\.buffer)\.load\.(async\.)?lds": _direct_load,
    "asyncmark": lambda machine, _: machine.unit(Groups, _COPIES).commit,
    r"wait\.asyncmark": _wait,
    r"ds\.read\.tr(4|8|16)\.b64": _transposed_read,
}
