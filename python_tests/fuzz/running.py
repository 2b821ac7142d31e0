"""A loop that loads rows and reduces them into an accumulator, which OptimizeThreadLocality rewrites."""

import numpy as np

from fuzz.accesses import WIDEST_WARP, new_access, read

_UPDATES = {"sum": "{} + {}", "max": "tl.maximum({}, {})", "min": "tl.minimum({}, {})"}
_FOREIGN_UPDATES = ("{} - {}", "tl.abs({1})", "{} * 2 + {}")
_IRREGULARITIES = ("update", "update", "second user", "result twice", "result unused")


def reduce_in_loop(draft):
    rows, trips = draft.random.choice((1, 2, 4, 16)), draft.random.choice((2, 3))
    # The pass wants several elements of a row in each thread.
    shape = rows, max(draft.max_size, 2 * WIDEST_WARP * draft.num_warps) // rows
    kind = draft.random.choice(("sum", "sum", "max", "min"))
    irregular = draft.chance(0.6) and draft.risks_stock("irregular accumulators")
    twist = draft.random.choice(_IRREGULARITIES) if irregular else None
    update = _UPDATES[kind]
    if twist == "update":
        update = draft.random.choice(
            [other for other in (*_UPDATES.values(), *_FOREIGN_UPDATES) if other != update]
        )
    state, history = (
        draft.define(f"tl.full(({rows},), {start}, tl.float32)", (rows,), "float32")
        for start in (draft.random.choice((0, 0, 7)), 1)
    )
    access, step = new_access(draft, shape, "float32"), draft.name("i")
    tile = draft.arguments[access.array]
    tiles = np.concatenate([np.roll(tile, trip) // (trip + 1) for trip in range(trips)])
    rounds = "results that depend on order" not in draft.avoid
    draft.arguments[access.array] = np.sqrt(tiles) if rounds else tiles
    with draft.block(f"for {step} in range({draft.scalar(trips)}):", loop=True):
        moved = access._replace(offsets=f"{step} * {len(tile)} + {access.offsets}")
        reduced = f"tl.{kind}({read(draft, moved, shape, 'float32')}, 1)"
        if twist == "second user":
            draft.emit(f"{history} = {history} + {state}")
        draft.emit(f"{state} = {update.format(state, reduced)}")
    results = {
        "second user": [state, history],
        "result twice": [state, f"{state} * 3"],
        "result unused": [],
    }.get(twist, [state])
    for result in results:
        draft.offer(draft.define(f"tl.cast({result}, tl.int32{', bitcast=True' * rounds})", (rows,), "int32"))
