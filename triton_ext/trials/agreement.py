"""Finds the elements in which two runs of a launch differ, and drops those that noisy runs explain."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..launches.copies import Copies
from .chunks import Chunk
from .numbers import Array, Kind, converted, library_of

NOISE_SAMPLES = 16
_MARGIN = 1.5
"""A lone element may differ by this many times as much as noise has moved it."""
_SMALLEST_NORMAL = 2.0**-126
"""Of fp32. Below it, the noise is lost in the rounding."""


class Error(NamedTuple):
    size: float
    argument: str
    index: int  # type: ignore[assignment]
    expected: float
    found: float


@np.errstate(all="ignore")
def _distance(kind: Kind, expected: Array, found: Array) -> Array:
    """Take values. All NaNs are equal, and infinitely far from every number."""
    library = library_of(expected)
    if not kind.mantissa:
        return library.abs(converted(found - expected, "float64"))
    is_same = (expected == found) | (library.isnan(expected) & library.isnan(found))
    return library.where(is_same, 0, library.nan_to_num(abs(found - expected), nan=math.inf, posinf=math.inf))


class _Suspects(NamedTuple):
    """Elements of a chunk that differ, and the bits that were found in them."""

    chunk: Chunk
    indices: Array
    found: Array
    has_met_overflow: bool = False
    """Whether noise has made a NaN or an infinity of one of them, which says nothing of its rounding."""

    def _values(self, raw: Array) -> Array:
        return self.chunk.kind.values(raw)

    def _read(self, run: Copies) -> Array:
        return self._values(self.chunk.raw(run)[self.indices])

    def _only(self, kept: Array) -> "_Suspects":
        return _Suspects(self.chunk, self.indices[kept], self.found[kept])

    def worst(self, run: Copies) -> Error:
        expected, found = self._read(run), self._values(self.found)
        sizes = _distance(self.chunk.kind, expected, found)
        at = int(sizes.argmax())
        index = self.chunk.first + int(self.indices[at])
        return Error(float(sizes[at]), self.chunk.argument, index, expected[at].item(), found[at].item())

    def unequal(self, run: Copies) -> "_Suspects":
        return self._only(_distance(self.chunk.kind, self._read(run), self._values(self.found)) > 0)

    def unexplained(self, run: Copies, noisy: Copies, margin: float) -> "_Suspects":
        """Noise that ends in a NaN or an infinity explains only another of those."""
        expected, kind = self._read(run), self.chunk.kind
        apart = _distance(kind, expected, self._values(self.found))
        moved = _distance(kind, expected, self._read(noisy))
        overflows = (moved == math.inf) & (apart < math.inf)
        least = _SMALLEST_NORMAL if kind.bias == 127 else 0
        left = self._only(((apart / margin > moved) | overflows) & (apart >= least))
        return left._replace(has_met_overflow=self.has_met_overflow or bool(overflows.any()))


class Gap:
    """How a run differs from the expected one. It keeps what it needs, so that run's copies can be reused."""

    def __init__(self, chunks: Iterable[Chunk], expected: Copies, found: Copies) -> None:
        self._expected = expected
        self._suspects: list[_Suspects] = []
        self.largest: Error | None = None
        """None if no bit differs."""
        for chunk in chunks:
            raw = chunk.raw(found)
            (indices,) = library_of(raw).where(raw != chunk.raw(expected))
            if len(indices):
                differing = _Suspects(chunk, converted(indices, "int32"), raw[indices])
                self.largest = max(filter(None, (self.largest, differing.worst(expected))))
                self._suspects += _nonempty([differing.unequal(expected)])
        # Among more elements, one is likelier to get only small noise. This keeps that chance the same.
        self._margin = _MARGIN * self.counts().total() ** (1 / NOISE_SAMPLES)

    def excuse(self, noisy: Copies) -> None:
        self._suspects = _nonempty(
            each.unexplained(self._expected, noisy, self._margin) for each in self._suspects
        )

    def has_met_overflow(self) -> bool:
        return any(each.has_met_overflow for each in self._suspects)

    def counts(self) -> Counter[str]:
        """Return how many elements of each argument are still unexplained."""
        counts: Counter[str] = Counter()
        for each in self._suspects:
            counts[each.chunk.argument] += len(each.indices)
        return counts

    def worst(self, arguments: Iterable[str]) -> Error:
        """Return the largest of those errors in these arguments."""
        names = set(arguments)
        return max(each.worst(self._expected) for each in self._suspects if each.chunk.argument in names)


def _nonempty(suspects: Iterable[_Suspects]) -> list[_Suspects]:
    return [each for each in suspects if len(each.indices)]
