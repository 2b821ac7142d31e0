"""Loops that walk rows, whose loads lib/Fetch starts early unless the rows that they write get in the way."""

from fuzz.accesses import WIDEST_WARP
from fuzz.kinds.uses import output


def row_walk(draft):
    """Each program has a stretch of one array, in which the rows that it reads and writes may overlap."""
    choose = draft.random.choice
    tile = WIDEST_WARP * draft.num_warps * choose((1, 2, 4))
    dtype, trips = choose(("int32", "int32", "float32", "int16", "int8")), choose((-1, 0, 3, 4, 5, 7, 9, 13))
    width = choose((tile, tile, tile - 16, tile - 3, 16, 0))
    strides = (tile, tile, tile, tile + 16, tile + 1, -tile, 16, 0)
    reading = choose(strides)
    writing = choose((reading, reading, choose(strides)))
    reach = 14 * (tile + 16)
    shift = choose((0, 0, tile, -tile, 16, 3 * tile, 2 * reach, 2 * reach))
    source = draft.array(draft.programs * 5 * reach, dtype)
    names = source, draft.alias(source)
    draft.terms.offsets[names[shift > 0]] = abs(shift)
    column = draft.define(f"tl.arange(0, {tile})", (tile,), "int32")
    mask = f"{column} < {draft.scalar(width)}"
    start = f"program * {5 * reach} + {reach}"
    steps = [draft.scalar(stride) if draft.chance(0.7) else str(stride) for stride in (reading, writing)]
    row, carries_offset = draft.name("i"), draft.chance(0.3)
    offset = carries_offset and draft.define(f"{start} + {column}", (tile,), "int32")
    total = draft.define(f"tl.full(({tile},), 0, tl.int32)", (tile,), "int32")
    count = draft.scalar(trips) if trips < 1 or draft.chance(0.8) else trips
    bounds = f"{count} - 1, -1, -1" if draft.chance(0.2) else count
    with draft.block(f"for {row} in range({bounds}):", loop=True):
        at = offset or f"({start} + {row} * {steps[0]} + {column})"
        loaded = f"tl.load({names[0]} + {at}, mask={mask}, other={choose((0, 0, 3))})"
        value = draft.define(f"tl.cast({loaded}, tl.int32)", (tile,), "int32")
        draft.emit(f"{total} = {total} + {value}")
        draft.emit("tl.debug_barrier()")
        result = f"tl.cast(({value} + tl.max({value}, 0)) & 7, tl.{dtype})"
        target = f"{names[1]} + ({start} + {row} * {steps[1]} + {column})"
        draft.emit(f"tl.store({target}, {result}, mask={mask})")
        draft.emit("tl.debug_barrier()")
        if offset:
            draft.emit(f"{offset} = {offset} + {steps[0]}")
    output(draft, total)
