"""AMD's intrinsics, for 64-lane waves."""

import re
from functools import partial
from typing import Any

import numpy as np

from .. import arithmetic, small_floats
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..values import NAMED_TYPES, Operation, Value
from . import matrices

_MATH = {"rsq": "rsqrt", "rcp": "rcp", "sqrt": "sqrt", "exp2": "exp2", "log": "log2"}
_BUFFER_ATOMICS = {"swap": "xchg", "cmpswap": "cmpxchg"}
# These wait, or steer the scheduler, within one wave.
_WAVE_LOCAL = frozenset({"s.waitcnt", "wave.barrier", "sched.barrier", "sched.group.barrier", "s.setprio"})


def _dpp_source(control: int, lane: Array) -> Array:
    """Return the lane that each lane reads under this DPP control, or -1 where there is none."""
    row, column, amount = lane & ~15, lane & 15, control & 15
    if control < 0x100:
        return lane & ~3 | control >> 2 * (lane & 3) & 3
    sources: dict[int, Array] = {
        0x100 + amount: np.where(column + amount < 16, lane + amount, -1),  # row_shl
        0x110 + amount: np.where(column >= amount, lane - amount, -1),  # row_shr
        0x120 + amount: row | column - amount & 15,  # row_ror
        0x130: np.where(lane < 63, lane + 1, -1),  # wave_shl
        0x134: lane + 1 & 63,  # wave_rol
        0x138: lane - 1,  # wave_shr
        0x13C: lane - 1 & 63,  # wave_ror
        0x140: lane ^ 15,  # row_mirror
        0x141: lane ^ 7,  # row_half_mirror
        0x142: row - 1,  # row_bcast:15
        0x143: np.where(lane >= 32, 31, -1),  # row_bcast:31
        0x150 + amount: row | amount,  # row_newbcast
    }
    if control not in sources:
        raise UnknownInstruction(f"DPP control {control:#x}")
    return sources[control]


def _swizzle_source(pattern: int, lane: Array) -> Array:
    if pattern >> 8 == 0x80:
        return lane & ~3 | pattern >> 2 * (lane & 3) & 3
    if pattern >> 15:
        raise UnknownInstruction(f"ds_swizzle pattern {pattern:#x}")
    return lane & 32 | ((lane & pattern | pattern >> 5) ^ pattern >> 10) & 31


def _permute_bytes(high: Array, low: Array, selector: Array) -> Array:
    result = np.zeros(1, np.uint32)
    for place in range(4):
        index = selector >> 8 * place & 0xFF
        sign = (arithmetic.select_byte(low, high, 2 * (index & 3) + 1) >> 7) * 0xFF
        choices: list[Any] = [arithmetic.select_byte(low, high, index), sign, np.uint32(0)]
        byte = np.select([index < 8, index < 12, index == 12], choices, np.uint32(0xFF))
        result = result | byte << 8 * place
    return result


def _cross_lane(machine: Machine, name: str, instruction: Instruction) -> Operation | None:
    """Return the function for an intrinsic that moves values between lanes, if `name` is one."""
    threads, lane = machine.threads, machine.threads.lane

    def pull(value: Array, source: Array) -> Array:
        machine.count_shuffle()
        return np.where(threads.from_lane(threads.active, source), threads.from_lane(value, source), 0)

    def push(address: Array, value: Array) -> Array:
        machine.count_shuffle()
        result = np.zeros(threads.count, value.dtype)
        targets = threads.index - lane + (address >> 2 & 63)
        result[targets[threads.active]] = threads.spread(value)[threads.active]
        return result

    def read_lane(value: Array, source: Array) -> Array:
        machine.count_shuffle()
        return threads.from_lane(value, source & 63)

    def read_first_lane(value: Array) -> Array:
        first = threads.by_warp(threads.active).argmax(axis=1)
        return threads.from_lane(value, np.repeat(first, threads.warp_size))

    if name.startswith("update.dpp."):
        control, rows, banks, zero_fill = (int(operand.value[0]) for operand in instruction.operands[2:])
        source = _dpp_source(control, lane)
        enabled = (rows >> (lane >> 4) & banks >> (lane >> 2 & 3) & 1).astype(bool)

        def update(old: Array, value: Array, *_: Array) -> Array:
            valid = (source >= 0) & threads.from_lane(threads.active, source & 63)
            moved = np.where(valid, pull(value, source & 63), 0 if zero_fill else old)
            return np.where(enabled, moved, old)

        return update
    moves: dict[str, Operation] = {
        "ds.bpermute": lambda address, value: pull(value, address >> 2 & 63),
        "ds.swizzle": lambda value, pattern: pull(value, _swizzle_source(int(pattern[0]), lane)),
        "ds.permute": push,
        "readlane": read_lane,
        "readfirstlane": read_first_lane,
        "ballot": threads.ballot,
    }
    return moves.get(re.sub(r"\.(i|b?f|p)\d+$", "", name))


