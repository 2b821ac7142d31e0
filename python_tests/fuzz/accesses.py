"""Statements that touch memory. Each write has an array of its own, with a part for each program."""

import math
from typing import NamedTuple

from fuzz.fitting import bounded, cast, mix, numeric, operand

WIDEST_WARP = 64


class Access(NamedTuple):
    array: str
    offsets: str
    mask: str | None

    def call(self, function, *operands, **keywords):
        keywords = {"mask": self.mask, **keywords}
        named = [f"{name}={value}" for name, value in keywords.items() if value is not None]
        return f"tl.{function}({', '.join([f'{self.array} + {self.offsets}', *map(str, operands), *named])})"


def axis_range(shape, axis):
    index = ", ".join(":" if other == axis else "None" for other in range(len(shape)))
    return f"tl.arange(0, {shape[axis]})" + (f"[{index}]" if len(shape) > 1 else "")


def random_mask(draft, shape):
    if not shape or draft.chance(0.5):
        return None
    if draft.scope and draft.chance(0.2):
        return operand(draft, shape, "int1").name
    conditions = []
    for axis in draft.random.sample(range(len(shape)), draft.random.randint(1, len(shape))):
        # A bound that is a multiple of 16 leaves the access vectorised.
        step = 16 if shape[axis] > 16 and draft.chance(0.6) else 1
        bound = draft.scalar(draft.random.randrange(shape[axis], shape[axis] // 2, -step))
        conditions.append(f"({axis_range(shape, axis)} < {bound})")
    return " & ".join(conditions)


def new_access(draft, shape, dtype, repeats=False, masked=True):
    """Lay a tile out in a new array: in any order of axes, perhaps strided, padded or misaligned."""
    order = list(reversed(range(len(shape))))
    if draft.chance(0.4):
        draft.random.shuffle(order)
    terms, stride = {}, draft.random.choice((1, 1, 1, 1, 1, 2, 3))
    for axis in order:
        if repeats and draft.chance(0.1):
            terms[axis] = (
                f"{axis_range(shape, axis)} // {draft.random.choice((2, 4, shape[axis]))} * {stride}"
            )
        else:
            terms[axis] = (
                f"{axis_range(shape, axis)} * {draft.scalar(stride) if draft.chance(0.15) else stride}"
            )
        stride = stride * shape[axis] + draft.random.choice((0, 0, 0, 0, 1, 16))
    start = draft.random.choice((0, 0, 0, 0, 0, 1))
    offsets = " + ".join([f"(program * {stride} + {start})", *(terms[axis] for axis in sorted(terms))])
    mask = random_mask(draft, shape) if masked else None
    return Access(draft.array(draft.programs * stride + start, dtype), offsets, mask)


def read(draft, access, shape, dtype):
    return draft.define(access.call("load", other=access.mask and draft.random.randrange(4)), shape, dtype)


def load_new(draft, shape, dtype):
    return read(draft, new_access(draft, shape, dtype), shape, dtype)


def _may_replicate(draft, shape):
    return math.prod(shape) < WIDEST_WARP * draft.num_warps


def load(draft):
    shape, dtype = draft.random_shape(), draft.random_dtype()
    if draft.scope and draft.chance(0.7):
        # A tile like one in scope, or a vector along one of its axes.
        like = draft.random.choice(draft.scope).shape
        shape = (draft.random.choice(like),) if like and draft.chance(0.3) else like
    draft.offer(read(draft, new_access(draft, shape, dtype, repeats=True), shape, dtype))


def lookup(draft):
    index, dtype = bounded(draft, draft.pick(), 64), draft.random_dtype()
    access = Access(draft.array(64, dtype), index.name, random_mask(draft, index.shape))
    draft.offer(read(draft, access, index.shape, dtype))


def store(draft, value=None):
    value = numeric(draft, value or draft.pick())
    draft.emit(new_access(draft, value.shape, value.dtype).call("store", value))


def store_unused(draft, exempt=()):
    """Store what nothing has used, which would otherwise be removed before layouts are chosen."""
    while value := next((v for v in draft.unused if v in draft.scope and v not in exempt), None):
        draft.unused = [other for other in draft.unused if other != value]
        store(draft, value)


def update_in_place(draft):
    """Read and overwrite a tile, sometimes through two arguments that are one array."""
    change = numeric(draft, draft.pick())
    access = new_access(draft, change.shape, change.dtype)
    old = read(draft, access, change.shape, change.dtype)
    if draft.chance(0.3):
        access = access._replace(array=draft.alias(access.array))
    # Triton orders neither the replicas of a small tile nor one trip after another: the kernel must.
    if _may_replicate(draft, change.shape):
        draft.emit("tl.debug_barrier()")
    draft.emit(access.call("store", mix(draft, old, change)))
    if draft.loops:
        draft.emit("tl.debug_barrier()")
    draft.offer(old)


def scatter_add(draft):
    """Add at addresses that collide, within and between programs."""
    index = bounded(draft, draft.pick(), 16)
    value = operand(draft, index.shape, draft.random.choice(("int32", "int64", "float32")))
    access = Access(draft.array(16, value.dtype), index.name, random_mask(draft, index.shape))
    draft.emit(access.call("atomic_add", value, sem="'relaxed'"))


def atomic(draft):
    """Update distinct addresses, and use the old values."""
    value = cast(draft, draft.pick(), draft.random.choice(("int32", "int64")))
    if "replicated atomic results" in draft.avoid and value.shape and _may_replicate(draft, value.shape):
        return store(draft, value)
    kind = draft.random.choice(("add", "add", "max", "xor", "cas"))
    if (
        kind == "cas"
        and "long compare-and-swap" in draft.avoid
        and value.size > WIDEST_WARP * draft.num_warps
    ):
        kind = "add"
    access = new_access(draft, value.shape, value.dtype, masked=kind != "cas")
    operands = [operand(draft, value.shape, value.dtype), value] if kind == "cas" else [value]
    call = access.call(f"atomic_{kind}", *operands, sem=draft.random.choice(("'relaxed'", None)))
    old = draft.define(call, value.shape, value.dtype)
    if access.mask:
        old = draft.define(f"tl.where({access.mask}, {old}, 0)", old.shape, old.dtype)
    draft.offer(old)
