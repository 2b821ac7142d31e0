"""Matrix products, whose operands and results come in tensor-core layouts."""

import numpy as np

from fuzz.accesses import WIDEST_WARP, load_new, new_access, read
from fuzz.draft import FLOAT_LIMIT, FLOATS
from fuzz.fitting import cast, operand

_WIDE = {"fp16": "float16", "bf16": "bfloat16"}
# The bits of a code that are free, and those that are set. These keep every sum exact in fp32.
_CODES = {"e5m2": (0x87, 0x38), "e4m3": (0x8F, 0x30), "e2m1": (0xFF, 0), "scale": (3, 0x7C)}
# Makes a whole number of the finest product: two sixteenths, each scaled by an eighth.
_FINEST = 1 << 14


def _sizes(draft):
    sizes = (16, 32, 64)[: draft.num_warps.bit_length() + 1]
    return draft.random.choice(sizes), *(draft.random.choice(sizes[:2]) for _ in range(2))


def _matrix(draft, shape, dtype):
    return load_new(draft, shape, dtype) if draft.chance(0.7) else operand(draft, shape, dtype)


def _product(first, second):
    return f"tl.cast(tl.dot({first}, {second}, input_precision='ieee'), tl.int32)"


def dot(draft):
    dtype = draft.random.choice(FLOATS[:2] if "fp32 dot" in draft.avoid else FLOATS)
    # In fp32 it is spelled out as scalar multiplications, which are slow to compile.
    rows, depth, cols = (16, 16, 16) if dtype == "float32" else _sizes(draft)
    first, second = operand(draft, (rows, depth), dtype), operand(draft, (depth, cols), dtype)
    draft.offer(draft.define(_product(first, second), (rows, cols), "int32"))


def masked_dot(draft):
    """One operand, a load or another product, passes a boolean mask on its way in, as in dropout."""
    dtype, (rows, depth, cols) = draft.random.choice(FLOATS[:2]), _sizes(draft)
    shapes, side = [(rows, depth), (depth, cols)], int(draft.chance(0.25))
    shape = shapes[side]
    if draft.chance(0.6):
        scores = _product(_matrix(draft, (shape[0], 16), dtype), _matrix(draft, (16, shape[1]), dtype))
        tile = f"tl.cast({scores} & {FLOAT_LIMIT - 1}, tl.float32)"
    else:
        tile = load_new(draft, shape, dtype)
    mask = cast(draft, _matrix(draft, shape, draft.random.choice(("int8", "int32"))), "int1")
    masked = draft.define(f"tl.cast(tl.where({mask}, {tile}, 0.0), tl.{dtype})", shape, dtype)
    other = _matrix(draft, shapes[1 - side], dtype)
    product = _product(other, masked) if side else _product(masked, other)
    draft.offer(draft.define(product, (rows, cols), "int32"))


def _codes(draft, shape, kind):
    free, fixed = _CODES[kind]
    if "computed codes" not in draft.avoid and draft.chance(0.2):
        bits = f"{operand(draft, shape, 'int32')} & {free} | {fixed}"
        return draft.define(f"tl.cast({bits}, tl.uint8)", shape, "uint8")
    access = new_access(draft, shape, "int8", masked=False)
    draft.arguments[access.array] = draft.arguments[access.array].view(np.uint8) & free | fixed
    return read(draft, access, shape, "uint8")


def _scaled_operand(draft, side, lines, depth, format, scaled):
    packed = depth // 2 if format == "e2m1" else depth
    shape = (packed, lines) if side else (lines, packed)
    data = _matrix(draft, shape, _WIDE[format]) if format in _WIDE else _codes(draft, shape, format)
    return f"{data}, {_codes(draft, (lines, depth // 32), 'scale') if scaled else None}, {format!r}"


def _formats(draft):
    """Return each operand's format, and whether it has a scale."""
    narrow, wide = ("e5m2", "e4m3", "e2m1"), draft.random.choice(list(_WIDE))
    sides = [(draft.random.choice(narrow), True), (wide, False)]
    if draft.chance(0.4):
        formats = narrow if "scaled 16-bit operands" in draft.avoid else (*narrow, wide)
        sides = [(draft.random.choice(formats), scaled) for scaled in (True, draft.chance(0.5))]
    return draft.random.sample(sides, 2)


def scaled_dot(draft):
    if "scaled dots" in draft.avoid:
        return dot(draft)
    sides, lines = _formats(draft), list(_sizes(draft)[::2])
    depth = draft.random.choice((32, 64)) if draft.num_warps > 1 else 32
    if "short narrow operands" in draft.avoid:
        depth = 64 if draft.num_warps > 2 else depth
        for side, (format, _) in enumerate(sides):
            per_word = {"e2m1": 8, "e4m3": 4, "e5m2": 4}.get(format, 0)
            lines[side] = max(lines[side], per_word * WIDEST_WARP * draft.num_warps // depth)
    first, second = (_scaled_operand(draft, side, lines[side], depth, *sides[side]) for side in range(2))
    product = f"tl.cast(tl.dot_scaled({first}, {second}) * {_FINEST}, tl.int32)"
    draft.offer(draft.define(product, lines, "int32"))
