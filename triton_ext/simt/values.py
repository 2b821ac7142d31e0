"""LLVM types, and how their values are held.

A scalar is an array with one entry per thread, or a single entry when all threads agree. Integers and
pointers are unsigned, i1 is bool and bfloat is its bits. Integers of over 64 bits are Python's. A vector or
a struct is a list of scalars.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from .arrays import Array, bf16_bits, bf16_value
from .errors import UnknownInstruction

Value: TypeAlias = Any
"""A scalar or a list of values. Which of them is said by a `Type`, and so is known only at run time."""
Operation = Callable[..., Value]
"""Gives an instruction's result from the values of its operands."""

GENERIC_SPACE, GLOBAL_SPACE, SHARED_SPACE, CONSTANT_SPACE, LOCAL_SPACE, BUFFER_SPACE = 0, 1, 3, 4, 5, 8
# Where the other memories appear to a generic pointer, and where a module's constants lie: beyond any array.
_CLUSTER_SPACE = 7
SHARED_WINDOW, LOCAL_WINDOW, WINDOW_BITS, CONSTANTS_ADDRESS = 1 << 60, 2 << 60, 3 << 60, 1 << 56
# Stands for undefined bytes: NaN as a float of 16 or 32 bits, and far out of bounds as an offset.
POISON = b"\xfb\x7f"


@dataclass(frozen=True)
class Type:
    kind: str  # int, float, bfloat, ptr, vector, struct or void
    bits: int = 0
    space: int = 0
    members: tuple["Type", ...] = ()

    @property
    def scalar(self) -> "Type":
        return self.members[0] if self.kind == "vector" else self

    @property
    def size(self) -> int:
        return (self.bits + 7) // 8

    @property
    def alignment(self) -> int:
        return max((member.alignment for member in set(self.members)), default=self.size)

    def offset_of(self, index: int) -> int:
        """Return where a struct's member starts."""
        start = 0
        for member, following in pairwise(self.members[: index + 1]):
            start += member.size + -(start + member.size) % following.alignment
        return start

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.kind == "float":
            return np.dtype(f"f{self.size}")
        if self.kind == "ptr":
            return np.dtype(np.uint64)
        if self.bits > 64:
            return np.dtype(object)
        return np.dtype(bool if self.bits == 1 else f"u{1 << (self.size - 1).bit_length()}")


@cache
def integer(bits: int) -> Type:
    return Type("int", bits)


@cache
def pointer(space: int) -> Type:
    space = SHARED_SPACE if space == _CLUSTER_SPACE else space
    return Type("ptr", 32 if space == SHARED_SPACE else 64, space)


@cache
def vector(count: int, element: Type) -> Type:
    return Type("vector", count * element.bits, members=(element,) * count)


@cache
def struct(members: tuple[Type, ...]) -> Type:
    shape = Type("struct", members=members)
    end = shape.offset_of(len(members) - 1) + members[-1].size if members else 0
    return Type("struct", 8 * (end + -end % max(shape.alignment, 1)), members=members)


VOID, WORD = Type("void"), integer(32)
NAMED_TYPES = {
    "void": VOID,
    "half": Type("float", 16),
    "bfloat": Type("bfloat", 16),
    "float": Type("float", 32),
    "double": Type("float", 64),
}


def constant(type: Type, number: float) -> Value:
    """Return the Python number as a value of this type."""
    if type.members:
        return [constant(member, number) for member in type.members]
    if type.kind in ("float", "bfloat"):
        return from_real(np.array([number], np.float64), type)
    return np.array([int(number) & ((1 << type.bits) - 1)], type.dtype)


def poison(type: Type) -> Value:
    if type.members:
        return [poison(member) for member in type.members]
    if type.space == BUFFER_SPACE:
        return [poison(integer(64)), poison(integer(64))]
    bits = constant(integer(type.bits), int.from_bytes(POISON * type.size, "little"))
    return from_bits(bits, type)


def wrap(value: Array, type: Type) -> Array:
    """Cut an integer array down to the width of `type`."""
    if type.bits == 1:
        return value if value.dtype == bool else (value & 1).astype(bool)
    if type.bits > 64 or value.dtype == object:
        value = value.astype(object) & (1 << type.bits) - 1
    value = value.astype(type.dtype, copy=False)
    return value if type.bits == 8 * value.itemsize else value & ((1 << type.bits) - 1)


def signed(value: Array, bits: int | None = None) -> Array:
    if value.dtype == bool:
        return -value.astype(np.int8)
    if bits and bits > 64:
        return np.where(value >> bits - 1, value - (1 << bits), value)
    spare = 8 * value.itemsize - bits if bits else 0
    view = f"i{value.itemsize}"
    return (value << spare).view(view) >> spare if spare else value.view(view)


def to_real(value: Array, type: Type) -> Array:
    return bf16_value(value) if type.kind == "bfloat" else value


