"""Matrix instructions on 16-bit floats: `mma`, `wgmma` and `mfma`. Asynchronous ones finish at once."""

import numpy as np

from . import values
from .arrays import Array
from .machine import Machine
from .threads import Threads
from .values import Type

_CHUNK = values.vector(8, values.integer(16))


def _table(threads: Threads, parts: list[Array], element: Type) -> Array:
    """Return the numbers packed in these registers, indexed by warp, lane and position."""
    packed = np.stack([threads.spread(part) for part in parts], axis=1)
    return values.to_real(packed.view(element.dtype), element).reshape(
        -1, threads.warp_size, packed[0].nbytes // 2
    )


def _matrix(table: Array, rows: Array, columns: Array) -> Array:
    """Put each warp's numbers at the given rows and columns, which are indexed by lane and position."""
    matrix = np.empty((len(table), rows.max() + 1, columns.max() + 1), np.float64)
    matrix[:, rows, columns] = table
    return matrix


def _accumulate(product: Array, rows: Array, columns: Array, sums: list[Array]) -> list[Array]:
    held = product[:, rows, columns].reshape(-1, len(sums))
    return [(held[:, index] + start).astype(np.float32) for index, start in enumerate(sums)]


def _fragment(count: int) -> tuple[Array, Array]:
    """Return where NVIDIA keeps a left operand or a sum of 16 rows: pairs, in blocks of 8 by 8."""
    lane, position = np.ogrid[:32, :count]
    return lane // 4 + 8 * (position >> 1 & 1), lane % 4 * 2 + position % 2 + 8 * (position >> 2)


def mma(
    threads: Threads, element: Type, left: list[Array], right: list[Array], sums: list[Array]
) -> list[Array]:
    """m16n8k16, within each warp."""
    lane, position = np.ogrid[:32, :4]
    second = _matrix(
        _table(threads, right, element), lane % 4 * 2 + position % 2 + 8 * (position >> 1), lane // 4
    )
    return _accumulate(_matrix(_table(threads, left, element), *_fragment(8)) @ second, *_fragment(4), sums)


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
        square = _table(threads, chunk, element).reshape(-1, 16, 16).astype(np.float64)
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
        first = _matrix(_table(threads, left, element), *_fragment(8))
    else:
        first = _shared_operand(machine, element, left, threads.in_program // 32 % 4 * 16, 16, transposed[0])
    second = _shared_operand(machine, element, right, 0, 2 * len(sums), transposed[-1])
    return _accumulate(first @ second.swapaxes(1, 2), *_fragment(len(sums)), sums)


def mfma(
    threads: Threads, element: Type, size: int, left: list[Array], right: list[Array], sums: list[Array]
) -> list[Array]:
    """A square of `size`: a lane holds a stretch of one line of each operand, and fours of one column."""
    lane, position = np.ogrid[:64, : len(left)]
    first, second = (
        _matrix(_table(threads, operand, element), lane % size, lane // size * len(left) + position)
        for operand in (left, right)
    )
    position = np.arange(len(sums))
    rows = (position // 4 * (64 // size) + lane // size) * 4 + position % 4
    return _accumulate(first @ second.swapaxes(1, 2), rows, lane % size, sums)
