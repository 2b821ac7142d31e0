"""Float sums whose rounding shows, because they are compared or cancel."""

import numpy as np

from fuzz.kinds.tiles import lay_out, matrix_shape, numbers, restored, without
from fuzz.kinds.uses import fallible, mended, output


def _shape_and_axis(draft, vector_odds):
    if draft.chance(vector_odds):
        return (32 * draft.num_warps * draft.random.choice((1, 2, 4, 8)),), 0
    return matrix_shape(draft), draft.random.choice((0, 1, 1))


def _stream(draft, tiles):
    """Lay out tiles by trip and program. Return a function that gives a trip's load."""
    access, places = lay_out(draft, tiles[0])
    step = -(-len(draft.arguments[access.array]) // 16) * 16
    array = np.zeros((len(tiles), step), tiles.dtype)
    array[:, places] = tiles
    draft.arguments[access.array] = array.ravel()
    return lambda trip: f"tl.load({access.array} + {trip} * {step} + {access.offsets})"


def _zero(draft, shape):
    return draft.define(f"tl.full({shape}, 0, tl.float32)" if shape else "0.0", shape, "float32")


def _fractions(draft, trips, shape):
    return np.abs(draft.data.standard_normal((trips, draft.programs, *shape))).astype(np.float32)


def _two_loops(draft):
    """A total, and then a running sum that must reach it, as in top-p sampling."""
    (shape, axis), trips = _shape_and_axis(draft, 0.5), draft.random.choice((3, 4, 8))
    load, rest, bound = (
        _stream(draft, _fractions(draft, trips, shape)),
        without(shape, axis),
        draft.scalar(trips),
    )
    # Stock defers the sum of a bare load along its rows, and then its own two sums differ.
    term = "tl.abs({})" if axis == 1 or draft.chance(0.3) else "{}"
    total, running, reached = (_zero(draft, rest) for _ in range(3))
    for state in (total, running):
        trip = draft.name("i")
        with draft.block(f"for {trip} in range({bound}):", loop=True):
            draft.emit(f"{state} = {state} + tl.sum({term.format(load(trip))}, {axis})")
            if state is running:
                draft.emit(f"{reached} = {reached} + tl.cast({running} >= {total}, tl.float32)")
    output(draft, reached)
    output(draft, draft.define(f"{running} - {total}", rest, "float32"))


def _two_loads(draft):
    """Two copies of a tile are summed, and one has further users, which pull it to another layout."""
    shape, axis = _shape_and_axis(draft, 0.1)
    access, _ = lay_out(draft, _fractions(draft, 1, shape)[0])
    copy = access._replace(array=draft.array_of(draft.arguments[access.array]))
    tiles = [draft.define(source.call("load"), shape, "float32") for source in (access, copy)]
    first, second = (
        draft.define(f"tl.sum({tile}, {axis})", without(shape, axis), "float32") for tile in tiles
    )
    user = draft.random.choice(("other axis", "scan", "centre"))
    if user == "centre":
        largest = draft.define(f"tl.max({tiles[0]}, {axis})", first.shape, "float32")
        output(draft, draft.define(f"{tiles[0]} - {restored(largest, axis)}", shape, "float32"))
    elif user == "scan":
        counts = f"tl.cumsum(tl.cast({tiles[0]} > 1.0, tl.int32), {axis}, reverse=False)"
        output(draft, draft.define(counts, shape, "int32"))
    else:
        other = len(shape) - 1 - axis
        output(draft, draft.define(f"tl.max({tiles[0]}, {other})", without(shape, other), "float32"))
    difference = draft.random.choice(("{} - {}", "tl.cast({} != {}, tl.float32)")).format(first, second)
    output(draft, draft.define(difference, first.shape, "float32"))


def twin_sums(draft):
    with fallible(draft):
        draft.random.choice((_two_loops, _two_loads))(draft)


_NET_UPDATES = (
    "{total} + ({credit} - {debit})",
    "{total} + ({credit} - {debit})",
    "{total} - ({debit} - {credit})",
    "{total} + {credit} - {debit}",
    "{credit} - {debit} + {total}",
)


def cancelling_sums(draft):
    """Each sum is exact in any order, and so is the total. An element's sum over the trips is not."""
    (shape, axis), trips = _shape_and_axis(draft, 0.6), draft.random.choice((5, 8, 16))
    large = draft.data.integers(3 << 21, 1 << 23, (trips, draft.programs, *without(shape, axis)))
    with mended(draft):
        loads = []
        for place in (0, shape[axis] - 1):
            tiles = np.stack([numbers(draft, shape, 16, np.float32) for _ in range(trips)])
            np.moveaxis(tiles, axis + 2, 0)[place] += large
            loads.append(_stream(draft, tiles))
        total, trip = _zero(draft, without(shape, axis)), draft.name("i")
        credit, debit = (f"tl.sum({load(trip)}, {axis})" for load in loads)
        with draft.block(f"for {trip} in range({draft.scalar(trips)}):", loop=True):
            update = draft.random.choice(_NET_UPDATES).format(total=total, credit=credit, debit=debit)
            draft.emit(f"{total} = {update}")
        draft.offer(draft.define(f"tl.cast({total}, tl.int32)", total.shape, "int32"))
