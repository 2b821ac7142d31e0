"""PTX's instructions on integers and bits."""

import operator
import re
from functools import partial, reduce

import numpy as np

from .. import arithmetic, values
from ..arrays import Array
from ..values import WORD, Operation, signed, wrap
from .forms import PREDICATE, Form, on_pairs
from .statements import register_type


def _width(a: Array) -> int:
    return 8 * a.itemsize


def _unsigned(a: Array) -> Array:
    return a.view(f"u{a.itemsize}")


def _widened(a: Array) -> Array:
    return a.astype(np.int64 if a.dtype.kind == "i" else np.uint64)


def _shift(direction: Operation, a: Array, amount: Array) -> Array:
    shifted: Array = direction(a, np.minimum(amount, _width(a)).astype(a.dtype))
    return shifted


_left, _right = partial(_shift, np.left_shift), partial(_shift, np.right_shift)


def _ones(like: Array, count: Array) -> Array:
    return ~_shift(np.left_shift, ~np.zeros(1, like.dtype), count)


def _high_product(a: Array, b: Array) -> Array:
    if a.itemsize < 8:
        return np.asarray(_widened(a) * _widened(b) >> _width(a), a.dtype)
    (a_high, a_low), (b_high, b_low) = (np.divmod(_unsigned(x), 1 << 32) for x in (a, b))
    middle = a_high * b_low + (a_low * b_low >> 32)
    high = a_high * b_high + (middle >> 32) + ((middle & 0xFFFFFFFF) + a_low * b_high >> 32)
    product: Array = high.view(a.dtype) - (a < 0) * b - (b < 0) * a
    return product


def _product_of_24_bits(a: Array, b: Array) -> Array:
    return _widened(a << 8 >> 8) * _widened(b << 8 >> 8)


def _clamped(exact: Array) -> Array:
    return np.clip(exact, -(1 << 31), (1 << 31) - 1)


def _highest_bit(a: Array) -> Array:
    """For a negative number, the highest that is clear. It is -1 if there is none."""
    return arithmetic.bit_length(_unsigned(np.where(a < 0, ~a, a))).astype(np.int32) - 1


def _extract_field(a: Array, start: Array, length: Array) -> Array:
    field, length = _right(a, start & 0xFF), np.minimum(length & 0xFF, _width(a))
    return np.where(length == 0, 0, _right(_left(field, _width(a) - length), _width(a) - length))


def _insert_field(field: Array, base: Array, start: Array, length: Array) -> Array:
    mask = _left(_ones(base, length & 0xFF), start & 0xFF)
    merged: Array = base & ~mask | _left(field, start & 0xFF) & mask
    return merged


def _joined(low: Array, high: Array) -> Array:
    joined: Array = _widened(high) << 32 | low
    return joined


def permute_bytes(low: Array, high: Array, selector: Array) -> Array:
    """Return `prmt`: a nibble per result byte picks a source byte, or with its top bit that byte's sign."""
    result: Array = np.zeros(1, np.uint32)
    for place in range(4):
        nibble = selector >> 4 * place
        byte = arithmetic.select_byte(low, high, nibble)
        result = result | np.where(nibble & 8, (byte >> 7) * 0xFF, byte) << 8 * place
    return result


def _permute_in_mode(selectors: list[int], low: Array, high: Array, control: Array) -> Array:
    return permute_bytes(low, high, np.array(selectors, np.uint32)[control & 3])


def _look_up_bits(a: Array, b: Array, c: Array, table: Array) -> Array:
    """Return `lop3`: the three bits at each place make an index into `table`."""
    result = np.zeros(1, np.uint32)
    for row in range(8):
        x, y, z = (word if row >> place & 1 else ~word for word, place in ((a, 2), (b, 1), (c, 0)))
        result = result | (x & y & z) * (table >> row & 1)
    return result


