"""Cuts the copies of a launch's arrays into pieces that each hold one argument's elements."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..launches.code import leaves
from ..launches.copies import Copies, is_descriptor, tensor_of
from . import numbers
from .numbers import Array, Kind

_CHUNK_ELEMENTS = 1 << 22
"""Bounds the temporaries of a comparison."""


class Chunk(NamedTuple):
    """Part of a guarded block, read as the elements of the argument that starts nearest before it."""

    argument: str
    kind: Kind
    block: int
    start: int
    size: int
    first: int
    """The index of its first element, counted from the argument's address."""
    is_guard: bool

    def raw(self, run: Copies) -> Array:
        return self.kind.raw(run.guarded[self.block].part(self.start, self.size).array)


class _Argument(NamedTuple):
    name: str
    kind: Kind
    is_scratch: bool


def _is_scratch(kernel: Any, name: str, kind: str) -> bool:
    """Inductor's blocks pass floats to each other through bytes, which nothing reads afterwards."""
    module = getattr(getattr(kernel.src, "fn", None), "__module__", "")
    return module.startswith("torch._inductor") and name.startswith("ws_ptr") and kind in ("*u8", "*i8")


def _cut(
    block: int, argument: _Argument, offset: int, low: int, high: int, is_guard: bool
) -> Iterator[Chunk]:
    """The argument points at `offset`. Bytes that make no whole element get chunks of their own."""
    width = argument.kind.bits // 8
    begin = min(low + (offset - low) % width, high)
    end = high - (high - begin) % width
    starts = range(begin, end, _CHUNK_ELEMENTS * width)
    pieces = [(argument.kind, start, min(start + starts.step, end)) for start in starts]
    for kind, start, stop in [(numbers.BYTE, low, begin), *pieces, (numbers.BYTE, end, high)]:
        if start < stop:
            yield Chunk(argument.name, kind, block, start, stop - start, (start - offset) // width, is_guard)


def chunks_of(kernel: Any, run: Copies) -> Sequence[Chunk]:
    """The chunks also fit any other copies of the same launch."""
    arguments: dict[int, _Argument] = {}
    for name, kind, value in leaves(kernel.src.signature, run.values):
        if tensor_of(value) is not None:
            address = (value.base if is_descriptor(value) else value).data_ptr()
            argument = _Argument(name, numbers.kind_of(kind), _is_scratch(kernel, name, kind))
            arguments.setdefault(address, argument)
    chunks: list[Chunk] = []
    for block, memory in run.guarded.items():
        offsets = sorted(at - memory.address for at in arguments if 0 <= at - memory.address < memory.size)
        guard = run.blocks[block].address - memory.address
        bounds = itertools.pairwise([0, guard, *offsets[1:], memory.size - guard, memory.size])
        for offset, (low, high) in zip([*offsets[:1], *offsets, *offsets[-1:]], bounds, strict=False):
            argument, is_guard = arguments[memory.address + offset], not guard <= low < memory.size - guard
            if is_guard or not argument.is_scratch:
                chunks += _cut(block, argument, offset, low, high, is_guard)
    return chunks
