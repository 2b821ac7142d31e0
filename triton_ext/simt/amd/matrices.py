"""AMD's matrix instructions: CDNA's mfma, and RDNA3's wmma.

Each gives a lane a stretch of one row of the first operand, and of one column of the second: both are
*lines* here. A lane holds sums of one column. Products are summed in float64, and rounded once.
"""

from collections.abc import Callable

import numpy as np

from .. import values
from ..arrays import Array, bf16_value
from ..errors import UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..small_floats import FORMATS
from ..threads import Threads
from ..values import Operation, Type, Value
from .conversions import small_format
from .rules import Rules, immediates

_Reader = Callable[[Array], Array]
"""Gives the numbers in rows of packed registers."""

_READERS: dict[str, _Reader] = {
    "f64": lambda rows: rows,
    "f32": lambda rows: rows,
    "xf32": lambda rows: (rows.view(np.uint32) >> 13 << 13).view(np.float32),
    "f16": lambda rows: rows,
    "bf16": bf16_value,
    "i8": lambda rows: rows.view(np.int8),
    "u8": lambda rows: rows.view(np.uint8),
}
# By the codes of cbsz and blgp. The others have six bits.
_SCALED_FORMATS = {0: "fp8", 1: "bf8", 4: "fp4"}
_SCALE_BLOCK = 32


def _reader(machine: Machine, name: str) -> _Reader:
    if name in _READERS:
        return _READERS[name]
    codes, format = np.arange(256), small_format(machine, name)
    table = format.decode(np.stack([codes, codes >> 4], axis=1) if name == "fp4" else codes)
    return lambda rows: table.take(rows.view(np.uint8), axis=0)


def _packed(threads: Threads, operand: Value) -> Array:
    parts = operand if isinstance(operand, list) else [operand]
    return np.column_stack([threads.spread(part) for part in parts])