_PERMUTE_MODES = {
    "f4e": [0x3210, 0x4321, 0x5432, 0x6543],
    "b4e": [0x5670, 0x6701, 0x7012, 0x0123],
    "rc8": [0x0000, 0x1111, 0x2222, 0x3333],
    "ecl": [0x3210, 0x3211, 0x3222, 0x3333],
    "ecr": [0x0000, 0x1110, 0x2210, 0x3210],
    "rc16": [0x1010, 0x3232, 0x1010, 0x3232],
}
_NUMBER, _BITS, _LOGIC = "[us](16|32|64)", "b(32|64)", "pred|b(16|32|64)"
# The types that each takes; then a letter for the result and for each operand: t for that type, d for one
# twice as wide, w for u32. The function sees signed types as signed.
_INSTRUCTIONS: dict[str, tuple[str, str, Operation]] = {
    "add": (_NUMBER, "ttt", operator.add),
    "sub": (_NUMBER, "ttt", operator.sub),
    "add.sat": ("s32", "ttt", lambda a, b: _clamped(_widened(a) + b)),
    "sub.sat": ("s32", "ttt", lambda a, b: _clamped(_widened(a) - b)),
    "mul.lo": (_NUMBER, "ttt", operator.mul),
    "mul.hi": (_NUMBER, "ttt", _high_product),
    "mul.wide": ("[us](16|32)", "dtt", lambda a, b: _widened(a) * b),
    "mad.lo": (_NUMBER, "tttt", lambda a, b, c: a * b + c),
    "mad.hi": (_NUMBER, "tttt", lambda a, b, c: _high_product(a, b) + c),
    "mad.wide": ("[us](16|32)", "dttd", lambda a, b, c: _widened(a) * b + c),
    "mul24.lo": ("[us]32", "ttt", _product_of_24_bits),
    "mul24.hi": ("[us]32", "ttt", lambda a, b: _product_of_24_bits(a, b) >> 16),
    "mad24.lo": ("[us]32", "tttt", lambda a, b, c: _product_of_24_bits(a, b) + c),
    "mad24.hi": ("[us]32", "tttt", lambda a, b, c: (_product_of_24_bits(a, b) >> 16) + c),
    "sad": (_NUMBER, "tttt", lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c),
    "div": (_NUMBER, "ttt", arithmetic.truncating_divide),
    "rem": (_NUMBER, "ttt", np.fmod),
    "abs": ("s(16|32|64)", "tt", np.abs),
    "neg": ("s(16|32|64)", "tt", operator.neg),
    "min": (_NUMBER, "ttt", np.minimum),
    "max": (_NUMBER, "ttt", np.maximum),
    "min.relu": ("s(16|32)", "ttt", lambda a, b: np.maximum(np.minimum(a, b), 0)),
    "max.relu": ("s(16|32)", "ttt", lambda a, b: np.maximum(np.maximum(a, b), 0)),
    "and": (_LOGIC, "ttt", operator.and_),
    "or": (_LOGIC, "ttt", operator.or_),
    "xor": (_LOGIC, "ttt", operator.xor),
    "not": (_LOGIC, "tt", operator.invert),
    "cnot": ("b(16|32|64)", "tt", lambda a: a == 0),
    "shl": ("b(16|32|64)", "ttw", _left),
    "shr": ("[bus](16|32|64)", "ttw", _right),
    "shf.l.wrap": ("b32", "tttw", lambda low, high, n: _joined(low, high) << (n & 31) >> 32),
    "shf.r.wrap": ("b32", "tttw", lambda low, high, n: _joined(low, high) >> (n & 31)),
    "shf.l.clamp": ("b32", "tttw", lambda low, high, n: _joined(low, high) << np.minimum(n, 32) >> 32),
    "shf.r.clamp": ("b32", "tttw", lambda low, high, n: _joined(low, high) >> np.minimum(n, 32)),
    "popc": (_BITS, "wt", np.bitwise_count),
    "clz": (_BITS, "wt", lambda a: _width(a) - arithmetic.bit_length(a)),
    "brev": (_BITS, "tt", lambda a: arithmetic.operation("bitreverse", values.integer(_width(a)))(a)),
    "bfind": ("[us](32|64)", "wt", _highest_bit),
    "bfind.shiftamt": (
        "[us](32|64)",
        "wt",
        lambda a: np.where((at := _highest_bit(a)) < 0, at, _width(a) - 1 - at),
    ),
    "bfe": ("[us](32|64)", "ttww", _extract_field),
    "bfi": (_BITS, "tttww", _insert_field),
    "bmsk.wrap": ("b32", "ttt", lambda start, length: _left(_ones(start, length & 31), start & 31)),
    "bmsk.clamp": ("b32", "ttt", lambda start, length: _left(_ones(start, length), start)),
    "szext.wrap": ("[us]32", "ttw", lambda a, n: _extract_field(a, n * 0, n & 31)),
    "szext.clamp": ("[us]32", "ttw", lambda a, n: _extract_field(a, n * 0, np.minimum(n, 32))),
    "lop3": ("b32", "ttttt", _look_up_bits),
    "prmt": ("b32", "tttt", permute_bytes),
    **{
        f"prmt.{mode}": ("b32", "tttt", partial(_permute_in_mode, row))
        for mode, row in _PERMUTE_MODES.items()
    },
}
_BYWORDS = {frozenset(name.split(".")): row for name, row in _INSTRUCTIONS.items()}


