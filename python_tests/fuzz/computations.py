"""Statements that compute or rearrange values."""

from fuzz import fitting
from fuzz.accesses import axis_range, load_new
from fuzz.draft import MAX_RANK
from fuzz.fitting import bounded, cast, combiner, fit, mix, numeric, operand, operand_list


def _tensor(draft):
    return draft.pick(lambda value: value.shape) or operand(draft, draft.random_shape())


def _siblings(draft):
    """Return one to four numeric tensors of one shape."""
    first = _tensor(draft)
    others = [operand(draft, first.shape) for _ in range(draft.random.choice((0, 0, 1, 1, 2, 3)))]
    return [numeric(draft, value) for value in (first, *others)]


def _axis(draft, value):
    return draft.random.randrange(len(value.shape))


def arithmetic(draft):
    first = numeric(draft, draft.pick())
    draft.offer(
        draft.define(mix(draft, first, operand(draft, first.shape, first.dtype)), first.shape, first.dtype)
    )


def select(draft):
    first = draft.pick()
    condition, second = operand(draft, first.shape, "int1"), operand(draft, first.shape, first.dtype)
    draft.offer(draft.define(f"tl.where({condition}, {first}, {second})", first.shape, first.dtype))


def convert(draft):
    draft.offer(cast(draft, draft.pick(), "int1" if draft.chance(0.3) else draft.random_dtype()))


def positions(draft):
    """Make a tensor of indices, which costs nothing to recompute in another layout."""
    like = draft.random.choice(draft.scope).shape or draft.random_shape()
    terms = [f"{axis_range(like, axis)} * {draft.random.randrange(1, 6)}" for axis in range(len(like))]
    draft.offer(draft.define(" + ".join(terms), like, "int32"))


def reduce(draft):
    values = _siblings(draft)
    axis = _axis(draft, values[0])
    if draft.chance(0.25) and (len(values) == 1 or draft.risks_stock("reducing several tensors whole")):
        axis = None
    draft.offer(*fitting.reduce(draft, values, axis, keep_dims=axis is not None and draft.chance(0.3)))


def normalise(draft):
    """Sum floats along an axis, and broadcast the sums back over the tile."""
    tile = cast(draft, _tensor(draft), "float32")
    total = f"tl.sum({tile}, {_axis(draft, tile)}, keep_dims=True)"
    draft.offer(draft.define(f"tl.cast({total} - {tile}, tl.int32)", tile.shape, "int32"))


def scan(draft):
    values = _siblings(draft)
    dtypes, axis = [value.dtype for value in values], _axis(draft, values[0])
    combine, reverse = combiner(draft, dtypes, ordered=True), draft.chance(0.25)
    call = f"tl.associative_scan({operand_list(values)}, {axis}, {combine}, reverse={reverse})"
    draft.offer(*draft.define_all(call, values[0].shape, dtypes))


def _factor(draft, shape, missing):
    """Return a matrix, with a new axis that makes it broadcast to `shape`."""
    sides = shape[:missing] + shape[missing + 1 :]
    matrix = load_new(draft, sides, "float32") if draft.chance(0.7) else operand(draft, sides, "float32")
    return f"tl.expand_dims({matrix}, {missing})"


