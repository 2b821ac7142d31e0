"""Tells whether two runs of a launch, each on its own copies, differ by more than rounding.

A float may differ by its kind's tolerance, times the largest of three magnitudes: its own, the median among
the elements that differ, and that of the terms it was summed from. The last matters where terms cancel, and
shows in how far the element moves when stock's code runs on nudged inputs. It is measured only if needed.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..launches.code import leaves
from ..launches.copies import Copies, Span, is_descriptor, span_of, tensor_of
from ..launches.facts import Facts
from ..launches.memory import Memory
from . import numbers
from .numbers import Array, Kind

_CHUNK_BYTES = 16 << 20
_MOST_SUSPECTS = 1 << 22
"""Further differences count as faults without a test for cancellation, to bound the host's memory."""
_FLIPPED_SHARE = 0.01
"""The share of the integers that a kernel rounds from floats which may be off by one."""
_TINY, _NOISE_WIDTHS = 1e-3, 8


class Chunk(NamedTuple):
    """Part of a storage, read as the elements of the argument that starts nearest before it."""

    argument: str
    kind: Kind
    span: Span
    start: int
    size: int
    first: int
    """The index of its first element, counted from the argument's address."""

    def within(self, storages: dict[Span, Memory]) -> Memory:
        return storages[self.span].part(self.start, self.size)

    def raw(self, run: Copies) -> Array:
        return self.kind.raw(self.within(run.copies).read())


def _is_scratch(kernel: Any, name: str, kind: str) -> bool:
    """Inductor's blocks pass floats to each other through bytes, which nothing reads afterwards."""
    module = getattr(getattr(kernel.src, "fn", None), "__module__", "")
    return module.startswith("torch._inductor") and name.startswith("ws_ptr") and kind in ("*u8", "*i8")


