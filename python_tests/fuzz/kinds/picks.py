"""Reduces and scans that pick one element, and masks, addresses and branches that the pick steers."""

import numpy as np

from fuzz.accesses import axis_range
from fuzz.kinds.tiles import lay_out, load_tiles, numbers, restored, shape_and_axis, tail_mask, without
from fuzz.kinds.uses import consume, fallible, output
from fuzz.terms import NotOneHot

_ASYMMETRIC = ("key_a > key_b", "key_a >= key_b", "~(key_a < key_b)")
_TOTAL = (
    "(key_a > key_b) | ((key_a == key_b) & (at_a < at_b))",
    "(key_a > key_b) | ((key_a == key_b) & (at_a > at_b))",
    "tl.where(key_a == key_b, at_a < at_b, key_b < key_a)",
    "(key_a >= key_b) & ((key_a != key_b) | (at_b > at_a))",
)
_TOP = 8


def _keys(draft, shape, axis):
    """Return keys of which the largest ties in each line: at scattered places, or along a plateau."""
    keys, side = numbers(draft, shape, _TOP, draft.random.choice((np.float32, np.int32))), shape[axis]
    lines = np.moveaxis(keys, axis + 1, -1)
    centres = draft.data.integers(0, side // 2, (*lines.shape[:-1], 1))
    lines[abs(np.arange(side) - centres) <= draft.random.choice((0, 1, 4, 8))] = _TOP
    lines[draft.data.random(lines.shape) < draft.random.choice((0, 0, 2, 6)) / side] = _TOP
    return load_tiles(draft, keys, tail_mask(draft, shape, axis) if draft.chance(0.4) else None, -1)


def _positions(shape, axis):
    return f"tl.broadcast_to({axis_range(shape, axis)}, {shape})"


def _picker(draft, keep):
    key = draft.random.choice(("tl.where(keep, key_a, key_b)", "tl.maximum(key_a, key_b)"))
    body = [f"keep = {keep}", f"return {key}, tl.where(keep, at_a, at_b)"]
    return draft.helper("key_a, at_a, key_b, at_b", body)


def _place_of_peak(draft, keys, axis, orders):
    rest, is_total = without(keys.shape, axis), orders is _TOTAL
    if draft.chance(0.5):
        call = draft.random.choice((f"argmax({keys}", f"argmax({keys}", f"argmin(-{keys}"))
        return draft.define(f"tl.{call}, {axis}, tie_break_left={is_total})", rest, "int32")
    combine = _picker(draft, draft.random.choice(orders))
    call = f"tl.reduce(({keys}, {_positions(keys.shape, axis)}), {axis}, {combine})"
    return draft.define_all(call, rest, [keys.dtype, "int32"])[1]


def _one_hot(draft, chosen, allowed, shape, axis):
    access, places = lay_out(
        draft, np.zeros((draft.programs, *shape), draft.random.choice(("f4", "i4", "i1")))
    )
    draft.emit(access.call("store", chosen), reference=access.call("store", allowed))
    draft.terms.properties[access.array] = NotOneHot(places, axis + 1)
    draft.terms.by_element.add(access.array)


def _steer(draft, keys, place, axis):
    """Use the place of a peak so that the answer is the same whichever of the tied ones it is."""
    shape, rest = keys.shape, place.shape
    chosen = f"({axis_range(shape, axis)} == {restored(place, axis)})"
    peak = draft.define(f"tl.max({keys}, {axis})", rest, keys.dtype)
    is_peak = f"({keys} == {restored(peak, axis)})"
    use = draft.random.choice(("one-hot", "one-hot", "one-hot", "select", "knock out", "gather"))
    if use == "one-hot":
        return _one_hot(draft, chosen, is_peak, shape, axis)
    if use == "gather" and rest:
        found = f"tl.sum(tl.gather({keys}, {restored(place, axis)}, {axis}), {axis})"
    elif use == "knock out":
        found = f"tl.sum(tl.cast({is_peak} & ~{chosen}, tl.int32), {axis})"
    else:
        found = f"tl.sum(tl.where({chosen}, {keys}, 0), {axis})"
    output(draft, draft.define(f"tl.cast({found}, tl.int32)", rest, "int32"))


def _running_pick(draft, keys, axis, keep):
    """A scan keeps its operands in order, so it has one answer even if its combiner is asymmetric."""
    operands = f"({keys}, {_positions(keys.shape, axis)})"
    call = f"tl.associative_scan({operands}, {axis}, {_picker(draft, keep)}, reverse={draft.chance(0.25)})"
    consume(draft, draft.define_all(call, keys.shape, [keys.dtype, "int32"])[1])


def tie_break(draft):
    """Among equal keys the winner depends on the order of operands, so threads may disagree on it."""
    shape, axis = shape_and_axis(draft)
    keys = _keys(draft, shape, axis)
    if draft.chance(0.15):
        return _running_pick(draft, keys, axis, draft.random.choice(_ASYMMETRIC))
    with fallible(draft):
        _steer(draft, keys, _place_of_peak(draft, keys, axis, _ASYMMETRIC), axis)


def first_or_last(draft):
    """Pick the first or last marked place of each line, by a combiner that does not commute."""
    shape, axis = shape_and_axis(draft)
    flags, side = numbers(draft, shape, 1), shape[axis]
    lines = np.moveaxis(flags, axis + 1, -1)
    first = draft.data.integers(0, side // 2, (*lines.shape[:-1], 1))
    distance = draft.random.choice((1, 1, 2, side // 4, side // 2))
    lines[(np.arange(side) == first) | (np.arange(side) == first + distance)] = 1
    marked = load_tiles(draft, flags, tail_mask(draft, shape, axis) if draft.chance(0.4) else None, 0)
    places = draft.define(f"tl.where({marked} != 0, {axis_range(shape, axis)}, -1)", shape, "int32")
    pick = draft.random.choice(("tl.where(a >= 0, a, b)", "tl.where(b >= 0, b, a)", "tl.where(a < 0, b, a)"))
    arguments = f"{places}, {axis}, {draft.helper('a, b', [f'return {pick}'])}"
    if draft.chance(0.3):
        call = f"tl.associative_scan({arguments}, reverse={draft.chance(0.25)})"
        return consume(draft, draft.define(call, shape, "int32"))
    with fallible(draft):
        place = draft.define(f"tl.reduce({arguments})", without(shape, axis), "int32")
        if draft.chance(0.5):
            return output(draft, place)
        _one_hot(
            draft, f"{axis_range(shape, axis)} == {restored(place, axis)}", f"{marked} != 0", shape, axis
        )


def total_order(draft):
    """The place breaks ties, so there is one answer, which may steer anything."""
    shape, axis = shape_and_axis(draft)
    keys, use = _keys(draft, shape, axis), draft.random.choice(("scan", "mask", "mask", "address", "branch"))
    if use == "scan":
        return _running_pick(draft, keys, axis, draft.random.choice(_TOTAL))
    place = _place_of_peak(draft, keys, axis, _TOTAL)
    if use == "mask":
        _steer(draft, keys, place, axis)
        draft.offer(place)
    elif use == "address":
        table = draft.array(shape[axis], "int32")
        consume(draft, draft.define(f"tl.load({table} + {place})", place.shape, "int32"))
    else:
        with draft.block(f"if ({f'tl.max({place}, None)' if place.shape else place} & 3) != 0:"):
            _steer(draft, keys, place, axis)
