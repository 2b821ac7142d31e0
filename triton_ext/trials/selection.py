"""Picks the launches of one compiled kernel that are worth comparing.

Those are the first few, the first of each shape, and those whose data is more telling than any so far. Each
array is judged by itself, so real weights do not hide zero inputs, and neither does an uninitialised output.
"""

import contextlib
import enum
import numbers
import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..launches.copies import flattened, is_descriptor, span_of, tensor_of
from ..launches.memory import CannotCopyError
from .sampling import Content, Grade, content_of
from .sides import Grid

_ALL_SAMPLED = 1024
"""Sampling waits for the device, so after this many launches only some are sampled."""
_LATER_SAMPLED = 61
"""One in this many, which is a prime so that it does not keep to one layer of a model."""
_MOST_GRADES = 8
"""Bounds how often better data has one shape compared again."""

Shape = tuple[int, ...]


class Choice(enum.Enum):
    COMPARE = enum.auto()
    NOTHING_NEW = enum.auto()
    PAST_BOUND = enum.auto()


def _shape_and_tensors(grid: Grid, values: Sequence[Any]) -> tuple[Shape, list[Any]]:
    shape, tensors = list(grid), []
    for value in flattened(values):
        if isinstance(value, numbers.Real):
            # A factor of zero, such as a learning rate that warms up, hides as much as an array of zeros.
            shape.append(int(value) if isinstance(value, numbers.Integral) else bool(value))
            continue
        # The comparison will say why such an argument cannot be copied.
        with contextlib.suppress(CannotCopyError):
            if (tensor := tensor_of(value)) is not None:
                tensors.append(tensor)
                shape += getattr(tensor, "shape", None) or [span_of(tensor)[1]]
                shape += [*value.shape, *value.strides] if is_descriptor(value) else []
    return tuple(map(int, shape)), tensors


def _scale_of(shape: Shape) -> Shape:
    """Shapes are of one scale if their numbers lie between the same powers of two."""
    return tuple(number.bit_length() for number in shape)


class Selection:
    def __init__(self, launches: int, shapes: int) -> None:
        self._quota, self._bound = launches, shapes
        self._launches = 0
        self._grades: dict[Shape, set[tuple[Grade, ...]]] = {}
        """For each shape, the arrays' grades in the launches that were compared."""
        self._scales: set[Shape] = set()
        self._digests: defaultdict[int, set[int]] = defaultdict(set)
        """For each array, the real data that was compared."""

    def _has_room_for(self, shape: Shape) -> bool:
        """A counter or a seed soon fills the bound, so a shape of a new scale has as much room again."""
        return len(self._grades) < self._bound * (1 if _scale_of(shape) in self._scales else 2)

    def _is_better(self, shape: Shape, contents: list[Content]) -> bool:
        if not 0 < len(compared := self._grades.get(shape, ())) < _MOST_GRADES:
            return False
        grades = [content.grade for content in contents]
        return not any(all(map(operator.ge, earlier, grades)) for earlier in compared)

    def _is_fresh(self, contents: list[Content]) -> bool:
        return any(
            grade is Grade.REAL and digest not in self._digests[at] and len(self._digests[at]) < self._quota
            for at, (grade, digest) in enumerate(contents)
        )

    def choose(self, grid: Grid, values: Sequence[Any], is_trial: bool) -> Choice:
        """An autotuner repeats its trials to time them, so they count only as a new shape."""
        shape, tensors = _shape_and_tensors(grid, values)
        self._launches += not is_trial
        is_new = shape not in self._grades
        is_due = (is_new and self._has_room_for(shape)) or (not is_trial and self._launches <= self._quota)
        is_sampled = self._launches <= _ALL_SAMPLED or not self._launches % _LATER_SAMPLED
        if is_due or (is_sampled and not is_trial):
            contents = list(map(content_of, tensors))
            if is_due or self._is_better(shape, contents) or self._is_fresh(contents):
                self._note(shape, contents)
                return Choice.COMPARE
        return Choice.PAST_BOUND if is_new else Choice.NOTHING_NEW

    def _note(self, shape: Shape, contents: list[Content]) -> None:
        self._grades.setdefault(shape, set()).add(tuple(content.grade for content in contents))
        self._scales.add(_scale_of(shape))
        for at, (grade, digest) in enumerate(contents):
            if grade is Grade.REAL:
                self._digests[at].add(digest)
