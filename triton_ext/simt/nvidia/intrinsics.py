"""NVIDIA's intrinsics."""

import re
from functools import partial

import numpy as np

from .. import values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..threads import Threads
from ..values import Operation, Value
from . import scalars, transfers, warps

_WORD = values.integer(32)
_MATRIX_ROW = values.vector(4, _WORD)
_IDLE = re.compile(r"membar\.(cta|gl|sys)|nanosleep|griddepcontrol\.(wait|launch\.dependents)")


def _matrix_places(threads: Threads, matrices: int, transposed: bool) -> tuple[Array, Array]:
    """Return the thread that addresses, and the column that holds, each 16-bit half of each register.

    Lanes 8m to 8m+7 give the rows of matrix m, and each lane holds two neighbours of one row.
    """
    lane = threads.lane[:, None, None]
    row, column = np.broadcast_arrays(lane // 4, lane % 4 * 2 + np.arange(2))
    if transposed:
        row, column = column, row
    return threads.index[:, None, None] - lane + 8 * np.arange(matrices)[:, None] + row, column


def _load_matrices(machine: Machine, matrices: int, transposed: bool) -> Operation:
    threads = machine.threads

    def load(address: Array) -> Value:
        warps.require_members(threads)
        rows = machine.shared.load(address, _MATRIX_ROW, 16, threads.lane < 8 * matrices)
        halves = values.to_bytes(rows, _MATRIX_ROW, threads.count).view(np.uint16)
        held = halves[_matrix_places(threads, matrices, transposed)].astype(np.uint32)
        registers = list((held[..., 0] | held[..., 1] << 16).T.copy())
        return registers if matrices > 1 else registers[0]

    return load


def _store_matrices(machine: Machine, matrices: int, transposed: bool) -> Operation:
    threads = machine.threads

    def store(address: Array, *registers: Array) -> None:
        warps.require_members(threads)
        held = values.to_bytes(list(registers), values.vector(matrices, _WORD), threads.count)
        halves = np.zeros((threads.count, 8), np.uint16)
        halves[_matrix_places(threads, matrices, transposed)] = held.view(np.uint16).reshape(-1, matrices, 2)
        rows = values.from_bytes(halves.view(np.uint8), _MATRIX_ROW)
        machine.shared.store(address, rows, _MATRIX_ROW, 16, threads.lane < 8 * matrices)

    return store


def _in_warp(machine: Machine, name: str) -> Operation | None:
    threads = machine.threads
    if name == "bar.warp.sync":
        return partial(warps.require_members, threads)
    if match := re.fullmatch(r"shfl\.sync\.(bfly|up|down|idx)\.[if]32(p?)", name):
        mode, kept = match[1], slice(None) if match[2] else 0
        return lambda *operands: warps.shuffle(machine, mode, *operands)[kept]
    if match := re.fullmatch(r"redux\.sync\.(add|and|or|xor|u?min|u?max)", name):
        return partial(warps.warp_reduction, machine, match[1])
    if re.fullmatch(r"vote\.(ballot|all|any|uni)\.sync", name):
        return lambda members, predicate: warps.vote(threads, name.split(".")[1], predicate, members)
    if re.fullmatch(r"match\.any\.sync\.i(32|64)", name):
        return lambda members, value: warps.match_values(threads, "any", value, members)[0]
    if re.fullmatch(r"match\.all\.sync\.i(32|64)p", name):
        return lambda members, value: warps.match_values(threads, "all", value, members)
    return partial(warps.elect, threads) if name == "elect.sync" else None


def intrinsic(machine: Machine, name: str, instruction: Instruction) -> Operation:
    """Return the function for `llvm.nvvm.<name>`."""
    if re.fullmatch(r"barrier\.cta\.sync(\.aligned)?\.all", name):
        return machine.barrier
    if _IDLE.fullmatch(name):
        return lambda *_: None
    if match := re.fullmatch(r"(ld|st)matrix\.sync\.aligned\.m8n8\.x(\d)(\.trans)?\.b16\.p3", name):
        move = _load_matrices if match[1] == "ld" else _store_matrices
        return move(machine, int(match[2]), bool(match[3]))
    if function := (
        warps.special_register(machine.threads, name.removeprefix("read.ptx.sreg."))
        or _in_warp(machine, name)
        or transfers.intrinsic(machine, name, instruction)
        or scalars.intrinsic(name, instruction.type)
    ):
        return function
    raise UnknownInstruction(f"llvm.nvvm.{name}")