def _lines(threads: Threads, numbers: Array, size: int, stretches: int = 1) -> Array:
    """Return each wave's `size` lines. Groups of `size` lanes take turns along them, `stretches` times."""
    waves = threads.count // threads.warp_size
    turns = numbers.reshape(waves, threads.warp_size // size, size, stretches, -1).transpose(0, 2, 3, 1, 4)
    return turns.astype(np.float64, order="C").reshape(waves, size, -1)


def _accumulate(threads: Threads, product: Array, sums: list[Array], type: Type) -> list[Array]:
    """`product` is indexed by wave, register and lane."""
    total = np.empty((len(sums), threads.count))
    for register, start in enumerate(sums):
        total[register] = values.signed(start) if type.kind == "int" else values.to_real(start, type)
    by_wave = total.reshape(len(sums), -1, threads.warp_size)
    by_wave += product.reshape(-1, len(sums), threads.warp_size).swapaxes(0, 1)
    return list(
        values.wrap(total.astype(np.int64), type) if type.kind == "int" else values.from_real(total, type)
    )


def _product(first: Array, second: Array, lanes: int, run: int) -> Array:
    """Order the rows by register, and then by group of lanes. A group has `run` rows at a time."""
    size = first.shape[1]
    rows = np.arange(size).reshape(-1, lanes // size, run).transpose(0, 2, 1).ravel()
    product: Array = first.take(rows, axis=1) @ second.swapaxes(1, 2)
    return product


def _mfma(machine: Machine, instruction: Instruction, side: str, *elements: str) -> Operation:
    threads, size, type = machine.threads, int(side), instruction.type.scalar
    if any(immediates(instruction, 3)) or len(instruction.type.members) * 64 != size * size:
        raise UnknownInstruction(f"{instruction.detail} with several blocks, or with modifiers")
    readers = [_reader(machine, name or elements[0]) for name in elements]

    def multiply(left: Value, right: Value, sums: list[Array], *_: Array) -> list[Array]:
        first = _lines(threads, readers[0](_packed(threads, left)), size)
        second = _lines(threads, readers[1](_packed(threads, right)), size)
        return _accumulate(threads, _product(first, second, 64, 1 if type.bits == 64 else 4), sums, type)

    return multiply


def _mfma_of_blocks(machine: Machine, instruction: Instruction, element: str) -> Operation:
    """Sixteen products of 4 by 4. In each group of blocks, one may lend its first operand to the rest."""
    threads, read = machine.threads, _reader(machine, element)
    group_bits, lender, swizzle = immediates(instruction, 3)
    if swizzle or lender >> group_bits:
        raise UnknownInstruction(f"{instruction.detail} with abid {lender} and blgp {swizzle}")
    lenders = np.arange(16) >> group_bits << group_bits | lender

    def multiply(left: Value, right: Value, sums: list[Array], *_: Array) -> list[Array]:
        first, second = (
            read(_packed(threads, operand)).astype(np.float64).reshape(threads.count // 64, 16, 4, -1)
            for operand in (left, right)
        )
        product = first[:, lenders] @ second.swapaxes(2, 3)
        return _accumulate(threads, product.swapaxes(1, 2), sums, instruction.type.scalar)

    return multiply


def _scaled_mfma(machine: Machine, instruction: Instruction, side: str) -> Operation:
    """Each group of lanes has the scale of one block of a line."""
    threads, size, operands = machine.threads, int(side), instruction.operands
    codes = [int(operand.value[0]) for operand in operands[3:5]]
    if not set(codes) <= _SCALED_FORMATS.keys():
        raise UnknownInstruction(f"{instruction.detail} on floats of six bits")
    names = [_SCALED_FORMATS[code] for code in codes]
    readers = {name: _reader(machine, name) for name in names}
    # LLVM takes two scales of constant zero to mean the instruction that has none.
    is_scaled = any(isinstance(scale.value, str) or scale.value[0] for scale in (operands[6], operands[8]))

    def scaled_lines(name: str, registers: list[Array], byte: Array, word: Array) -> Array:
        stretches = 1 if name == "fp4" else 2  # of 16 bytes
        lines = _lines(threads, readers[name](_packed(threads, registers[: 4 * stretches])), size, stretches)
        if is_scaled:
            scales = _lines(threads, FORMATS["e8m0"].decode(threads.spread(word >> 8 * byte)), size)
            lines *= np.repeat(scales, _SCALE_BLOCK, axis=2)
        return lines

    def multiply(left: Value, right: Value, sums: list[Array], *rest: Array) -> list[Array]:
        first, second = scaled_lines(names[0], left, *rest[2:4]), scaled_lines(names[1], right, *rest[4:])
        return _accumulate(threads, _product(first, second, 64, 4), sums, instruction.type.scalar)

    return multiply


def _wmma_product(threads: Threads, operands: list[tuple[str, Value]]) -> Array:
    """A lane holds a whole line, and the second half of a wave must repeat the first."""
    lines = []
    for element, registers in operands:
        rows = _packed(threads, registers)
        halves = rows.view(np.uint64).reshape(threads.count // 32, 2, -1)
        if ((halves[:, 0] != halves[:, 1]).any(axis=1) & threads.by_warp(threads.active).any(axis=1)).any():
            raise UnknownInstruction("wmma on an operand that differs between the halves of a wave")
        lines.append(_READERS[element](rows.reshape(len(halves), 32, -1)[:, :16]).astype(np.float64))
    return _product(lines[0], lines[1], 32, 1)


def _float_wmma(
    machine: Machine, instruction: Instruction, result: str, element: str, tied: str
) -> Operation:
    """A sum of 16 bits takes one half of a register. The other is kept only by the tied form."""
    threads, type = machine.threads, instruction.type.scalar
    if len(instruction.operands[0].type.members) != 16 or threads.warp_size != 32:
        raise UnknownInstruction(f"{instruction.detail} other than in RDNA3's waves of 32 lanes")
    type = values.NAMED_TYPES["bfloat"] if result == "bf16" else type
    held = slice(None) if result == "f32" else slice(immediates(instruction, 3)[0], None, 2)

    def multiply(left: Value, right: Value, sums: list[Array], *_: Array) -> list[Array]:
        product = _wmma_product(threads, [(element, left), (element, right)])
        totals = list(sums) if tied or result == "f32" else values.poison(instruction.type)
        totals[held] = _accumulate(threads, product, sums[held], type)
        return totals

    return multiply


def _integer_wmma(machine: Machine, instruction: Instruction) -> Operation:
    threads = machine.threads
    if instruction.operands[1].type.size != 16 or threads.warp_size != 32 or any(immediates(instruction, 5)):
        raise UnknownInstruction(
            f"{instruction.detail} with a clamp, or other than in RDNA3's waves of 32 lanes"
        )

    def multiply(*operands: Value) -> list[Array]:
        factors = [("i8" if operands[at][0] else "u8", operands[at + 1]) for at in (0, 2)]
        return _accumulate(threads, _wmma_product(threads, factors), operands[4], instruction.type.scalar)

    return multiply


RULES: Rules = {
    r"mfma\.[fi]32\.4x4x\d(f32|b?f16|i8)(?:\.1k)?": _mfma_of_blocks,
    r"mfma\.\w+\.(16|32)x\1x\d+\.?(f64|x?f32|b?f16|i8|fp8|bf8)(?:\.1k|\.(fp8|bf8))?": _mfma,
    r"mfma\.scale\.f32\.(16|32)x\1x\d+\.f8f6f4": _scaled_mfma,
    r"wmma\.(f32|b?f16)\.16x16x16\.(b?f16)(\.tied)?": _float_wmma,
    r"wmma\.i32\.16x16x16\.iu8": _integer_wmma,
}