def chunks_of(kernel: Any, values: Sequence[Any]) -> Iterator[Chunk]:
    starts: dict[Span, dict[int, tuple[str, Kind]]] = {}
    for name, kind, value in leaves(kernel.src.signature, values):
        if (tensor := tensor_of(value)) is not None and not _is_scratch(kernel, name, kind):
            span, address = span_of(tensor), (value.base if is_descriptor(value) else value).data_ptr()
            if address:
                starts.setdefault(span, {}).setdefault(address - span[0], (name, numbers.kind_of(kind)))
    for span, arguments in starts.items():
        offsets = sorted(arguments)
        for offset, (low, high) in zip(offsets, itertools.pairwise([0, *offsets[1:], span[1]]), strict=True):
            name, element = arguments[offset]
            width = element.bits // 8
            begin = min(low + (offset - low) % width, high)
            end = high - (high - begin) % width
            for start in range(begin, end, _CHUNK_BYTES):
                size = min(_CHUNK_BYTES, end - start)
                yield Chunk(name, element, span, start, size, (start - offset) // width)
            for start, stop in ((low, begin), (end, high)):
                if start < stop:
                    yield Chunk(name, numbers.BYTE, span, start, stop - start, (start - offset) // width)


class Error(NamedTuple):
    size: float
    argument: str
    index: int  # type: ignore[assignment]
    expected: float
    found: float


@dataclass
class _Suspects:
    """The elements of a chunk that differ by more than rounding, as far as is known yet."""

    chunk: Chunk
    indices: Array
    expected: Array
    found: Array
    errors: Array

    def only(self, kept: Array) -> "_Suspects":
        return _Suspects(
            self.chunk, self.indices[kept], self.expected[kept], self.found[kept], self.errors[kept]
        )

    def noise(self, moved: Array, input_size: float) -> float:
        """Return how far these may differ if they are nothing but rounding, and otherwise 0.

        Terms that cancel for any input, as in the gradient of a bias before a batch norm, leave a result
        that is tiny beside the inputs, and that a nudge moves by as much as its own size.
        """
        size, typical = float(np.median(np.abs(self.expected))), float(np.mean(moved))
        is_noise = size <= 4 * float(np.median(moved)) and typical <= _TINY * input_size
        return _NOISE_WIDTHS * typical if is_noise else 0

    def worst(self) -> Error:
        at = int(self.errors.argmax())
        index = self.chunk.first + int(self.indices[at])
        values = self.expected[at].item(), self.found[at].item()
        return Error(float(self.errors[at]), self.chunk.argument, index, *values)


class Gap:
    """How one run differs from the expected one."""

    def __init__(self, chunks: Sequence[Chunk], facts: Facts, expected: Copies, found: Copies) -> None:
        # All results inherit the error of the coarsest float that the kernel rounds to on its way.
        self._inner, self._rounds = numbers.tolerance_of(facts.least_mantissa), facts.makes_integers_of_floats
        self._largest: list[Error] = []
        self._suspects: list[_Suspects] = []
        self._certain: list[Error] = []
        self._certain_counts: Counter[str] = Counter()
        self._expected = expected
        for chunk in chunks:
            if not chunk.within(expected.copies).equals(chunk.within(found.copies)):
                with np.errstate(all="ignore"):
                    self._add(chunk, chunk.raw(expected), chunk.raw(found))

    def _tolerance(self, chunk: Chunk) -> float:
        return max(chunk.kind.tolerance, self._inner)

    def _add(self, chunk: Chunk, expected: Array, found: Array) -> None:
        indices = np.flatnonzero(expected != found)
        wanted, got = (chunk.kind.values(raw[indices]) for raw in (expected, found))
        if chunk.kind.mantissa:
            is_equal = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
            errors = np.where(is_equal, 0, np.nan_to_num(np.abs(wanted - got), nan=np.inf, posinf=np.inf))
            sizes = np.nan_to_num(np.abs(wanted), nan=0, posinf=0)
            # Subnormal numbers have steps of one size.
            least = max(float(np.median(sizes)), 2.0 ** (1 - chunk.kind.bias))
            allowed = self._tolerance(chunk) * np.maximum(sizes, least)
        else:
            errors = (
                (np.maximum(wanted, got) - np.minimum(wanted, got)).view(expected.dtype).astype(np.float64)
            )
            before = chunk.within(self._expected.originals).read()
            written = np.count_nonzero(expected != chunk.kind.raw(before))
            allowed = int(self._rounds and len(indices) <= max(_FLIPPED_SHARE * written, 1))
        differing = _Suspects(chunk, indices, wanted, got, errors)
        self._largest.append(differing.worst())
        if count := len((suspects := differing.only(errors > allowed)).indices):
            count += sum(len(others.indices) for others in self._suspects)
            # Floats that become integers may be indices, which a nudge could send out of bounds.
            if chunk.kind.mantissa and count <= _MOST_SUSPECTS and not self._rounds:
                self._suspects.append(suspects)
            else:
                self._certain.append(suspects.worst())
                self._certain_counts[chunk.argument] += len(suspects.indices)

    def __bool__(self) -> bool:
        """Whether any bit differs."""
        return bool(self._largest)

    def may_be_cancellation(self) -> bool:
        return bool(self._suspects)

    def excuse(self, nudged: Copies, input_size: float) -> None:
        """Drop the suspects that are small beside the terms that a run on nudged inputs reveals."""
        left = []
        for each in self._suspects:
            with np.errstate(all="ignore"):
                moved = np.abs(each.chunk.kind.values(each.chunk.raw(nudged)[each.indices]) - each.expected)
            moved = np.nan_to_num(moved, nan=0, posinf=0)
            allowed = self._tolerance(each.chunk) * moved * 2**numbers.NUDGE_BITS
            left.append(each.only(each.errors > np.maximum(allowed, each.noise(moved, input_size))))
        self._suspects = [each for each in left if len(each.indices)]

    def faults(self) -> list[Error]:
        """Return the worst error of each chunk that differs by more than rounding."""
        return [*self._certain, *(each.worst() for each in self._suspects)]

    def count(self, argument: str) -> int:
        """Return how many of its elements are beyond rounding."""
        suspects = (len(each.indices) for each in self._suspects if each.chunk.argument == argument)
        return self._certain_counts[argument] + sum(suspects)

    def largest(self) -> Error:
        return max(self._largest)


def nudge(chunks: Sequence[Chunk], run: Copies, seed: int) -> float:
    """Return the size of the inputs: the largest among the arrays' median magnitudes."""
    random, size = np.random.default_rng(seed), 0.0
    for chunk in chunks:
        if chunk.kind.mantissa > numbers.NUDGE_BITS:
            with np.errstate(all="ignore"):
                content = chunk.kind.nudged(raw := chunk.raw(run), random).tobytes()
                size = max(size, float(np.median(np.nan_to_num(np.abs(chunk.kind.values(raw)), posinf=0))))
            chunk.within(run.copies).write(content)
    return size
