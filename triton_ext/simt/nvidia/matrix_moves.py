"""`ldmatrix`, `stmatrix` and `movmatrix`, on matrices of 8 by 8 halves.

Lanes 8m to 8m+7 give the addresses of the rows of matrix m. Each lane holds two neighbours of one row.
"""

import re

import numpy as np

from ..arrays import Array
from ..machine import Machine
from ..threads import Threads
from ..values import WORD, Operation
from .matrices import whole_units
from .statements import Statement, Step, address_in, read

_ROW_BYTES = 16
_STATEMENT = re.compile(r"(ld|st)matrix\.sync\.aligned\.m8n8\.x([124])(\.trans)?\.shared(::cta)?\.b16")
_INTRINSIC = re.compile(r"(ld|st)matrix\.sync\.aligned\.m8n8\.x([124])(\.trans)?\.b16\.p3")
_MOVE = "movmatrix.sync.aligned.m8n8.trans.b16"


def _transpose(words: Array) -> Array:
    """Transpose the matrix in every 32 words."""
    halves = np.ascontiguousarray(words).view(np.uint16).reshape(-1, 8, 8)
    return np.ascontiguousarray(halves.swapaxes(1, 2)).view(np.uint32).reshape(words.shape)


def _addressing(threads: Threads, guard: Array | None, matrices: int) -> tuple[Array, Array]:
    """Return the warps that take part, and their threads that give an address."""
    warps = np.flatnonzero(whole_units(threads, guard, 32))
    return warps, (warps[:, None] * 32 + np.arange(8 * matrices)).ravel()


def _load(
    machine: Machine, matrices: int, transposed: bool, guard: Array | None, address: Array
) -> list[Array]:
    threads = machine.threads
    warps, givers = _addressing(threads, guard, matrices)
    rows = machine.shared.read_rows(givers, threads.spread(address)[givers], _ROW_BYTES, _ROW_BYTES)
    words = rows.view(np.uint32)
    held = np.zeros((matrices, threads.count // 32, 32), np.uint32)
    held[:, warps] = (_transpose(words) if transposed else words).reshape(-1, matrices, 32).swapaxes(0, 1)
    return list(held.reshape(matrices, -1))


def _store(machine: Machine, transposed: bool, guard: Array | None, address: Array, *held: Array) -> None:
    threads = machine.threads
    warps, givers = _addressing(threads, guard, len(held))
    words = np.stack([threads.by_warp(register)[warps] for register in held], axis=1)
    rows = (_transpose(words) if transposed else words).view(np.uint8).reshape(-1, _ROW_BYTES)
    machine.shared.write_rows(givers, threads.spread(address)[givers], rows, _ROW_BYTES)


def _move(threads: Threads, guard: Array | None, word: Array) -> Array:
    whole_units(threads, guard, 32)
    return _transpose(threads.spread(word))


def decode(machine: Machine, statement: Statement) -> Step | None:
    name, operands = statement.name, statement.operands
    if name == _MOVE:
        return lambda registers, guard: [_move(machine.threads, guard, read(registers, operands[1][0], WORD))]
    if not (match := _STATEMENT.fullmatch(name)) or len(operands[match[1] == "st"]) != int(match[2]):
        return None
    matrices, transposed = int(match[2]), bool(match[3])
    if match[1] == "ld":
        return lambda registers, guard: _load(
            machine, matrices, transposed, guard, address_in(registers, operands[1])
        )
    return lambda registers, guard: _store(
        machine,
        transposed,
        guard,
        address_in(registers, operands[0]),
        *(read(registers, word, WORD) for word in operands[1]),
    )


def intrinsic(machine: Machine, name: str) -> Operation | None:
    if name == _MOVE:
        return lambda word: _move(machine.threads, None, word)
    if not (match := _INTRINSIC.fullmatch(name)):
        return None
    matrices, transposed = int(match[2]), bool(match[3])
    if match[1] == "st":
        return lambda *operands: _store(machine, transposed, None, *operands)
    kept = slice(None) if matrices > 1 else 0
    return lambda address: _load(machine, matrices, transposed, None, address)[kept]
