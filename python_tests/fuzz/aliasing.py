"""Pairs of accesses to one array, with no explicit barrier. Each is a context for the statements between."""

import math
from contextlib import contextmanager

from fuzz import fitting
from fuzz.accesses import WIDEST_WARP, Access, axis_range, load_new, random_mask, read, store
from fuzz.fitting import fit, mix, operand

_LONGEST_SHIFT = 64


def synchronise(draft):
    """Write something that takes a barrier in stock's code. Ours can often do it with none."""
    size, kind = 4 * WIDEST_WARP * draft.num_warps, draft.random.random()
    if kind < 0.7:
        # A narrow load has more elements in each thread than a wide store can take.
        source, target = draft.array(size, "int8"), draft.array(size * draft.programs, "int64")
        at = f"tl.arange(0, {size})"
        draft.emit(f"tl.store({target} + program * {size} + {at}, tl.load({source} + {at}))")
    else:
        total = fitting.reduce(draft, [load_new(draft, (size // 4,), "int32")], 0)[0]
        store(draft, total)


@contextmanager
def _apart(draft, odds):
    """Part the two accesses often enough that stock seldom races."""
    early = draft.chance(0.5)
    synchronised = draft.num_warps > 1 and draft.chance(odds)
    if synchronised and early:
        synchronise(draft)
    yield
    if synchronised and not early:
        synchronise(draft)


def _shape(draft):
    """Mostly a tile that fills the warps: all the copies of a smaller one read what one of them writes."""
    if draft.chance(0.25):
        return draft.random.choice(draft.scope).shape or draft.random_shape()
    return draft.random_shape(max(draft.max_size, WIDEST_WARP * draft.num_warps))


def _offsets(draft, shape, view):
    indices = [axis_range(shape, axis) for axis in range(len(shape))]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    start = 0
    if view == "shifted":
        start = draft.random.choice((1, 16, min(shape[-1], _LONGEST_SHIFT)))
    elif view == "rotated":
        indices[-1] = f"({indices[-1]} + {draft.random.choice((1, shape[-1] // 2))}) % {shape[-1]}"
    elif view == "flipped":
        axis = draft.random.randrange(len(shape))
        indices[axis] = f"({shape[axis] - 1} - {indices[axis]})"
    elif view == "transposed":
        strides = [math.prod(shape[:axis]) for axis in range(len(shape))]
    elif view == "element":
        indices, strides, start = [], [], draft.random.randrange(math.prod(shape))
    # With arguments of its own for the strides, the compiler cannot see that two views are one.
    spell = draft.scalar if draft.chance(0.6) else str
    terms = [f"{index} * {spell(stride)}" for index, stride in zip(indices, strides, strict=True)]
    return " + ".join([f"(program * {spell(_extent(shape))} + {start})", *terms])


def _extent(shape):
    return math.prod(shape) + _LONGEST_SHIFT


@contextmanager
def _pair(draft, shape, views, two_names, odds):
    dtype = draft.random_dtype()
    array = draft.array(draft.programs * _extent(shape), dtype)
    names = array, draft.alias(array) if two_names else array
    draft.unordered.update(names)
    mask = random_mask(draft, shape)
    (first, first_shape), (second, second_shape) = (
        (Access(name, _offsets(draft, shape, view), None), ())
        if view == "element"
        else (Access(name, _offsets(draft, shape, view), mask), shape)
        for name, view in zip(names, draft.random.sample(views, 2), strict=True)
    )
    order = draft.random.choice(("read, write", "read, write", "write, read", "write, write"))
    if order == "read, write":
        draft.offer(old := read(draft, first, first_shape, dtype))
    else:
        draft.emit(first.call("store", operand(draft, first_shape, dtype)))
    with _apart(draft, odds):
        yield
    if order == "write, read":
        draft.offer(read(draft, second, second_shape, dtype))
    else:
        new = operand(draft, second_shape, dtype)
        if order == "read, write" and draft.chance(0.7):
            new = mix(draft, fit(draft, old, second_shape), new)
        draft.emit(second.call("store", new))
    _part_trips(draft)


def _part_trips(draft):
    if draft.loops and draft.num_warps > 1 and draft.chance(0.8):
        synchronise(draft)


def two_tiles(draft):
    """One array under two arguments."""
    view = draft.random.choice(("plain", "plain", "plain", "shifted", "rotated", "flipped", "transposed"))
    return _pair(draft, _shape(draft), ["plain", view], True, 0.2 if view == "plain" else 0.5)


def tile_and_element(draft):
    return _pair(draft, _shape(draft), ["plain", "element"], draft.chance(0.5), 0.7)


@contextmanager
def counter(draft):
    """A scalar that every warp reads, and one thread raises later."""
    array = draft.array(draft.programs, "int32")
    draft.unordered.add(array)
    count = draft.define(f"tl.load({array} + program)", (), "int32")
    draft.offer(count)
    with _apart(draft, 0.6):
        yield
    draft.emit(f"tl.store({array} + program, {count} + 1)")
    _part_trips(draft)
