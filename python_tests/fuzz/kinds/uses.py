"""What becomes of a kind's results, and how much is promised of them."""

from contextlib import contextmanager, nullcontext

import numpy as np

from fuzz import accesses, computations
from fuzz.kinds.tiles import along, lay_out, load_tiles, matrix_shape, numbers, without

_FOLLOWERS = (
    computations.arithmetic,
    computations.select,
    computations.reduce,
    computations.normalise,
    computations.scan,
    computations.transpose,
    computations.reshape,
    computations.broadcast,
    computations.gather,
    accesses.lookup,
)


@contextmanager
def fallible(draft):
    """What is written within need be right only where stock is. Its values reach nothing outside."""
    arguments, scope = set(draft.arguments), list(draft.scope)
    yield
    accesses.store_unused(draft, scope)
    draft.scope = scope
    draft.terms.fallible |= draft.arguments.keys() - arguments


@contextmanager
def mended(draft):
    """Stock may get wrong what is written within, and the plugin promises to get it right."""
    draft.stock_may_err = draft.stock_may_err or "fixed faults" not in draft.avoid
    with fallible(draft) if "fixed faults" in draft.avoid else nullcontext():
        yield


def output(draft, value, mask=None, judged_by=None):
    """Store a value in an array that is judged element by element."""
    access, _ = lay_out(draft, np.zeros((draft.programs, *value.shape), value.dtype))
    draft.emit(access._replace(mask=mask).call("store", value))
    draft.terms.by_element.add(access.array)
    if judged_by:
        draft.terms.properties[access.array] = judged_by


def follow(draft, value):
    """Hand a value to an ordinary statement, which pulls it towards a layout of its own."""
    scope, draft.scope = draft.scope, [value]
    draft.unused.append(value)
    draft.random.choice(_FOLLOWERS)(draft)
    draft.scope = scope + draft.scope


def spread(draft, vector, axis):
    """Return a loaded matrix with a vector added along one axis."""
    rows, cols = matrix_shape(draft)
    other = max(rows * cols // 2 // vector.size, 2)
    shape = (other, vector.size) if axis else (vector.size, other)
    tile = load_tiles(draft, numbers(draft, shape, 9))
    return draft.define(f"{tile} + {along(vector, shape, axis)}", shape, "int32")


def offer_sums(draft, value, axis):
    total = f"tl.cast(tl.sum({value}, {axis}), tl.int32)"
    draft.offer(draft.define(total, without(value.shape, axis), "int32"))


def consume(draft, value):
    """Use a tensor of int32 so that every element counts."""
    if len(value.shape) == 1 and value.size <= 64 * draft.num_warps and draft.chance(0.7):
        value = spread(draft, value, draft.random.randrange(2))
    elif value.shape and draft.chance(0.5):
        tile = load_tiles(draft, numbers(draft, value.shape, 9, draft.random.choice((np.int8, np.int32))))
        value = draft.define(f"{value} + {tile}", value.shape, "int32")
    use = draft.random.choice(("sum", "sum", "sum", "scan", "store", "follow")) if value.shape else "store"
    axis = draft.random.choice((len(value.shape) - 1, *range(len(value.shape))))
    if use == "sum":
        offer_sums(draft, value, axis)
    elif use == "scan":
        sums = f"tl.cumsum({value}, {axis}, reverse=False)"
        draft.offer(draft.define(f"tl.cast({sums}, tl.int32)", value.shape, "int32"))
    elif use == "store":
        output(draft, value)
    else:
        follow(draft, value)
