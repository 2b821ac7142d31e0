"""Tiles with chosen numbers, in the shapes for which the plugin and stock most often differ."""

import numpy as np

from fuzz.accesses import Access, axis_range
from fuzz.fitting import cast, operand


def matrix_shape(draft):
    """Return a shape with several elements for each thread, and mostly a few long rows."""
    size = 32 * draft.num_warps * draft.random.choice((4, 4, 8, 8, 8, 16, 16, 16, 32))
    rows = min(draft.random.choice((2, 4, 4, 8, 8, 16, 16, 32, 64)), size // 4)
    return rows, size // rows


def wide_shape(draft, vector):
    """Return a few rows, each of which gives every thread a vector of this length."""
    lanes = 64 if "PTX" in draft.avoid else 32
    rows = draft.random.choice((2, 4, 4, max(2 * draft.num_warps // vector, 2)))
    return rows, lanes * draft.num_warps * vector


def shape_and_axis(draft, other_ranks=0.25):
    """Return a shape of any rank, and an axis with at least four elements."""
    shape = matrix_shape(draft)
    if draft.chance(other_ranks):
        shape = draft.random_shape(max(shape[0] * shape[1] // 2, 64))
    axes = [axis for axis, side in enumerate(shape) if side >= 4]
    return shape, axes[-1] if draft.chance(0.4) else draft.random.choice(axes)


def without(shape, axis):
    return shape[:axis] + shape[axis + 1 :]


def along(vector, shape, axis):
    """Return an expression that lays a vector along one axis of `shape`."""
    return f"{vector}[{', '.join(':' if other == axis else 'None' for other in range(len(shape)))}]"


def restored(value, axis):
    """Return an expression that gives a reduce's result its axis back."""
    return f"tl.expand_dims({value}, {axis})" if value.shape else value.name


def numbers(draft, shape, high, dtype=np.int32):
    """Return a tile of whole numbers for each program."""
    return draft.data.integers(0, high, (draft.programs, *shape)).astype(dtype)


def lay_out(draft, tiles, padding=None):
    """Put each program's tile in a new array. Return its access, and the place of every element.

    Given a `padding` for its rows, the tile is row-major. An odd one keeps stock from using vectors.
    """
    shape = tiles.shape[1:]
    order = list(reversed(range(len(shape))))
    if padding is None:
        padding = draft.random.choice((0, 0, 0, 0, 1, 16))
        if draft.chance(0.12):
            draft.random.shuffle(order)
    strides, extent = {}, 1
    for axis in order:
        strides[axis], extent = extent, extent * shape[axis] + padding
    strides = [strides[axis] for axis in range(len(shape))]
    spell = draft.scalar if draft.chance(0.3) else str
    terms = [f"{axis_range(shape, axis)} * {spell(stride)}" for axis, stride in enumerate(strides)]
    places = np.tensordot([extent, *strides], np.indices(tiles.shape), 1)
    array = np.zeros(draft.programs * extent, tiles.dtype)
    array[places] = tiles
    return Access(draft.array_of(array), " + ".join([f"program * {extent}", *terms]), None), places


def load_tiles(draft, tiles, mask=None, other=None, padding=None):
    access = lay_out(draft, tiles, padding)[0]._replace(mask=mask)
    return draft.define(access.call("load", other=mask and other), tiles.shape[1:], tiles.dtype.name)


def small_numbers(draft, shape, high, dtype):
    """Return a tile of whole numbers below a power of two, which at times depends on a value in scope."""
    tile = load_tiles(draft, numbers(draft, shape, high, dtype))
    if draft.chance(0.8):
        return tile
    mixed = f"(tl.cast({tile}, tl.int32) + {cast(draft, operand(draft, shape), 'int32')}) & {high - 1}"
    return draft.define(f"tl.cast({mixed}, tl.{tile.dtype})", shape, tile.dtype)


def tail_mask(draft, shape, axis, padded=None):
    """Return a mask that pads the end of an axis, as when a size is no power of two."""
    side = shape[axis]
    padded = padded or draft.random.choice((1, side // 8, side // 4, draft.random.randrange(side // 2)))
    return f"({axis_range(shape, axis)} < {draft.scalar(side - padded)})"
