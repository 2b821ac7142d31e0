"""Indices of which Triton's axis analysis believes something false."""

import numpy as np

from fuzz.accesses import axis_range
from fuzz.kinds.tiles import along, load_tiles, matrix_shape, numbers
from fuzz.kinds.uses import consume, fallible, mended, offer_sums


def _shape_and_axis(draft, tall_odds=0.2):
    """Return a matrix or a vector, and an axis that is long enough to have runs."""
    if draft.chance(tall_odds):
        # Each warp can have rows of its own, and then the plugin gives a thread neighbours in a row.
        return (draft.random.choice((4, 8, 8)) * draft.num_warps, draft.random.choice((32, 64, 64))), 1
    shape = matrix_shape(draft)
    if draft.chance(0.1):
        shape = (shape[0] * shape[1] // 2,)
    return shape, draft.random.choice(
        [axis for axis, side in enumerate(shape) if side >= min(16, max(shape))]
    )


def rows_at(draft, index, shape, axis, count):
    """Load a tile whose slices along `axis` are those of a table with `count` of them, at `index`."""
    offsets = along(index, shape, axis)
    if len(shape) == 2:
        pitch = -(-count // 16) * 16
        offsets = f"{axis_range(shape, 0)} * {pitch} + {offsets}" if axis else f"{offsets} * {shape[1]}"
        offsets += "" if axis else f" + {axis_range(shape, 1)}"
        count = pitch * shape[1 - axis]
    return draft.define(f"tl.load({draft.array(count, 'int32')} + ({offsets}))", shape, "int32")


def _divide(draft, dividend, shape, axis, odds_of_luck):
    side, divisor = shape[axis], draft.random.choice((2, 4, 4, 8, 8, 16))
    signed = draft.define(dividend, (side,), "int32")
    operator, function = draft.random.choice((("//", "quotient"), ("//", "quotient"), ("%", "remainder")))
    result = draft.define(
        f"{signed} {operator} {divisor}", (side,), "int32", f"tl.{function}({signed}, {divisor})"
    )
    if operator == "//" and draft.chance(0.25):
        inexact = f"({signed} % {divisor} != 0) & ({signed} < 0)"
        result = draft.define(f"tl.where({inexact}, {result} - 1, {result})", (side,), "int32")
    # Stock is right where no thread has neighbours along the axis: across rows, or along misaligned ones.
    spares_stock = len(shape) == 2 and draft.chance(odds_of_luck)
    use = draft.random.choice(("value", "value", "mask", "address"))
    tiles, padding = numbers(draft, shape, 9) + 1, axis if spares_stock else None
    if use == "address":
        reach = max(side, 16)
        index = draft.define(f"{result} + {reach}", (side,), "int32")
        tile = rows_at(draft, index, shape, axis, 2 * reach + 16)
    elif use == "mask":
        mask = f"({along(result, shape, axis)} {draft.random.choice(('< 0', '>= 0', '< -1'))})"
        tile = load_tiles(draft, tiles, mask, 0, padding)
    else:
        product = f"{load_tiles(draft, tiles, padding=padding)} * {along(result, shape, axis)}"
        tile = draft.define(product, shape, "int32")
    if spares_stock:
        offer_sums(draft, tile, 1)
    else:
        consume(draft, tile)


def _centre(draft, side):
    """Mostly a multiple of 16, since only then does Triton see runs in the quotient."""
    return draft.random.randrange(16, max(side, 16) + 1, 16) - 3 * draft.chance(0.1)


def visibly_negative(draft):
    """A subtraction or a negative constant shows that the dividend may be negative."""
    shape, axis = _shape_and_axis(draft)
    index, centre = f"tl.arange(0, {shape[axis]})", _centre(draft, shape[axis])
    with mended(draft):
        spelling = draft.random.choice(("argument", "argument", "constant", "negative constant", "program"))
        if spelling == "argument":
            dividend = f"{index} - {draft.scalar(centre)}"
        else:
            forms = {
                "constant": "{} - {}",
                "negative constant": "{} + -{}",
                "program": "program * 16 + {} - {}",
            }
            dividend = forms[spelling].format(index, centre)
        _divide(draft, dividend, shape, axis, odds_of_luck=0.3)


def negative_at_run_time(draft):
    """Only an argument or a loaded value makes the dividend negative."""
    shape, axis = _shape_and_axis(draft, tall_odds=0.6)
    centre = _centre(draft, shape[axis])
    with fallible(draft):
        if draft.chance(0.6):
            start = draft.scalar(-centre)
        else:
            start = f"tl.load({draft.array_of(np.int32([-(centre // 16)]))}) * 16"
        _divide(draft, f"tl.arange(0, {shape[axis]}) + {start}", shape, axis, odds_of_luck=0.9)


def varying_other(draft):
    """A load's addresses and mask come in runs, and the values that fill in for it do not."""
    (shape, axis), run = _shape_and_axis(draft), draft.random.choice((4, 16, 16, 64))
    loaded = shape if draft.chance(0.5) else (shape[axis],)
    index = axis_range(loaded, axis if loaded == shape else 0)
    with mended(draft):
        mask = f"{index} < {draft.scalar(draft.random.randrange(0, shape[axis], 16))}"
        other = index if draft.chance(0.6) else load_tiles(draft, numbers(draft, loaded, 100))
        offsets = f"tl.broadcast_to({index} // {run}, {loaded})"
        call = f"tl.load({draft.array(shape[axis], 'int32')} + {offsets}, mask={mask}, other={other})"
        consume(draft, draft.define(f"{call} * 3 + 1", loaded, "int32"))


def varying_divisor(draft):
    """Windows start at remainders by a divisor that comes in runs, which Triton takes to be aligned."""
    rows, cols = sorted(matrix_shape(draft), reverse=draft.chance(0.7))
    shape, row = (rows, max(cols, 4)), f"tl.arange(0, {rows})"
    unit, run = draft.random.choice((2, 4, 4, 8, 16)), max(rows // draft.random.choice((2, 4)), 1)
    with mended(draft):
        base = draft.scalar(unit) if unit == 16 else unit
        start = draft.define(f"{row} % ({base} + {row} // {run} * {unit})", (rows,), "int32")
        signal = draft.array(rows + shape[1], "int32")
        consume(
            draft,
            draft.define(f"tl.load({signal} + ({start}[:, None] + {axis_range(shape, 1)}))", shape, "int32"),
        )
