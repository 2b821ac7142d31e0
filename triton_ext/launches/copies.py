"""Copies of a launch's arrays. Arguments that overlap in the program overlap alike in the copies."""

import copy
import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from .memory import ALIGNMENT, CannotCopyError, Memory, Pointer

Span = tuple[int, int]
"""A storage's address and size."""
_LEAST_GUARD, _MOST_GUARD = 4 << 10, 1 << 20
_GUARD_BYTES = range(0x31, 0x3F)
"""As floats they are small, so a sum changes them. Each block has another, so a copy changes them too."""


def is_capturing() -> bool:
    """Whether launches go into a CUDA graph, where nothing may wait for them."""
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def synchronize() -> None:
    import triton

    triton.runtime.driver.active.get_device_interface().synchronize()


def is_descriptor(value: Any) -> bool:
    return hasattr(value, "block_shape") and hasattr(value, "base")


def tensor_of(value: Any) -> Any:
    """Return the tensor behind a descriptor or behind `triton.reinterpret`, or None if there is no array."""
    if hasattr(value, "untyped_storage"):
        return value
    if is_descriptor(value) or hasattr(value, "data_ptr") or hasattr(value, "tma_desc_cpu_ptr"):
        if (tensor := tensor_of(getattr(value, "base", None))) is None:
            raise CannotCopyError(f"an argument is a {type(value).__name__}, whose memory has no known size")
        return tensor
    return None


def span_of(tensor: Any) -> Span:
    storage = tensor.untyped_storage()
    return storage.data_ptr(), storage.nbytes()


def flattened(values: Sequence[Any]) -> Iterator[Any]:
    for value in values:
        yield from flattened(value) if isinstance(value, tuple) else (value,)


def _tensors(values: Sequence[Any]) -> Iterator[Any]:
    return (tensor for tensor in map(tensor_of, flattened(values)) if tensor is not None)


def overlapping(spans: list[Span]) -> Iterator[tuple[list[Span], int]]:
    """Yield each group, and where it ends. Two storages may share memory, as two made by DLPack do."""
    group: list[Span] = []
    end = 0
    for start, size in sorted(spans):
        if group and start >= end:
            yield group, end
            group = []
        group.append((start, size))
        end = max(end, start + size)
    if group:
        yield group, end


class Copies:
    def __init__(self, values: Sequence[Any], limit: int | None = None) -> None:
        """Copy the arrays among `values`, if they take at most `limit` bytes."""
        if is_capturing():
            raise CannotCopyError("it is being captured into a CUDA graph")
        tensors = {span: tensor for tensor in _tensors(values) if (span := span_of(tensor))[1]}
        groups = list(overlapping(list(tensors)))
        if limit is not None and (size := sum(end - group[0][0] for group, end in groups)) > limit:
            raise CannotCopyError(
                f"a copy of its arrays takes {size / 2**20:,.1f} MiB, and {limit / 2**20:,.1f} are allowed"
            )
        self.originals = {span: Memory.behind(tensor) for span, tensor in tensors.items()}
        self.copies: dict[Span, Memory] = {}
        self.blocks: dict[int, Memory] = {}
        """The allocations behind the copies, by the original's address. Copies that overlap share one."""
        self.guarded: dict[int, Memory] = {}
        """The same with guard bytes on both sides, which take a launch's stray stores."""
        self._guards: list[tuple[Memory, int]] = []
        for (group, end), byte in zip(groups, itertools.cycle(_GUARD_BYTES)):
            first, size = group[0][0], end - group[0][0]
            guard = min(max(size // 8 // ALIGNMENT * ALIGNMENT, _LEAST_GUARD), _MOST_GUARD)
            whole = self.guarded[first] = self.originals[group[0]].allocate_alike(size + 2 * guard)
            block = self.blocks[first] = whole.part(guard, size)
            self._guards += [(whole.part(start, guard), byte) for start in (0, guard + size)]
            self.copies |= {(start, size): block.part(start - first, size) for start, size in group}
        synchronize()
        self.reset()
        self.values = tuple(map(self._redirected, values))
        """The same arguments, in the copies."""

    def _redirected(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._redirected, value))
        if (tensor := tensor_of(value)) is None or (span := span_of(tensor)) not in self.copies:
            return value
        if is_descriptor(value):
            descriptor = copy.copy(value)
            descriptor.base = self._redirected(value.base)
            return descriptor
        # Torch gives an empty view the address 0.
        return (
            Pointer(self.copies[span], value.data_ptr() - span[0], value.dtype) if value.data_ptr() else value
        )

    def changed(self) -> list[Span]:
        """Return where the copies and the originals have come to differ."""
        synchronize()
        return [span for span, copied in self.copies.items() if not copied.equals(self.originals[span])]

    def is_overrun(self) -> bool:
        """Whether a launch has stored to any of the guard bytes."""
        return any((guard.array != byte).any() for guard, byte in self._guards)

    def reset(self, spans: Sequence[Span] | None = None) -> None:
        """Overwrite the copies with the originals. Without `spans`, also restore the guard bytes."""
        for guard, byte in self._guards if spans is None else ():
            guard.data.fill_(byte)
        for span in self.copies if spans is None else spans:
            self.copies[span].fill_from(self.originals[span])
