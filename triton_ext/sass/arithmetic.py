"""SASS's integer instructions, which is all that addresses, masks and loop counts are made of.

Each of OPERATIONS returns a value for each of the instruction's `results`, or raises Unknown.
"""

import operator
from collections.abc import Callable

import numpy as np

from .disassembly import Instruction, following, is_predicate
from .registers import MASK, Registers, Unknown, Value, signed

_COMPARISONS = {name: getattr(operator, name.lower()) for name in ("LT", "LE", "GT", "GE", "EQ", "NE")}
_COMBINATIONS = {"AND": operator.and_, "OR": operator.or_, "XOR": operator.xor}


def _where(condition: Value, yes: Value, no: Value) -> Value:
    if isinstance(condition, np.ndarray):
        return np.where(condition, yes, no)
    return yes if condition else no


def _smaller(a: Value, b: Value) -> Value:
    return _where(a < b, a, b)


def _as_float(value: Value) -> Value:
    return np.asarray(value & MASK).astype(np.uint32).view(np.float32)


def _bits(number: Value) -> Value:
    return np.asarray(number, np.float32).view(np.uint32).astype(np.int64)[()]


def _carry_in(registers: Registers, op: Instruction) -> Value:
    return registers[op.operands[-1]] if "X" in op.modifiers else 0


def _move(registers: Registers, op: Instruction) -> list[Value]:
    return registers.pair(op.operands[1]) if len(op.results) == 2 else [registers[op.operands[1]] & MASK]


def _add(registers: Registers, op: Instruction) -> list[Value]:
    total = sum(registers[operand] for operand in op.operands[len(op.results) :])
    return [total & MASK, *((total >> 32 > carry) * 1 for carry in range(len(op.results) - 1))]


def _multiply_add(registers: Registers, op: Instruction) -> list[Value]:
    a, b, addend = op.inputs
    a, b = registers[a] & MASK, registers[b] & MASK
    product = a * b if "U32" in op.modifiers else signed(a) * signed(b)
    low = (product & MASK) + _carry_in(registers, op)
    if "WIDE" not in op.modifiers and "HI" not in op.modifiers:
        return [low + registers[addend] & MASK]
    addend_low, addend_high = registers.pair(addend)
    low = low + addend_low
    high = (product >> 32 & MASK) + addend_high + (low >> 32)
    words = [low & MASK, high & MASK] if "WIDE" in op.modifiers else [high & MASK]
    return [*words, high >> 32 & 1]


def _shift_add(registers: Registers, op: Instruction) -> list[Value]:
    source, shift = op.inputs[0], int(op.inputs[-1], 16)
    value = registers[source] & MASK
    if "HI" not in op.modifiers:
        # A negated operand carries out even when it is zero.
        shifted = (1 << 32) - (-value << shift & MASK) if source[0] == "-" else value << shift & MASK
    else:
        high = signed(value) >> 31 if "SX32" in op.modifiers else registers[op.inputs[2]]
        if source[0] == "~" and "SX32" not in op.modifiers:
            high = high ^ MASK
        if source[0] == "-":
            raise Unknown
        shifted = (high << shift | value >> 32 - shift) & MASK
    total = shifted + registers[op.inputs[1]] + _carry_in(registers, op)
    return [total & MASK, total >> 32 & 1]


def _funnel_shift(registers: Registers, op: Instruction) -> list[Value]:
    low, count, high = (registers[operand] for operand in op.inputs)
    direction, kind = op.modifiers[0], next(word for word in op.modifiers if word[0] in "SU")
    if "W" in op.modifiers:
        count = count & (63 if "64" in kind else 31)
    count = _smaller(count, 63 if "64" in kind else 32)
    value, half = signed(high) << 32 | low, 32 * ("HI" in op.modifiers)
    if direction == "L":
        return [value << count >> half & MASK]
    kept = MASK if kind[0] == "S" else MASK >> _where(count + half > 32, count + half - 32, 0)
    return [value >> _smaller(count + half, 63) & kept]


