"""Writes that share addresses, which are safe only in one thread or with a barrier between them."""

import numpy as np

from fuzz.accesses import Access, axis_range
from fuzz.aliasing import synchronise
from fuzz.kinds.tiles import load_tiles, matrix_shape, numbers, tail_mask, wide_shape
from fuzz.kinds.uses import consume, fallible


def _shape(draft, vector=4):
    return wide_shape(draft, vector) if draft.chance(0.93) else matrix_shape(draft)


def _by_rows(draft, tile, reduces=("max", "min", "sum")):
    """Return a function of each whole row. Its reduce tempts the plugin to give each row a warp."""
    reduced = f"tl.{draft.random.choice(reduces)}({tile}, 1)[:, None]"
    return draft.define(f"tl.cast({tile} * 2 - {reduced}, tl.{tile.dtype})", tile.shape, tile.dtype)


def _rows(draft, shape):
    return load_tiles(
        draft, numbers(draft, shape, 100, draft.random.choice((np.int32, np.float32))), padding=0
    )


def _repeating_access(draft, shape, dtype):
    """Return an access in which some rows have the same address."""
    rows, cols = shape
    if draft.chance(0.6):
        slots = numbers(draft, (rows,), rows)
        first, second = draft.random.sample(range(rows), 2)
        slots[:, first] = slots[:, second]
        starts = f"{load_tiles(draft, slots, padding=0)}[:, None] * {cols}"
    else:
        starts = f"{axis_range(shape, 0)} * {draft.scalar(0)}"
    array = draft.array(draft.programs * rows * cols, dtype)
    for names in (draft.unordered, draft.terms.colliding, draft.terms.by_element):
        names.add(array)
    mask = tail_mask(draft, shape, 0) if rows > 2 and draft.chance(0.2) else None
    return Access(array, f"program * {rows * cols} + {starts} + {axis_range(shape, 1)}", mask)


def colliding_store(draft):
    """The last row wins if one thread stores them all."""
    tile = _rows(draft, _shape(draft))
    value = _by_rows(draft, tile) if draft.chance(0.85) else tile
    with fallible(draft):
        draft.emit(_repeating_access(draft, tile.shape, tile.dtype).call("store", value))


def colliding_atomic(draft):
    """Rows take their turns in order if one thread has them all."""
    # Stock gives a thread one integer of an atomic at a time, so shorter rows fill its threads.
    shape = _shape(draft, draft.random.choice((1, 2)))
    value = _by_rows(draft, load_tiles(draft, numbers(draft, shape, 100), padding=0))
    operation = draft.random.choice(("xchg", "xchg", "add", "max"))
    # An atomic of the whole system's scope never becomes a buffer atomic.
    scope = "'sys'" if operation == "xchg" and "buffer exchanges" in draft.avoid else None
    with fallible(draft):
        access = _repeating_access(draft, shape, "int32")
        call = access.call(f"atomic_{operation}", value, sem="'relaxed'", scope=scope)
        old = draft.define(call, shape, "int32")
        if operation != "xchg" or draft.chance(0.6):
            consume(
                draft,
                draft.define(f"tl.where({access.mask}, {old}, 0)", shape, "int32") if access.mask else old,
            )


def _part_trips(draft):
    if draft.loops:
        draft.emit("tl.debug_barrier()")


def overlapping_outputs(draft):
    """Two arguments lead into one buffer, some rows apart, and are accessed at equal offsets."""
    rows, cols = shape = _shape(draft)
    tile, distance = _rows(draft, shape), draft.random.choice((cols, cols, cols, 2 * cols, 16, 0))
    extent = rows * cols + distance
    offsets = f"program * {extent} + {axis_range(shape, 0)} * {cols} + {axis_range(shape, 1)}"
    with fallible(draft):
        array = draft.array(draft.programs * extent, tile.dtype)
        names = [array, draft.alias(array)]
        draft.unordered.update(names)
        draft.terms.by_element.update(names)
        draft.terms.offsets[draft.random.choice(names)] = distance
        first, second = (Access(name, offsets, None) for name in names)
        if draft.chance(0.7):
            draft.emit(first.call("store", tile))
        else:
            tile = draft.define(f"{first.call('load')} + {tile}", shape, tile.dtype)
        if draft.chance(0.15):
            synchronise(draft)
        # A loop feeds the result back, and sums of sums would no longer be exact.
        reduces = ("max", "min") if draft.loops else ("max", "min", "sum")
        draft.emit(second.call("store", _by_rows(draft, tile, reduces)))
        _part_trips(draft)


def overlapping_rows(draft):
    """A tile is updated in place, and its stride at run time is zero or less than a row."""
    rows, cols = shape = _shape(draft)
    stride, dtype = draft.random.choice((0, 0, 0, 16, cols // 2)), draft.random.choice(("int32", "float32"))
    extent = rows * stride + cols
    with fallible(draft):
        offsets = (
            f"program * {extent} + {axis_range(shape, 0)} * {draft.scalar(stride)} + {axis_range(shape, 1)}"
        )
        access = Access(draft.array(draft.programs * extent, dtype), offsets, None)
        draft.unordered.add(access.array)
        draft.terms.by_element.add(access.array)
        old = draft.define(access.call("load"), shape, dtype)
        peaks = draft.define(f"tl.max({old}, 1)", (rows,), dtype)
        # Elements that share an address store the same number.
        if stride:
            draft.offer(draft.define(f"tl.cast({peaks}, tl.int32)", (rows,), "int32"))
        draft.emit(access.call("store", f"{old} * 2 - {1 if stride else f'{peaks}[:, None]'}"))
        _part_trips(draft)
