"""Reduces and scans whose results show the order of their operands. Only stock's bits can judge them."""

from fuzz.accesses import load_new, store
from fuzz.fitting import bounded, cast, operand


def _tile(draft):
    value = draft.pick(lambda value: value.size > 2) if draft.chance(0.6) else None
    return value or load_new(draft, draft.random_shape(draft.max_size), draft.random_dtype())


def _fractions(draft):
    tile = cast(draft, _tile(draft), "float32")
    return draft.define(f"tl.cast({tile}, tl.float32) * 0.37 - 2.1", tile.shape, "float32")


def _offer_bits(draft, expression, shape):
    draft.offer(draft.define(f"tl.cast({expression}, tl.int32, bitcast=True)", shape, "int32"))


def _axis_and_rest(draft, shape):
    axis = draft.random.randrange(len(shape))
    return axis, shape[:axis] + shape[axis + 1 :]


def rounded_sum(draft):
    tile = _fractions(draft)
    axis, shape = (None, ()) if draft.chance(0.25) else _axis_and_rest(draft, tile.shape)
    _offer_bits(draft, f"tl.sum({tile}, {axis})", shape)


def rounded_scan(draft):
    tile = _fractions(draft)
    axis = draft.random.randrange(len(tile.shape))
    _offer_bits(draft, f"tl.cumsum({tile}, {axis}, reverse={draft.chance(0.25)})", tile.shape)


def tied_reduce(draft):
    """Take the payload of any of the largest keys."""
    keys = bounded(draft, _tile(draft), 4)
    payloads, name = operand(draft, keys.shape, "int32"), draft.name("tie")
    draft.helpers.append(
        f"@triton.jit\ndef {name}(a0, a1, b0, b1):\n    return tl.maximum(a0, b0), tl.where(a0 > b0, a1, b1)"
    )
    axis, shape = _axis_and_rest(draft, keys.shape)
    key, payload = draft.define_all(f"tl.reduce(({keys}, {payloads}), {axis}, {name})", shape, ["int32"] * 2)
    draft.offer(key)
    # Threads may disagree on the winner, so nothing may branch on it.
    store(draft, payload)
