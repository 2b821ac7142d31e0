"""Matrix instructions on 16-bit floats: `mma`, `wgmma` and `mfma`. Asynchronous ones finish at once."""

import re

import numpy as np

from .. import fragments, values
from ..arrays import Array
from ..errors import UnknownInstruction
from ..machine import Machine
from ..threads import Threads
from ..values import NAMED_TYPES, Type
from .statements import Registers, Statement, Step, read, scalar_type

_MATRIX_PRODUCT = re.compile(
    r"mma\.sync\.aligned\.m16n8k16\.row\.col\.f32\.(b?f16)\.\1\.f32"
    r"|wgmma\.mma_async\.sync\.aligned\.m64n\d+k16\.f32\.(b?f16)\.\2"
)
_WORD, _FLOAT = values.integer(32), NAMED_TYPES["float"]
_CHUNK = values.vector(8, values.integer(16))


def _fragment(count: int) -> tuple[Array, Array]:
    """Return where NVIDIA keeps a left operand or a sum of 16 rows: pairs, in blocks of 8 by 8."""
    lane, position = np.ogrid[:32, :count]
    return lane // 4 + 8 * (position >> 1 & 1), lane % 4 * 2 + position % 2 + 8 * (position >> 2)


def mma(
    threads: Threads, element: Type, left: list[Array], right: list[Array], sums: list[Array]
) -> list[Array]:
    """m16n8k16, within each warp."""
    lane, position = np.ogrid[:32, :4]
    second = fragments.matrix(
        fragments.table(threads, right, element), lane % 4 * 2 + position % 2 + 8 * (position >> 1), lane // 4
    )
    return fragments.accumulate(
        fragments.matrix(fragments.table(threads, left, element), *_fragment(8)) @ second, *_fragment(4), sums
    )


def _shared_operand(
    machine: Machine, element: Type, descriptor: Array, first: Array | int, lines: int, transposed: bool
) -> Array:
    """Return `lines` by 16 numbers for each warp, from line `first` of the matrix that a descriptor names."""
    threads = machine.threads
    start, leading, stride = ((descriptor >> shift & 0x3FFF).astype(np.int64) << 4 for shift in (0, 16, 32))
    row_bytes = np.array([16, 128, 64, 32])[descriptor >> 62]
    swizzled, lane, blocks = row_bytes > 16, threads.lane, []
    # Each pass reads a block of up to 16 by 16, eight neighbours to a lane.
    for block in range(0, lines, 16):
        outer, inner = lane // 2, lane % 2 * 8
        line, depth = (inner, outer) if transposed else (outer, inner)
        wanted, line = block + line < lines, first + block + line
        if transposed:
            across, down = np.where(swizzled, leading, stride), np.where(swizzled, stride, leading)
            offset = (
                2 * line // row_bytes * across
                + 2 * line % row_bytes
                + depth // 8 * down
                + depth % 8 * row_bytes
            )
        else:
            offset = line // 8 * stride + line % 8 * row_bytes + depth // 8 * np.where(swizzled, 16, leading)
        address = start + offset
        chunk = machine.shared.load(address ^ (address >> 7 & row_bytes // 16 - 1) << 4, _CHUNK, 16, wanted)
        square = fragments.table(threads, chunk, element).reshape(-1, 16, 16).astype(np.float64)
        blocks.append(square.swapaxes(1, 2) if transposed else square)
    return np.concatenate(blocks, axis=1)[:, :lines]


def wgmma(
    machine: Machine,
    element: Type,
    left: Array | list[Array],
    right: Array,
    sums: list[Array],
    transposed: list[bool],
) -> list[Array]:
    """m64nNk16: each of four warps takes 16 rows. `left` is a descriptor or a list of registers."""
    threads = machine.threads
    if isinstance(left, list):
        first = fragments.matrix(fragments.table(threads, left, element), *_fragment(8))
    else:
        first = _shared_operand(machine, element, left, threads.in_program // 32 % 4 * 16, 16, transposed[0])
    second = _shared_operand(machine, element, right, 0, 2 * len(sums), transposed[-1])
    return fragments.accumulate(first @ second.swapaxes(1, 2), *_fragment(len(sums)), sums)


def _matrix_product(machine: Machine, statement: Statement, element: Type) -> Step:
    results, left, right, *rest = statement.operands

    def words(registers: Registers, names: list[str], type: Type = _WORD) -> list[Array]:
        return [read(registers, name, type) for name in names]

    def in_warp(registers: Registers, _: Array | None) -> list[Array]:
        operands = words(registers, left), words(registers, right), words(registers, rest[0], _FLOAT)
        return list(map(values.to_bits, mma(machine.threads, element, *operands)))

    def in_group(registers: Registers, _: Array | None) -> list[Array]:
        accumulates = read(registers, rest[0][0], values.integer(1))
        sums = [np.where(accumulates, old, 0) for old in words(registers, results, _FLOAT)]
        first = words(registers, left) if len(left) > 1 else registers[left[0]]
        transposed = [flag == ["1"] for flag in rest[3:]]
        product = wgmma(machine, element, first, registers[right[0]], sums, transposed)
        return list(map(values.to_bits, product))

    if statement.opcode == "wgmma" and rest[1:3] != [["1"], ["1"]]:
        raise UnknownInstruction("wgmma with a negated operand")
    return in_warp if statement.opcode == "mma" else in_group


def decode(machine: Machine, statement: Statement) -> Step | None:
    name = ".".join([statement.opcode, *statement.modifiers])
    if name == "wgmma.wait_group.sync.aligned":
        return lambda *_: None
    if match := _MATRIX_PRODUCT.fullmatch(name):
        return _matrix_product(machine, statement, scalar_type(match[1] or match[2]))
    return None
