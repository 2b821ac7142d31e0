"""AMD's intrinsics that move values between the lanes of a wave."""

from functools import partial

import numpy as np

from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..threads import Threads
from ..values import Operation, wrap
from .rules import Rules, immediates


def first_lane(threads: Threads, value: Array) -> Array:
    """Return what `value` is in the first active lane of each thread's wave."""
    first = threads.by_warp(threads.active).argmax(axis=1)
    return threads.from_lane(value, np.repeat(first, threads.warp_size))


def _pull(machine: Machine, value: Array, source: Array) -> Array:
    """An inactive lane gives zero."""
    machine.count_shuffle()
    threads = machine.threads
    source = source & threads.warp_size - 1
    return np.where(threads.from_lane(threads.active, source), threads.from_lane(value, source), 0)


def _push(machine: Machine, address: Array, value: Array) -> Array:
    machine.count_shuffle()
    threads = machine.threads
    result = np.zeros(threads.count, value.dtype)
    targets = threads.index - threads.lane + (address >> 2 & threads.warp_size - 1)
    result[targets[threads.active]] = threads.spread(value)[threads.active]
    return result


def _read_lane(machine: Machine, value: Array, source: Array) -> Array:
    machine.count_shuffle()
    return machine.threads.from_lane(value, source & machine.threads.warp_size - 1)


def _dpp_source(control: int, lanes: int) -> Array:
    """Return the lane that each lane reads under this DPP control, or -1 where there is none."""
    lane = np.arange(lanes)
    row, column, amount = lane & ~15, lane & 15, control & 15
    if control < 0x100:
        return lane & ~3 | control >> 2 * (lane & 3) & 3
    sources: dict[int, Array] = {
        0x100 + amount: np.where(column + amount < 16, lane + amount, -1),  # row_shl
        0x110 + amount: np.where(column >= amount, lane - amount, -1),  # row_shr
        0x120 + amount: row | column - amount & 15,  # row_ror
        0x140: lane ^ 15,  # row_mirror
        0x141: lane ^ 7,  # row_half_mirror
        0x150 + amount: row | amount,  # row_newbcast, which RDNA calls row_share
    }
    if lanes == 32:
        sources[0x160 + amount] = lane ^ amount  # row_xmask
    else:
        sources |= {
            0x130: np.where(lane < 63, lane + 1, -1),  # wave_shl
            0x134: lane + 1 & 63,  # wave_rol
            0x138: lane - 1,  # wave_shr
            0x13C: lane - 1 & 63,  # wave_ror
            0x142: row - 1,  # row_bcast:15
            0x143: np.where(lane >= 32, 31, -1),  # row_bcast:31
        }
    if control not in sources:
        raise UnknownInstruction(f"DPP control {control:#x} in a wave of {lanes} lanes")
    return sources[control]


def _dpp(machine: Machine, instruction: Instruction) -> Operation:
    threads, lane = machine.threads, np.arange(machine.threads.warp_size)
    control, rows, banks, zero_fill = immediates(instruction, 2)
    source = _dpp_source(control, threads.warp_size)
    enabled = (rows >> (lane >> 4) & banks >> (lane >> 2 & 3) & 1).astype(bool)

    def update(old: Array, value: Array, *_: Array) -> Array:
        machine.count_shuffle()
        old, valid = threads.by_warp(old), (source >= 0) & threads.by_warp(threads.active)[:, source]
        moved = np.where(valid, threads.by_warp(value)[:, source], 0 if zero_fill else old)
        return np.where(enabled, moved, old).ravel()

    return update


def _swizzle(machine: Machine, instruction: Instruction) -> Operation:
    (pattern,), lane = immediates(instruction, 1), machine.threads.lane
    if pattern >> 8 == 0x80:
        return lambda value, _: _pull(machine, value, lane & ~3 | pattern >> 2 * (lane & 3) & 3)
    if pattern >> 15:
        raise UnknownInstruction(f"ds_swizzle pattern {pattern:#x}")
    return lambda value, _: _pull(
        machine, value, lane & 32 | ((lane & pattern | pattern >> 5) ^ pattern >> 10) & 31
    )


def _permute_rows(machine: Machine, instruction: Instruction, across: str) -> Operation:
    """Each lane picks by its own nibble of the selector, in its row of 16 or in the neighbouring one."""
    threads, lane = machine.threads, machine.threads.lane
    fetch_inactive, zero_fill = immediates(instruction, 4)

    def permute(old: Array, value: Array, low: Array, high: Array, *_: Array) -> Array:
        source = lane & ~15 ^ (16 if across else 0) | np.where(lane & 8, high, low) >> 4 * (lane & 7) & 15
        valid = threads.from_lane(threads.active, source) | bool(fetch_inactive)
        return np.where(valid, _read_lane(machine, value, source), 0 if zero_fill else old)

    return permute


def _swap_rows(machine: Machine, _: Instruction, size: str) -> Operation:
    """The odd rows of the first register change places with the even rows of the second."""
    threads = machine.threads

    def swap(first: Array, second: Array, *_: Array) -> list[Array]:
        if threads.active.sum() != threads.active_warps * threads.warp_size:
            raise UnknownInstruction("a swap of rows in a wave with inactive lanes")
        machine.count_shuffle()
        rows = np.stack([threads.spread(part).reshape(-1, 2, int(size)) for part in (first, second)], axis=2)
        return [rows[:, 0].ravel(), rows[:, 1].ravel()]

    return swap


RULES: Rules = {
    r"update\.dpp": _dpp,
    r"ds\.swizzle": _swizzle,
    r"ds\.bpermute": lambda machine, _: lambda address, value: _pull(machine, value, address >> 2),
    r"ds\.permute": lambda machine, _: partial(_push, machine),
    r"permlane(x?)16": _permute_rows,
    r"permlane(16|32)\.swap": _swap_rows,
    "readlane": lambda machine, _: partial(_read_lane, machine),
    "readfirstlane": lambda machine, _: partial(first_lane, machine.threads),
    "ballot": lambda machine, call: lambda predicate: wrap(machine.threads.ballot(predicate), call.type),
}
