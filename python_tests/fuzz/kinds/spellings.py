"""The slow spellings that the plugin rewrites, and their near misses."""

import itertools
import math

import numpy as np

from fuzz.accesses import Access, axis_range
from fuzz.kinds.tiles import load_tiles, numbers, shape_and_axis, tail_mask
from fuzz.kinds.uses import consume, output

_INTEGERS = ("int8", "int16", "int32", "int64")


def _fields(draft, shape, axis, count, dtype):
    """Return an access for each field of a new array of records, which follow each other along `axis`."""
    size = count * draft.random.choice((1, 1, 1, 1, 2)) + draft.chance(0.1)
    index, extent, terms = axis_range(shape, axis), size * shape[axis], []
    for other in set(range(len(shape))) - {axis}:
        extent += draft.random.choice((0, 0, 0, 16, 2, 1))
        terms.append(f"{axis_range(shape, other)} * {draft.scalar(extent) if draft.chance(0.4) else extent}")
        extent *= shape[other]
    start = draft.random.choice((0, 0, 0, 0, 1, 2))
    array = draft.array(draft.programs * extent + start, dtype)
    rows = " + ".join([f"(program * {extent} + {start})", *terms])
    spellings = [f"{rows} + {index} * {size} + {{}}", f"({{}} + {size} * {index} + {rows})"]
    if size.bit_count() == 1:
        spellings.append(f"{rows} + ({index} << {size.bit_length() - 1} | {{}})")
    bound = draft.scalar(size * shape[axis] - draft.random.choice((0, 1, 16, 32)))
    masks = "", tail_mask(draft, shape, draft.random.randrange(len(shape))) if min(shape) > 1 else ""
    mask = draft.random.choice((*masks, f"({index} * {size} + {{}} < {bound})"))
    spelling = draft.random.choice(spellings)
    accesses = [Access(array, spelling.format(field), mask.format(field) or None) for field in range(count)]
    return draft.random.sample(accesses, count)


def strided_records(draft):
    """Each field of a record has a load or a store of its own."""
    count, dtype = draft.random.choice((2, 2, 2, 3, 4, 4, 8)), draft.random.choice(_INTEGERS)
    shape = draft.random_shape(
        32 * draft.num_warps * draft.random.choice((1, 2, 4, 4) if count > 2 else (4, 8))
    )
    axis = shape.index(max(shape))
    sources, fields = _fields(draft, shape, axis, count, dtype), []
    for access in sources:
        other = draft.random.choice((0, 0, 0, 7)) if access.mask else None
        fields.append(draft.define(f"tl.cast({access.call('load', other=other)}, tl.int32)", shape, "int32"))
        if draft.chance(0.05):
            output(draft, fields[-1])
    is_in_place = not draft.loops and draft.chance(0.3)
    if is_in_place:
        draft.emit("tl.debug_barrier()")
    if is_in_place or draft.chance(0.6):
        for number, access in enumerate(
            sources if is_in_place else _fields(draft, shape, axis, count, dtype)
        ):
            draft.emit(
                access.call("store", f"tl.cast({fields[number - 1]} - 2 * {fields[number]}, tl.{dtype})")
            )
    if draft.loops:
        draft.emit("tl.debug_barrier()")
    weighted = " + ".join(f"{field} * {number + 1}" for number, field in enumerate(fields))
    consume(draft, draft.define(weighted, shape, "int32"))


def _permuted(draft, shape, dtype):
    """Return an access whose offsets have the digits of the indices, in another order."""
    digits = []
    for axis, side in enumerate(shape):
        cuts = sorted({1, side, *(1 << draft.random.randrange(side.bit_length()) for _ in range(2))})
        digits += [(axis_range(shape, axis), low, high // low) for low, high in itertools.pairwise(cuts)]
    terms, stride, shifts = [], 1, draft.chance(0.5)
    for index, low, size in draft.random.sample(digits, len(digits)):
        by_shifts = f"(({index} >> {low.bit_length() - 1} & {size - 1}) << {stride.bit_length() - 1})"
        terms.append(by_shifts if shifts else f"{index} // {low} % {size} * {stride}")
        stride *= size
    whole = f"tl.broadcast_to({(' | ' if shifts else ' + ').join(terms)}, {shape})"
    return Access(
        draft.array(draft.programs * math.prod(shape), dtype), f"program * {stride} + {whole}", None
    )


def permuted_range(draft):
    shape, dtype = shape_and_axis(draft)[0], draft.random.choice(_INTEGERS)
    if draft.chance(0.4):
        tile = draft.define(_permuted(draft, shape, dtype).call("load"), shape, dtype)
    else:
        tile = load_tiles(draft, numbers(draft, shape, 100, np.dtype(dtype)))
    draft.emit(_permuted(draft, shape, dtype).call("store", tile))
    if draft.loops:
        draft.emit("tl.debug_barrier()")
    if draft.chance(0.3):
        consume(draft, draft.define(f"tl.cast({tile}, tl.int32)", shape, "int32"))


def reverse_scan(draft):
    """A running sum that starts again at each flag, whose combiner does not commute."""
    (shape, axis), dtype = shape_and_axis(draft), draft.random.choice((*_INTEGERS, "float32"))
    tile = load_tiles(draft, numbers(draft, shape, 4, np.dtype(dtype)))
    flags = draft.define(f"{load_tiles(draft, numbers(draft, shape, 24))} == 0", shape, "int1")
    combine = draft.helper("a, a_flag, b, b_flag", ["return tl.where(b_flag, b, a + b), a_flag | b_flag"])
    call = f"tl.associative_scan(({tile}, {flags}), {axis}, {combine}, reverse=True)"
    sums = draft.define_all(call, shape, [dtype, "int1"])[0]
    consume(draft, draft.define(f"tl.cast({sums}, tl.int32)", shape, "int32"))