def _buffer_access(machine: Machine, kind: str, instruction: Instruction) -> Operation:
    """A buffer access past its descriptor's extent does nothing, which is how Triton masks it."""
    memory = machine.device
    type = instruction.operands[0].type if kind == "store" else instruction.type
    alignment = min(type.scalar.size, 4)
    if kind.startswith("atomic."):
        name = kind.removeprefix("atomic.")
        combine = arithmetic.atomic_operation(_BUFFER_ATOMICS.get(name, name), type.scalar)

    def access(*operands: Value) -> Value:
        *data, (base, extent), offset, scalar_offset, _ = operands
        address, inside = base + offset + scalar_offset, offset < extent
        if kind == "load":
            return memory.load(address, type, alignment, inside)
        if kind == "store":
            return memory.store(address, data[0], type, alignment, inside)
        # cmpswap takes the new value before the expected one.
        return memory.update(address, combine, data[::-1], type, inside)

    return access


def intrinsic(machine: Machine, name: str, instruction: Instruction) -> Operation:
    """Return the function for `llvm.amdgcn.<name>`."""
    threads = machine.threads
    if match := re.fullmatch(r"(workitem|workgroup)\.id\.([xyz])", name):
        read = threads.thread_id if match[1] == "workitem" else threads.program_id
        return partial(read, match[2])
    if name == "s.barrier":
        return machine.barrier
    if name in _WAVE_LOCAL:
        return lambda *_: None
    if name.startswith("make.buffer.rsrc"):
        return lambda base, _stride, extent, _flags: [base, extent.astype(np.uint64)]
    if match := re.fullmatch(r"raw\.ptr\.buffer\.(load|store|atomic\.\w+)\.\w*\d", name):
        return _buffer_access(machine, match[1], instruction)
    if name in ("mbcnt.lo", "mbcnt.hi"):
        below = ((1 << np.clip(threads.lane - 32 * (name == "mbcnt.hi"), 0, 32)) - 1).astype(np.uint32)
        count = arithmetic.operation("ctpop", instruction.type)
        return lambda mask, start: count(mask & below) + start
    match = re.fullmatch(r"mfma\.f32\.(32x32x8|16x16x16)(f16|bf16\.1k)", name)
    if match and not any(operand.value[0] for operand in instruction.operands[3:]):
        element, size = NAMED_TYPES["half" if match[2] == "f16" else "bfloat"], int(match[1][:2])
        return lambda left, right, sums, *_: matrices.mfma(threads, element, size, left, right, sums)
    if name == "cvt.pk.f32.fp8":
        shifts = (16, 24) if instruction.operands[1].value[0] else (0, 8)
        return lambda word, _: [small_floats.E4M3_FNUZ[word >> shift & 0xFF] for shift in shifts]
    if name == "perm":
        return _permute_bytes
    if move := _cross_lane(machine, name, instruction):
        return move
    if (match := re.fullmatch(r"(\w+)\.f\d+", name)) and match[1] in _MATH:
        return arithmetic.operation(_MATH[match[1]], instruction.type)
    raise UnknownInstruction(f"llvm.amdgcn.{name}")