def _truth_table(table: int, a: Value, b: Value, c: Value) -> Value:
    value = 0
    for row in range(8):
        if table >> row & 1:
            value = value | (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return value


def _logic(registers: Registers, op: Instruction) -> list[Value]:
    a, b, c, table = op.operands[len(op.results) :][:4]
    value = _truth_table(int(table, 16), registers[a], registers[b], registers[c]) & MASK
    if not is_predicate(op.operands[0]):
        return [value]
    combine = operator.and_ if "PAND" in op.modifiers else operator.or_
    return [combine((value != 0) * 1, registers[op.operands[-1]]), value]


def _predicate_logic(registers: Registers, op: Instruction) -> list[Value]:
    inputs = [registers[operand] for operand in op.operands[2:5]]
    return [_truth_table(int(table, 16), *inputs) & 1 for table in op.operands[5:7]]


def _compare(registers: Registers, op: Instruction) -> list[Value]:
    a, b = (registers[operand] & MASK for operand in op.inputs)
    if "U32" not in op.modifiers:
        a, b = signed(a), signed(b)
    holds = _COMPARISONS[op.modifiers[0]](a, b) * 1
    if "EX" in op.modifiers:
        holds = _where(a == b, registers[op.operands[5]], holds)
    combine = next(_COMBINATIONS[word] for word in op.modifiers if word in _COMBINATIONS)
    other = registers[op.operands[4]]
    return [combine(holds, other), combine(1 - holds, other)]


def _select(registers: Registers, op: Instruction) -> list[Value]:
    yes, no, condition = op.operands[1:]
    return [_where(registers[condition], registers[yes], registers[no])]


def _min_or_max(registers: Registers, op: Instruction) -> list[Value]:
    *terms, b = (registers[operand] & MASK for operand in op.inputs)
    a = sum(terms) & MASK
    is_less = a < b if "U32" in op.modifiers else signed(a) < signed(b)
    return [_where(is_less == registers[op.operands[-1]], a, b)]


def _permute_bytes(registers: Registers, op: Instruction) -> list[Value]:
    low, selectors, high = (registers[operand] for operand in op.inputs)
    source, value = signed(high) << 32 | low, 0
    for place in range(4):
        selector = selectors >> 4 * place & 15
        byte = source >> 8 * (selector & 7) & 255
        value = value | _where(selector & 8, (byte >> 7) * 255, byte) << 8 * place
    return [value]


def _extend(registers: Registers, op: Instruction) -> list[Value]:
    value, width = (registers[operand] for operand in op.inputs)
    value, sign = value & (1 << width) - 1, 1 << width >> 1
    return [value if "U32" in op.modifiers else (value ^ sign) - sign & MASK]


def _pack_predicates(registers: Registers, op: Instruction) -> list[Value]:
    rest, chosen = registers[op.operands[2]], registers[op.operands[3]]
    if op.modifiers:
        raise Unknown
    return [rest & ~chosen | sum(registers[f"P{bit}"] << bit for bit in range(7) if chosen >> bit & 1)]


def _unpack_predicates(registers: Registers, op: Instruction) -> list[Value]:
    name, _, byte = op.operands[1].partition(".B")
    return [registers[name] >> 8 * int(byte or 0) + int(result[1]) & 1 for result in op.results]


def _shuffle(registers: Registers, op: Instruction) -> list[Value]:
    value, other = (np.broadcast_to(registers[operand], 32) for operand in op.operands[2:4])
    if op.modifiers[0] not in ("IDX", "BFLY") or registers[op.operands[4]] != 31:
        raise Unknown
    return [1, value[(other if op.modifiers[0] == "IDX" else other ^ np.arange(32)) & 31]]


def _two_halves(registers: Registers, op: Instruction) -> list[Value]:
    """ptxas loads some constants as a pair of fp16 numbers."""
    if op.operands[1:3] != ["-RZ", "RZ"] or len(op.operands) != 5 or "NAN" in "".join(op.operands):
        raise Unknown
    high, low = (int(np.float16(float(text)).view(np.uint16)) for text in op.operands[3:])
    return [high << 16 | low]


# An integer division starts from a float reciprocal, so these three are followed too.


def _to_float_upward(registers: Registers, op: Instruction) -> list[Value]:
    if "RP" not in op.modifiers:
        raise Unknown
    low, high = registers.pair(op.operands[1]) if "U64" in op.modifiers else (registers[op.operands[1]], 0)
    exact = np.asarray(low + high * 2.0**32)
    near = exact.astype(np.float32)
    return [_bits(np.where(near < exact, np.nextafter(near, np.float32(np.inf)), near))]


def _reciprocal(registers: Registers, op: Instruction) -> list[Value]:
    if op.modifiers != ["RCP"]:
        raise Unknown
    return [_bits(np.float32(1) / _as_float(registers[op.operands[1]]))]


def _to_unsigned(registers: Registers, op: Instruction) -> list[Value]:
    if "TRUNC" not in op.modifiers or not {"U32", "U64"} & set(op.modifiers):
        raise Unknown
    largest = 2.0**64 - 2048 if "U64" in op.modifiers else MASK
    number = np.clip(_as_float(registers[op.operands[1]]).astype(np.float64), 0, largest)
    return [np.asarray(word).astype(np.int64)[()] for word in (number % 2**32, number // 2**32)]


def _load_local(registers: Registers, op: Instruction) -> list[Value]:
    return [registers.spilled(op.operands[1], word) for word in range(len(op.results))]


def store_local(registers: Registers, op: Instruction) -> None:
    """Keep spilled registers, since a loop's counter may be one."""
    for word in range(max(op.access_bytes // 4, 1)):
        registers.spill(op.operands[0], word, following(op.operands[1], word))


_PLAIN = {
    "MOV": _move,
    "LDC": _move,
    "IADD3": _add,
    "IMAD": _multiply_add,
    "LEA": _shift_add,
    "SHF": _funnel_shift,
    "LOP3": _logic,
    "PLOP3": _predicate_logic,
    "ISETP": _compare,
    "SEL": _select,
    "PRMT": _permute_bytes,
    "SGXT": _extend,
}
OPERATIONS: dict[str, Callable[[Registers, Instruction], list[Value]]] = {
    **_PLAIN,
    **{f"U{name}": function for name, function in _PLAIN.items()},
    **dict.fromkeys(("R2UR", "S2R", "S2UR", "CS2R"), _move),
    **dict.fromkeys(("IMNMX", "VIMNMX", "VIADDMNMX"), _min_or_max),
    "VIADD": _add,
    "IABS": lambda registers, op: [abs(signed(registers[op.operands[1]]))],
    "P2R": _pack_predicates,
    "R2P": _unpack_predicates,
    "SHFL": _shuffle,
    "HFMA2": _two_halves,
    "I2F": _to_float_upward,
    "MUFU": _reciprocal,
    "F2I": _to_unsigned,
    "LDL": _load_local,
}