def scan_cube(draft):
    """Scan in three dimensions, mostly an outer product, with several elements in each thread."""
    size = max(draft.max_size, 32 * draft.num_warps * draft.random.choice((4, 8, 16)))
    shape = tuple(2 * side for side in draft.random_shape(size // 8, rank=3))
    factors, axis, summed = draft.random.sample(range(3), 2), *draft.random.choices(range(3), k=2)
    if draft.chance(0.5):
        # Linear attention: a running sum of outer products over time, then a sum over the keys.
        side = draft.random.choice((4, 8, 8, 16) if size > 512 else (4, 8))
        shape, factors, axis, summed = (size // side**2, side, side), (2, 1), 0, 1
    if draft.chance(0.8):
        cube = " * ".join(_factor(draft, shape, missing) for missing in factors)
    else:
        cube = load_new(draft, shape, "float32")
    sums = f"tl.cumsum({cube}, {axis}, reverse={draft.chance(0.25)})"
    if draft.chance(0.8):
        sums, shape = f"tl.sum({sums}, {summed})", shape[:summed] + shape[summed + 1 :]
    draft.offer(draft.define(f"tl.cast({sums}, tl.int32)", shape, "int32"))


def transpose(draft):
    value = _tensor(draft)
    if len(value.shape) == 1:
        value = fitting.reshape(draft, value, draft.random_shape(value.size))
    draft.offer(
        fitting.permute(draft, value, tuple(draft.random.sample(range(len(value.shape)), len(value.shape))))
    )


def reshape(draft):
    value = _tensor(draft)
    draft.offer(fitting.reshape(draft, value, draft.random_shape(value.size)))


def broadcast(draft):
    value = draft.pick()
    shape = list(value.shape)
    if len(shape) < MAX_RANK:
        room = max(draft.max_size // value.size, 1).bit_length()
        shape.insert(draft.random.randint(0, len(shape)), 1 << draft.random.randrange(room))
    draft.offer(fit(draft, value, tuple(shape)))


def join(draft):
    first = _tensor(draft)
    if len(first.shape) >= MAX_RANK or first.size > draft.max_size:
        first = fit(draft, first, draft.random_shape()[: MAX_RANK - 1])
    second = operand(draft, first.shape, first.dtype)
    draft.offer(draft.define(f"tl.join({first}, {second})", (*first.shape, 2), first.dtype))


def split(draft):
    value = _tensor(draft)
    if value.shape[-1] != 2 or len(value.shape) == 1:
        value = fit(draft, value, (*draft.random_shape(max(value.size // 2, 1))[: MAX_RANK - 1], 2))
    draft.offer(*draft.define_all(f"tl.split({value})", value.shape[:-1], [value.dtype] * 2))


def unordered(draft):
    """Concatenate or flatten in an order of the compiler's choice, and reduce so that it does not matter."""
    value = numeric(draft, _tensor(draft))
    if draft.chance(0.5):
        first = fitting.reshape(draft, value, (value.size,))
        call = f"tl.cat({first}, {operand(draft, first.shape, first.dtype)}, can_reorder=True)"
        flat = draft.define(call, (2 * value.size,), value.dtype)
    else:
        flat = draft.define(
            f"tl.reshape({value}, ({value.size},), can_reorder=True)", (value.size,), value.dtype
        )
    if draft.chance(0.3) and flat.size <= draft.max_size:
        other = operand(draft, (2,), flat.dtype)
        column = draft.define(f"{flat}[:, None]", (flat.size, 1), flat.dtype)
        flat = draft.define(mix(draft, column, other), (flat.size, 2), flat.dtype)
    draft.offer(*fitting.reduce(draft, [flat], 0))


def gather(draft):
    source = numeric(draft, _tensor(draft))
    axis, shape = _axis(draft, source), list(source.shape)
    if source.size < draft.max_size and draft.chance(0.35) and draft.risks_stock("long gathers"):
        shape[axis] *= min(draft.random.choice((2, 4, 16)), draft.max_size // source.size)
    else:
        shape[axis] = max(shape[axis] >> draft.random.randrange(3), 1)
    index = bounded(draft, operand(draft, tuple(shape)), source.shape[axis])
    draft.offer(draft.define(f"tl.gather({source}, {index}, {axis})", shape, source.dtype))


def histogram(draft):
    value, bins = _tensor(draft), draft.random.choice((2, 8, 32, 64, 128))
    # The lowering is long for each element that a thread holds.
    flat = bounded(draft, fit(draft, value, (min(value.size, 128 * draft.num_warps),)), bins)
    mask = f", mask={operand(draft, flat.shape, 'int1')}" if draft.chance(0.3) else ""
    disguise = f" ^ {draft.scalar(2)}" if "bare histogram counts" in draft.avoid else ""
    draft.offer(draft.define(f"tl.histogram({flat}, {bins}{mask}){disguise}", (bins,), "int32"))


def flip(draft):
    value = numeric(draft, _tensor(draft))
    # tl.flip takes a reduction for each bit of the axis.
    axes = [axis for axis, size in enumerate(value.shape) if 2 <= size <= 16]
    if not axes:
        value, axes = fit(draft, value, (max(value.size // 4, 1), 4)), [1]
    draft.offer(draft.define(f"tl.flip({value}, {draft.random.choice(axes)})", value.shape, value.dtype))
