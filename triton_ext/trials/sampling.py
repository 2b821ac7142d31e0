"""Tells real data from a warm-up's, by a few thousand elements of each array that the device picks out."""

import enum
import sys
from typing import Any, NamedTuple

import numpy as np

from ..core import interruptions
from ..launches.copies import span_of
from ..launches.memory import Memory, bytes_at

_SAMPLED = 4096


class Grade(enum.IntEnum):
    ZERO = 0
    PLAIN = 1
    """Constant along some axis, as whatever a model computes from constants is."""
    REAL = 2


class Content(NamedTuple):
    grade: Grade
    digest: int


def _lattice(axes: list[tuple[int, int]]) -> tuple[list[int], list[int]]:
    """Take each axis's length and stride. Return the same for a sample that spans them all."""
    lengths, strides, room = [], [], _SAMPLED
    for done, (length, stride) in enumerate(sorted(axes)):
        share = max(2, int(room ** (1 / (len(axes) - done))))
        # An odd step does not keep to one column of rows whose length is a power of two.
        step = -(-length // share) | 1
        lengths.append(-(-length // step))
        strides.append(stride * step)
        room //= lengths[-1]
    return lengths, strides


def _sample(tensor: Any) -> np.ndarray[Any, Any]:
    """Return the elements' bytes, along one more axis."""
    start, size = span_of(tensor)
    offset, width = tensor.data_ptr() - start, getattr(getattr(tensor, "dtype", None), "itemsize", 1) or 1
    torch = sys.modules.get("torch")
    if torch and isinstance(tensor, torch.Tensor):
        axes = zip(tensor.shape, tensor.stride(), strict=True)
        lengths, strides = _lattice([(length, step * width) for length, step in axes if length > 1 and step])
        picked = Memory.behind(tensor).data.as_strided((*lengths, width), (*strides, 1), offset)
        return np.array(picked.cpu().numpy())
    (length,), (stride,) = _lattice([((size - offset) // width, width)])
    return np.ndarray((length, width), np.uint8, bytes_at(start, size), offset, (stride, 1)).copy()


def _is_readable(tensor: Any) -> bool:
    if hasattr(tensor, "numel"):
        return bool(tensor.numel() and span_of(tensor)[1] and hasattr(tensor, "as_strided"))
    return bool(tensor.device.type == "cpu" and tensor.data_ptr() < sum(span_of(tensor)))


def content_of(tensor: Any) -> Content:
    try:
        sample = _sample(tensor) if _is_readable(tensor) else np.zeros(1, np.uint8)
    except RuntimeError:
        # That is no reason to stop the program, and a comparison that meets the same error will report it.
        interruptions.reraise()
        return Content(Grade.ZERO, 0)
    # The sign is left out, since a product of zeros and weights has both.
    sample[..., -1] &= 0x7F
    axes = (axis for axis, length in enumerate(sample.shape[:-1]) if length > 1)
    is_plain = any((sample == sample.take([0], axis)).all() for axis in axes)
    grade = Grade.ZERO if not sample.any() else Grade.PLAIN if is_plain else Grade.REAL
    return Content(grade, hash(sample.tobytes()))
