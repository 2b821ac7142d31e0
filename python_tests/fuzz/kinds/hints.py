"""Indices with hints on their alignment, contiguity or constancy, which Triton trusts even if false."""

import numpy as np

from fuzz.kinds.indices import rows_at
from fuzz.kinds.tiles import along, load_tiles, matrix_shape
from fuzz.kinds.uses import consume, fallible


def _aligned_start(draft, side, run, is_true):
    starts = np.full(draft.programs, run if is_true else draft.random.choice((1, 2, 3)), np.int32)
    return f"tl.multiple_of({load_tiles(draft, starts, padding=0)}, {run}) + tl.arange(0, {side})"


def _contiguous_runs(draft, side, run, is_true):
    length = run if is_true else draft.random.choice((1, run // 2))
    order = (draft.data.permutation(side // length)[:, None] * length + np.arange(length)).ravel()
    loaded = load_tiles(draft, np.tile(order.astype(np.int32), (draft.programs, 1)), padding=0)
    return f"tl.max_contiguous(tl.multiple_of({loaded}, {run}), {run})"


def _constant_runs(draft, side, run, is_true):
    order = np.arange(side, dtype=np.int32) // (run if is_true else draft.random.choice((1, run // 2)))
    return f"tl.max_constancy({load_tiles(draft, np.tile(order, (draft.programs, 1)), padding=0)}, {run})"


def _hinted(draft, is_true):
    shape = matrix_shape(draft)
    # Stock makes use of a hint along the rows, and seldom of one across them.
    axis = int(draft.chance(0.5 if is_true else 0.05))
    side = shape[axis]
    run, hint = min(draft.random.choice((4, 8, 16)), side), draft.random.choice(_HINTS)
    index = draft.define(hint(draft, side, run, is_true), (side,), "int32")
    tile = rows_at(draft, index, shape, axis, side + 16)
    if hint is _constant_runs:
        return consume(draft, draft.define(f"{tile} + {along(index, shape, axis)} * 3", shape, "int32"))
    if draft.chance(0.3):
        return consume(draft, tile)
    sums = draft.array(draft.programs * (side + 16), "int32")
    draft.emit(f"tl.store({sums} + program * {side + 16} + {index}, tl.sum({tile}, {1 - axis}))")


_HINTS = (_aligned_start, _aligned_start, _contiguous_runs, _constant_runs)


def true_hint(draft):
    _hinted(draft, is_true=True)


def false_hint(draft):
    with fallible(draft):
        _hinted(draft, is_true=False)