def _from_table(words: frozenset[str], type_name: str) -> Form | None:
    if words not in _BYWORDS or not re.fullmatch(_BYWORDS[words][0], type_name):
        return None
    (_, letters, function), type = _BYWORDS[words], register_type(type_name)
    result, *operands = ({"t": type, "d": values.integer(2 * type.bits), "w": WORD}[x] for x in letters)
    views = [signed if type_name[0] == "s" and letter != "w" else np.asarray for letter in letters[1:]]
    return Form(lambda *given: wrap(function(*map(lambda view, x: view(x), views, given)), result), operands)


def _with_carry(opcode: str, flags: frozenset[str], type_name: str) -> Form | None:
    """The carry comes in as a last operand, and goes out as a second result."""
    base, type = opcode.removesuffix("c"), register_type(type_name)
    product = _from_table(flags - {"cc"} | {"mul"}, type_name) if base == "mad" else None
    if not (product or (base != "mad" and flags <= {"cc"})) or not re.fullmatch("[us](32|64)", type_name):
        return None

    def compute(*operands: Array) -> list[Array]:
        a, b, *carry = [product.compute(*operands[:2]), *operands[2:]] if product else operands
        carried = np.zeros(1, bool)
        for term in (b, *carry):
            total = a - term if base == "sub" else a + term
            a, carried = total, carried | (total > a if base == "sub" else total < a)
        return [a, carried] if "cc" in flags else [a]

    return Form(compute, [type] * (2 + (base == "mad")) + [PREDICATE] * (opcode != base))


def _dot_product(count: int, first_byte: int, types: list[str]) -> Form:
    def parts(word: Array, bits: int, type_name: str) -> list[Array]:
        pieces = values.bitcast(word, WORD, values.vector(32 // bits, values.integer(bits)))
        return [(signed(piece) if type_name == "s32" else piece).astype(np.uint32) for piece in pieces]

    def compute(a: Array, b: Array, total: Array) -> Array:
        products = map(operator.mul, parts(a, 32 // count, types[0]), parts(b, 8, types[1])[first_byte:])
        return reduce(operator.add, products, total)

    return Form(compute, [WORD] * 3)


def form(opcode: str, flags: frozenset[str], types: list[str]) -> Form | None:
    if len(types) == 2 and set(types) <= {"u32", "s32"}:
        shape = {"dp4a": (4, 0), "dp2a.lo": (2, 0), "dp2a.hi": (2, 2)}.get(".".join([opcode, *flags]))
        return shape and _dot_product(*shape, types)
    if len(types) != 1:
        return None
    if opcode in ("addc", "subc", "madc") or (opcode in ("add", "sub", "mad") and "cc" in flags):
        return _with_carry(opcode, flags, types[0])
    if types[0] in ("u16x2", "s16x2") and opcode in ("add", "min", "max"):
        half = _from_table(flags | {opcode}, types[0][:-2])
        return half and on_pairs(half)
    return _from_table(flags | {opcode}, types[0])
