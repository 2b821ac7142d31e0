"""Brings any value to any shape and type, so that every statement is valid whatever it is given."""

import itertools
import math

from fuzz.draft import FLOAT_LIMIT, FLOATS, INTEGERS

_COMMUTATIVE = ("{a} + {b}", "{a} ^ {b}", "tl.maximum({a}, {b})", "tl.minimum({a}, {b})")


def cast(draft, value, dtype):
    if value.dtype == dtype:
        return value
    expression = value.name
    if dtype == "int1":
        return draft.define(f"{value} > {draft.random.randrange(3, 9)}", value.shape, dtype)
    if dtype in FLOATS and value.dtype not in FLOATS:
        expression = f"tl.cast({value}, tl.int32) & {FLOAT_LIMIT - 1}"
    return draft.define(f"tl.cast({expression}, tl.{dtype})", value.shape, dtype)


def numeric(draft, value):
    return cast(draft, value, draft.random_dtype()) if value.dtype == "int1" else value


def bounded(draft, value, limit):
    """Return an int32 value in [0, limit), for a power of two."""
    return draft.define(f"{cast(draft, value, 'int32')} & {limit - 1}", value.shape, "int32")


def combiner(draft, dtypes, ordered=False):
    """Write an associative function of two tuples, which commutes unless `ordered`, and return its name."""
    left, right = ([f"{side}{index}" for index in range(len(dtypes))] for side in "ab")
    pairs = list(zip(left, right, strict=True))
    if all(dtype in INTEGERS for dtype in dtypes) and draft.chance(0.6 / len(dtypes)):
        body, results = [], [draft.random.choice(_COMMUTATIVE).format(a=a, b=b) for a, b in pairs]
    else:
        # One tuple wins whole, so a result shows whether its members stayed together.
        if ordered and draft.chance(0.5):
            body = ["keep = b0 < 11"]
        else:
            body = [f"keep = {left[-1]} > {right[-1]}"]
            body += [f"keep = ({a} > {b}) | (({a} == {b}) & keep)" for a, b in pairs[-2::-1]]
        results = [f"tl.where(keep, {a}, {b})" for a, b in pairs]
    return draft.helper(", ".join(left + right), [*body, f"return {', '.join(results)}"])


def operand_list(values):
    return f"({', '.join(map(str, values))})" if len(values) > 1 else values[0].name


def reduce(draft, values, axis, keep_dims=False):
    shape, dtypes = values[0].shape, [value.dtype for value in values]
    shape = () if axis is None else (*shape[:axis], *[1] * keep_dims, *shape[axis + 1 :])
    call = f"tl.reduce({operand_list(values)}, {axis}, {combiner(draft, dtypes)}, keep_dims={keep_dims})"
    return draft.define_all(call, shape, dtypes)


def reshape(draft, value, shape):
    return (
        value if value.shape == shape else draft.define(f"tl.reshape({value}, {shape})", shape, value.dtype)
    )


def permute(draft, value, order):
    return draft.define(f"tl.permute({value}, {order})", [value.shape[axis] for axis in order], value.dtype)


def _broadcast(draft, value, shape):
    """Broadcast a smaller value, by adding axes where that is enough and else after a reshape."""
    placements = [
        axes
        for axes in itertools.combinations(range(len(shape)), len(value.shape))
        if all(size in (1, shape[axis]) for size, axis in zip(value.shape, axes, strict=True))
    ]
    expression = value.name
    if placements and value.shape:
        kept = draft.random.choice(placements)
        if len(kept) < len(shape):
            expression += f"[{', '.join(':' if axis in kept else 'None' for axis in range(len(shape)))}]"
    elif value.shape:
        # Repeat the flattened value along a new axis, in front or behind.
        side = draft.random.randrange(2)
        flat, repeats = reshape(draft, value, (value.size,)), math.prod(shape) // value.size
        wide = (repeats, value.size) if side else (value.size, repeats)
        repeated = draft.define(
            f"tl.broadcast_to(tl.expand_dims({flat}, {1 - side}), {wide})", wide, value.dtype
        )
        return reshape(draft, repeated, shape)
    return draft.define(f"tl.broadcast_to({expression}, {shape})", shape, value.dtype)


def _shrink(draft, value, shape):
    value = numeric(draft, value)
    if not shape:
        return reduce(draft, [value], None)[0]
    excess = value.size // math.prod(shape)
    if excess not in value.shape or len(value.shape) == 1:
        value = reshape(draft, value, (excess, *shape) if draft.chance(0.5) else (*shape, excess))
    return fit(draft, reduce(draft, [value], value.shape.index(excess))[0], shape)


def fit(draft, value, shape, dtype=None):
    size = math.prod(shape)
    if value.shape == shape:
        result = value
    elif value.size > size or not shape:
        result = _shrink(draft, value, shape)
    elif value.size < size or not value.shape:
        result = _broadcast(draft, value, shape)
    else:
        orders = itertools.permutations(range(len(value.shape)))
        order = next((order for order in orders if tuple(value.shape[axis] for axis in order) == shape), None)
        result = permute(draft, value, order) if order else reshape(draft, value, shape)
    return cast(draft, result, dtype or result.dtype)


def operand(draft, shape, dtype=None):
    """Return some value in scope, fitted; more often one whose sizes all occur in `shape`."""
    related = draft.chance(0.6) and draft.pick(lambda value: value.shape and {*value.shape} <= {1, *shape})
    return fit(draft, related or draft.pick(), shape, dtype)


def mix(draft, first, second):
    """Return an expression of two numeric values of one type, in which both count."""
    if first.dtype in INTEGERS:
        return draft.random.choice(("{} + {}", "{} ^ {}", "{} * 3 - {}")).format(first, second)
    total = f"({first} + {second})"
    return f"tl.cast(tl.where({total} < {FLOAT_LIMIT}, {total}, {total} - {FLOAT_LIMIT}), tl.{first.dtype})"