def from_real(value: Array, type: Type) -> Array:
    return bf16_bits(value) if type.kind == "bfloat" else value.astype(type.dtype, copy=False)


def to_bits(value: Array) -> Array:
    return value.view(f"u{value.itemsize}") if value.dtype.kind == "f" else value


def from_bits(bits: Array, type: Type) -> Array:
    if type.kind == "float":
        bits = wrap(bits, integer(type.bits)) if bits.dtype == object else bits
        return bits.astype(f"u{type.size}", copy=False).view(type.dtype)
    return wrap(bits, type)


def bitcast(value: Value, source: Type, target: Type) -> Value:
    old, new = source.scalar, target.scalar
    parts = [to_bits(part) for part in (value if source.members else [value])]
    if old.bits < new.bits and new.bits % old.bits == 0:
        ratio, wide = new.bits // old.bits, integer(new.bits).dtype
        shifted = [part.astype(wide) << old.bits * (place % ratio) for place, part in enumerate(parts)]
        parts = [reduce(np.bitwise_or, shifted[at : at + ratio]) for at in range(0, len(parts), ratio)]
    elif old.bits > new.bits and old.bits % new.bits == 0:
        parts = [part >> shift for part in parts for shift in range(0, old.bits, new.bits)]
    elif old.bits != new.bits:
        whole = integer(source.bits)
        if source.bits != target.bits:
            raise UnknownInstruction(f"bitcast between elements of {old.bits} and {new.bits} bits")
        return bitcast(bitcast(value, source, whole), whole, target)
    parts = [from_bits(part, new) for part in parts]
    return parts if target.members else parts[0]


def cast_space(address: Array, source: Type, target: Type) -> Array:
    if source.space == SHARED_SPACE:
        return address + SHARED_WINDOW
    return wrap(address, target)


def element_address(
    element: Type, base: tuple[Type, Value], indices: Sequence[tuple[Type, Value]]
) -> Operation:
    """Return `getelementptr` as a function of scalars, given its operands with their types."""
    steps, fixed = [(indices[0][0].scalar.bits, element.size)] if indices else [], 0
    for type, index in indices[1:]:
        if element.kind == "struct":
            fixed, element = fixed + element.offset_of(int(index[0])), element.members[int(index[0])]
            steps.append((type.bits, 0))
        else:
            element = element.scalar
            steps.append((type.scalar.bits, element.size))

    def offset(address: Array, *positions: Array) -> Array:
        for position, (bits, stride) in zip(positions, steps, strict=True):
            address = address + signed(position, bits).astype(address.dtype) * stride
        return wrap(address + fixed if fixed else address, base[0].scalar)

    return offset


def per_element(function: Operation, type: Type) -> Operation:
    """Extend a function of scalars to `type`, if that is a vector."""
    if type.kind != "vector":
        return function
    count = len(type.members)
    return lambda *operands: list(
        map(function, *(x if isinstance(x, list) else [x] * count for x in operands))
    )


def choose(condition: Value, chosen: Value, other: Value) -> Value:
    """Select thread by thread, through vectors and structs."""
    if not isinstance(chosen, list):
        return np.where(condition, chosen, other)
    conditions = condition if isinstance(condition, list) else [condition] * len(chosen)
    return list(map(choose, conditions, chosen, other))


def to_bytes(value: Value, type: Type, threads: int) -> Array:
    """Return the value as it lies in memory, one row of bytes per thread."""
    element, parts = type.scalar, value if type.members else [value]
    if element.members:
        rows = np.zeros((threads, type.size), np.uint8)
        for index, member in enumerate(type.members):
            rows[:, type.offset_of(index) :][:, : member.size] = to_bytes(value[index], member, threads)
        return rows
    if (type.members and element.bits % 8) or element.bits > 64:
        as_bytes = vector(type.size, integer(8))
        return to_bytes(bitcast(value, type, as_bytes), as_bytes, threads)
    table = np.empty((threads, len(parts)), element.dtype)
    for column, part in enumerate(parts):
        table[:, column] = part
    return table.view(np.uint8)[:, : type.size]


def from_bytes(rows: Array, type: Type) -> Value:
    element = type.scalar
    if element.members:
        return [
            from_bytes(np.ascontiguousarray(rows[:, type.offset_of(index) :][:, : member.size]), member)
            for index, member in enumerate(type.members)
        ]
    if (type.members and element.bits % 8) or element.bits > 64:
        as_bytes = vector(type.size, integer(8))
        value = bitcast(from_bytes(rows, as_bytes), as_bytes, type)
        return value[: len(type.members)] if type.members else value
    if element.bits == 1:
        return wrap(rows[:, 0], type)
    if element.size != element.dtype.itemsize:
        rows = np.pad(rows, ((0, 0), (0, element.dtype.itemsize - element.size)))
    parts = list(np.ascontiguousarray(rows.view(element.dtype).T))
    return parts if type.members else parts[0]
