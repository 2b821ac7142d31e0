"""Indices made of sizes that are known only at run time, on which lib/Versions tests."""

import numpy as np

from fuzz.kinds.tiles import matrix_shape
from fuzz.kinds.uses import consume

_INT_MAX = 2**31 - 1


def _size(draft, *numbers):
    """The launcher hints that an argument is a multiple of 16, so these are mostly not."""
    name = draft.scalar(draft.random.choice(numbers))
    return f"tl.cast({name}, tl.int64)" if draft.chance(0.6) else name


def _channel_scale(draft, position, count):
    """Load a number for each plane. The planes are counted from a number of any sign and size."""
    first = _size(draft, 4, 4, 12, 12, 2, -4, -260, _INT_MAX - 3, _INT_MAX - count * draft.programs - 3)
    side = _size(draft, 2, 6, 6, 14, 14, 3, 7, -6)
    plane = draft.random.choice((side, f"({side} * {side})"))
    table, index = draft.array(9, "int32"), f"{first} + {position}"
    channel = draft.define(
        f"({index}) // {plane} % 5", (count,), "int64", f"tl.remainder(tl.quotient({index}, {plane}), 5)"
    )
    return f"tl.load({table} + 4 + {channel})"


def divided_index(draft):
    """A flat index is split by a size, as in inductor's kernels under dynamic shapes."""
    count = int(np.prod(matrix_shape(draft))) // 2
    total = count * draft.programs
    position = draft.define(f"program * {count} + tl.arange(0, {count})", (count,), "int32")
    mask = (
        f"{position} < {draft.scalar(draft.random.choice((total - 4, total - 4, total - 12, total - 3, -4)))}"
    )
    dtype = draft.random.choice(("int8", "int16", "int32"))
    tile = f"tl.cast(tl.load({draft.array(total, dtype)} + {position}, {mask}, other=0), tl.int32)"
    scaled = draft.define(f"{tile} * {_channel_scale(draft, position, count)}", (count,), "int32")
    draft.emit(f"tl.store({draft.array(total, 'int32')} + {position}, {scaled}, {mask})")
    if draft.chance(0.3):
        consume(draft, scaled)


def sized_rows(draft):
    """Rows of a run-time length lie a run-time stride apart, which is at times a polynomial."""
    shape = rows, cols = matrix_shape(draft)
    side = max(int(cols**0.5) - draft.random.choice((0, 0, 1, 2)), 2)
    stride = draft.random.choice((side * side, side * side, side * side, cols + 4))
    row = draft.define(f"program * {rows} + tl.arange(0, {rows})[:, None]", (rows, 1), "int32")
    start = f"{row} * {_size(draft, stride)}"
    if stride == side * side and side > 2 and draft.chance(0.6):
        n = draft.define(_size(draft, side - 1), (), "int64")
        start = f"{row} + {row} * {n} * {n} + 2 * {row} * {n}"
    col = f"tl.arange(0, {cols})[None, :]"
    mask = f"{col} < {draft.scalar(draft.random.choice((side * side, side * side, side * side - 1, 0)))}"
    source, target = (draft.array(draft.programs * rows * stride, "int32") for _ in range(2))
    tile = draft.define(f"tl.load({source} + ({start} + {col}), {mask}, other=0)", shape, "int32")
    draft.emit(f"tl.store({target} + ({start} + {col}), {tile} - tl.max({tile}, 1)[:, None], {mask})")
