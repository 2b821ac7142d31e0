"""The matrix products `mma` and `wgmma`. Each instruction sums in float64, and rounds once to nearest."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np

from .. import values
from ..arrays import Array, bf16_value
from ..errors import ExecutionError, UnknownInstruction
from ..in_flight import Groups
from ..machine import Machine
from ..small_floats import FORMATS
from ..threads import Threads
from .fences import Proxies, RegisterFences
from .statements import Registers, Statement, Step, read

# The bytes of each type, and the numbers in a row of registers that hold it.
_ELEMENTS: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "f64": (8, lambda words: words.view(np.float64)),
    "f32": (4, lambda words: words.view(np.float32)),
    "tf32": (4, lambda words: (words & 0xFFFFE000).view(np.float32)),
    "s32": (4, lambda words: words.view(np.int32)),
    "f16": (2, lambda words: words.view(np.float16)),
    "bf16": (2, lambda words: bf16_value(words.view(np.uint16))),
    "e5m2": (1, lambda words: FORMATS["e5m2"].table.take(words.view(np.uint8))),
    "e4m3": (1, lambda words: FORMATS["e4m3"].table.take(words.view(np.uint8))),
    "s8": (1, lambda words: words.view(np.int8)),
    "u8": (1, lambda words: words.view(np.uint8)),
}
# The types of the sum, and of the two factors.
_TYPES = (
    r"f(?:16|32)\.f16\.f16|f32\.bf16\.bf16|f32\.tf32\.tf32|f64\.f64\.f64|s32\.[su]8\.[su]8"
    r"|f(?:16|32)\.(?:e4m3|e5m2)\.(?:e4m3|e5m2)"
)
_MMA = re.compile(rf"mma\.sync\.aligned\.m(8|16)n(8)k(\d+)\.row\.col\.({_TYPES})\.(\w+)")
_WGMMA = re.compile(rf"wgmma\.mma_async\.sync\.aligned\.m(64)n(\d+)k(\d+)\.({_TYPES})")
_GROUP_THREADS, _CHUNK_BYTES = 128, 16
_START_BITS, _BASE_OFFSET_BITS = 0x3FFF, 7 << 49
_DESCRIPTOR = values.integer(64)


class _Fragments:
    """A matrix for each warp, of 8 or 16 rows, as it lies in registers.

    Four lanes share a row of a block of 8 rows. Blocks follow each other downwards, then across. A lane has
    one register of a block, or a pair of neighbours where sums fill a register each.
    """

    def __init__(self, threads: Threads, element: str, rows: int, columns: int, is_sum: bool = False) -> None:
        size, self._decode = _ELEMENTS[element]
        self._threads, self._element, self._rows = threads, element, rows
        self._register = values.integer(8 * max(size, 4))
        self._blocks = rows // 8, 2 if is_sum and size >= 4 else 1
        self.count = rows * columns * size // (32 * self._register.size)

    def read(self, registers: Registers, names: list[str]) -> Array:
        table = np.empty((len(names), self._threads.count), self._register.dtype)
        for place, name in enumerate(names):
            table[place] = read(registers, name, self._register)
        warps = self._threads.count // 32
        words = table.reshape(-1, *self._blocks, warps, 8, 4).transpose(3, 1, 4, 0, 5, 2)
        return self._decode(np.ascontiguousarray(words).reshape(warps, self._rows, -1)).astype(np.float64)

    def registers(self, matrices: Array, saturates: bool) -> list[Array]:
        if self._element == "s32":
            numbers = (matrices.clip(-(2**31), 2**31 - 1) if saturates else matrices).astype(np.int64)
            numbers = numbers.astype(np.uint32)
        else:
            numbers = matrices.astype(f"f{_ELEMENTS[self._element][0]}")
        down, pair = self._blocks
        words = numbers.view(self._register.dtype).reshape(self._threads.count // 32, down, 8, -1, 4, pair)
        return list(words.transpose(3, 1, 5, 0, 2, 4).reshape(self.count, -1))


def whole_units(threads: Threads, guard: Array | None, size: int) -> Array:
    """Return which warps, or groups of them, run an instruction that all `size` threads must run together."""
    members = threads.guarded(guard).reshape(-1, size)
    taking_part: Array = members[:, 0]
    if not members.all() and (members != taking_part[:, None]).any():
        raise ExecutionError(f"only some of the {size} threads that share this instruction reach it")
    return taking_part


def _mma(machine: Machine, statement: Statement, shape: list[int], types: list[str]) -> Step | None:
    (m, n, k), threads, saturates = shape, machine.threads, "satfinite" in statement.modifiers
    left, right = _Fragments(threads, types[1], m, k), _Fragments(threads, types[2], n, k)
    sums = _Fragments(threads, types[0], m, n, is_sum=True)
    if [len(names) for names in statement.operands] != [sums.count, left.count, right.count, sums.count]:
        return None
    _, left_names, right_names, sum_names = statement.operands

    def multiply(registers: Registers, guard: Array | None) -> list[Array]:
        whole_units(threads, guard, 32)
        product = left.read(registers, left_names) @ right.read(registers, right_names).swapaxes(1, 2)
        return sums.registers(product + sums.read(registers, sum_names), saturates)

    return multiply


def swizzled(addresses: Array, row_bytes: int) -> Array:
    """Return where the chunks of rows of 16 (no swizzle), 32, 64 or 128 bytes lie in shared memory."""
    moved: Array = addresses ^ (addresses >> 7 & row_bytes // _CHUNK_BYTES - 1) << 4
    return moved


@cache
def _chunks(form: int, lines: int, transposed: bool) -> tuple[Array, Array, int]:
    """Return the offset of each chunk of an operand, the thread said to read it, and the bytes of a row.

    `form` is a descriptor without its start. Chunks go by block of 8 lines, half of the depth, and row.
    """
    if form & _BASE_OFFSET_BITS:
        raise UnknownInstruction("a matrix descriptor with a base offset")
    leading, stride = ((form >> shift & _START_BITS) << 4 for shift in (16, 32))
    row_bytes = (16, 128, 64, 32)[form >> 62]
    block, half, row = np.indices((lines // 8, 2, 8)).reshape(3, -1)
    if transposed:
        across, down = (leading, stride) if row_bytes > 16 else (stride, leading)
        offsets = 16 * block // row_bytes * across + 16 * block % row_bytes + half * down
    else:
        offsets = block * stride + half * (16 if row_bytes > 16 else leading)
    return offsets + row * row_bytes, (2 * block + half) * 64 // lines * 8 + row, row_bytes


def _shared_operand(
    machine: Machine, word: str, element: str, lines: int, transposed: bool
) -> Callable[..., Array]:
    """Return a function that gives `lines` rows, of 32 bytes of depth, for each of some groups of warps."""
    threads, groups, decode = machine.threads, machine.unit(Groups, "wgmma"), _ELEMENTS[element][1]
    machine.unit(Proxies).watch("write")

    def load(registers: Registers, taking_part: Array) -> Array:
        by_group = threads.spread(read(registers, word, _DESCRIPTOR)).reshape(-1, _GROUP_THREADS)
        descriptors = by_group[taking_part]
        first = descriptors[:, :1]
        if (descriptors != first).any() or (first >> 16 != first[0] >> 16).any():
            raise UnknownInstruction("matrix descriptors that differ within a group of warps, or in layout")
        offsets, readers, row_bytes = _chunks(int(first[0, 0]) & ~_START_BITS, lines, transposed)
        addresses = swizzled(((first & _START_BITS).astype(np.int64) << 4) + offsets, row_bytes).ravel()
        readers = (np.flatnonzero(taking_part)[:, None] * _GROUP_THREADS + readers).ravel()
        chunks = machine.shared.read_rows(readers, addresses, _CHUNK_BYTES, _CHUNK_BYTES, proxy="async")
        groups.issue("read", readers, addresses, _CHUNK_BYTES)
        blocks = decode(chunks.view(np.uint32)).reshape(len(first), lines // 8, 2, 8, -1)
        blocks = blocks.transpose(0, 1, 4, 2, 3) if transposed else blocks.swapaxes(2, 3)
        return blocks.astype(np.float64, order="C").reshape(len(first), lines, -1)

    return load


def _wgmma(machine: Machine, statement: Statement, shape: list[int], types: list[str]) -> Step | None:
    """Each of four warps takes 16 rows. The left factor is in registers or in shared memory."""
    (_, n, k), threads, size = shape, machine.threads, _ELEMENTS[types[1]][0]
    sum_names, left_names, (right_name,), (accumulates,), *rest = statement.operands
    left, sums = _Fragments(threads, types[1], 16, k), _Fragments(threads, types[0], 16, n, is_sum=True)
    in_registers, saturates = len(left_names) > 1, "satfinite" in statement.modifiers
    # Floats come with a sign for each factor, and those of 16 bits with flags that transpose.
    flags, signed = [words[0] for words in rest], 0 if types[0] == "s32" else 2
    signs, transposes = flags[:signed], flags[signed:]
    if (
        (k * size, len(sum_names), threads.num_warps % 4) != (32, sums.count, 0)
        or len(left_names) not in (1, left.count)
        or len(flags) != signed + (2 - in_registers if size == 2 else 0)
        or not (set(signs) <= {"1", "-1"} and set(transposes) <= {"0", "1"})
        or size == 8
    ):
        return None
    load_left = _shared_operand(machine, left_names[0], types[1], 64, transposes[:1] == ["1"])
    load_right = _shared_operand(machine, right_name, types[2], n, transposes[-1:] == ["1"])
    fences, tracked = machine.unit(RegisterFences), [sum_names[0], *left_names[:in_registers]]

    def multiply(registers: Registers, guard: Array | None) -> list[Array] | None:
        if not (taking_part := whole_units(threads, guard, _GROUP_THREADS)).any():
            return None
        if in_registers:
            first = left.read(registers, left_names).reshape(-1, 64, k)[taking_part]
        else:
            first = load_left(registers, taking_part)
        product = first @ load_right(registers, taking_part).swapaxes(1, 2)
        total = sums.read(registers, sum_names).reshape(-1, 64, n)
        total[~threads.spread(read(registers, accumulates, values.integer(1)))[::_GROUP_THREADS]] = 0
        groups = slice(None) if taking_part.all() else taking_part
        total[groups] += -product if len(set(signs)) > 1 else product
        results = sums.registers(total, saturates)
        fences.multiply(guard, results[0], *(read(registers, name, values.WORD) for name in tracked))
        return results

    return multiply


def decode(machine: Machine, statement: Statement) -> Step | None:
    name = statement.name.replace(".satfinite", "", ".s32." in statement.name)
    if not (match := _MMA.fullmatch(name) or _WGMMA.fullmatch(name)):
        return None
    shape, types = [int(extent) for extent in match.groups()[:3]], match[4].split(".")
    if statement.opcode == "wgmma":
        return _wgmma(machine, statement, shape, types)
    return _mma(machine, statement, shape, types) if match[5] == types[0] else None
