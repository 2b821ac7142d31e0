"""NVIDIA's intrinsics."""

import re
from functools import partial

import numpy as np

from .. import arithmetic, values
from ..arrays import Array
from ..errors import ExecutionError, UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..threads import Threads
from ..values import Operation, Value
from . import transfers

_WORD = values.integer(32)
_MATRIX_ROW = values.vector(4, _WORD)
_MATH = {
    "div": "fdiv",
    "mul": "fmul",
    "add": "fadd",
    "ex2": "exp2",
    "lg2": "log2",
    "fmin": "minnum",
    "fmax": "maxnum",
    **{name: name for name in ("fma", "fabs", "floor", "ceil", "trunc", "sqrt", "rsqrt", "rcp")},
}


def permute_bytes(low: Array, high: Array, selector: Array) -> Array:
    """Return `prmt`: a nibble per result byte picks a source byte, or with its top bit that byte's sign."""
    result: Array = np.zeros(1, np.uint32)
    for place in range(4):
        nibble = selector >> 4 * place
        byte = arithmetic.select_byte(low, high, nibble)
        result = result | np.where(nibble & 8, (byte >> 7) * 0xFF, byte) << 8 * place
    return result


def _require_whole_warps(threads: Threads, members: Array | int = 0xFFFFFFFF) -> None:
    lanes = threads.by_warp(threads.active)
    if (lanes.any(axis=1) != lanes.all(axis=1)).any():
        raise ExecutionError("only some lanes of a warp reach this instruction")
    if np.any(threads.active & (members != 0xFFFFFFFF)):
        raise UnknownInstruction("a member mask that names part of a warp")


def _shuffle(machine: Machine, mode: str) -> Operation:
    threads, lane = machine.threads, machine.threads.lane

    def shuffle(members: Array, value: Array, operand: Array, control: Array) -> Array:
        _require_whole_warps(threads, members)
        machine.count_shuffle()
        operand, segment = operand & 31, control >> 8 & 31
        limit = lane & segment | control & 31 & ~segment
        if mode == "idx":
            source = lane & segment | operand & ~segment
        else:
            source = lane ^ operand if mode == "bfly" else lane - operand if mode == "up" else lane + operand
        valid = source >= limit if mode == "up" else source <= limit
        return threads.from_lane(value, np.where(valid, source, lane))

    return shuffle


def _warp_reduction(machine: Machine, name: str) -> Operation:
    threads = machine.threads
    combine = arithmetic.atomic_operation(name, _WORD)

    def reduce(value: Array, members: Array) -> Array:
        _require_whole_warps(threads, members)
        machine.count_shuffle()
        for distance in (1, 2, 4, 8, 16):
            value = combine(value, threads.from_lane(value, threads.lane ^ distance))
        return value

    return reduce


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
        _require_whole_warps(threads)
        rows = machine.shared.load(address, _MATRIX_ROW, 16, threads.lane < 8 * matrices)
        halves = values.to_bytes(rows, _MATRIX_ROW, threads.count).view(np.uint16)
        held = halves[_matrix_places(threads, matrices, transposed)].astype(np.uint32)
        registers = list((held[..., 0] | held[..., 1] << 16).T.copy())
        return registers if matrices > 1 else registers[0]

    return load


def _store_matrices(machine: Machine, matrices: int, transposed: bool) -> Operation:
    threads = machine.threads

    def store(address: Array, *registers: Array) -> None:
        _require_whole_warps(threads)
        held = values.to_bytes(list(registers), values.vector(matrices, _WORD), threads.count)
        halves = np.zeros((threads.count, 8), np.uint16)
        halves[_matrix_places(threads, matrices, transposed)] = held.view(np.uint16).reshape(-1, matrices, 2)
        rows = values.from_bytes(halves.view(np.uint8), _MATRIX_ROW)
        machine.shared.store(address, rows, _MATRIX_ROW, 16, threads.lane < 8 * matrices)

    return store


def intrinsic(machine: Machine, name: str, instruction: Instruction) -> Operation:
    """Return the function for `llvm.nvvm.<name>`."""
    threads, type = machine.threads, instruction.type
    if match := re.fullmatch(r"read\.ptx\.sreg\.(tid|ctaid|nctaid)\.([xyz])", name):
        read = {"tid": threads.thread_id, "ctaid": threads.program_id, "nctaid": threads.grid_size}[match[1]]
        return partial(read, match[2])
    if re.fullmatch(r"barrier\.cta\.sync(\.aligned)?\.all", name):
        return machine.barrier
    if function := transfers.intrinsic(machine, name, instruction):
        return function
    if name == "bar.warp.sync":
        return lambda members: _require_whole_warps(threads, members)
    if match := re.fullmatch(r"shfl\.sync\.(bfly|up|down|idx)\.[if]32", name):
        return _shuffle(machine, match[1])
    if match := re.fullmatch(r"redux\.sync\.(add|and|or|xor|u?min|u?max)", name):
        return _warp_reduction(machine, match[1])
    if name == "vote.ballot.sync":
        return lambda _, predicate: threads.ballot(predicate).astype(np.uint32)
    if match := re.fullmatch(r"(ld|st)matrix\.sync\.aligned\.m8n8\.x(\d)(\.trans)?\.b16\.p3", name):
        move = _load_matrices if match[1] == "ld" else _store_matrices
        return move(machine, int(match[2]), bool(match[3]))
    if name == "prmt":
        return permute_bytes
    if name == "f2bf16.rn":
        return lambda value: values.from_real(value, type)
    match = re.fullmatch(r"(\w+)(\.(rn|approx|full|ftz))*(\.(f|d|f32|f64))?", name)
    if match and match[1] in _MATH:
        return arithmetic.operation(_MATH[match[1]], type)
    raise UnknownInstruction(f"llvm.nvvm.{name}")
