"""Turns a launch's arguments into numbers, and the storage of its tensors into regions of memory."""

import gc
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...launches.copies import Span, overlapping, span_of
from ...launches.memory import Memory, bytes_at
from ..arrays import Array
from ..errors import BadAccess
from ..nvidia import tensor_maps
from ..regions import Region
from .allocations import put_on_gpu


def _live_spans() -> list[Span]:
    torch = sys.modules.get("torch")
    # Subclasses that only stand for a tensor, as dynamo's do, have no memory.
    kinds = (torch.Tensor, torch.nn.Parameter) if torch else ()
    tensors = (found for found in gc.get_objects() if type(found) in kinds)
    return sorted({span_of(t) for t in tensors if t.device.type == "cpu" and torch._C._has_storage(t)})  # type: ignore[union-attr]


def _words_at(address: int, size: int) -> Array:
    return np.frombuffer(bytes_at(address, size - size % 8), np.uint64)


class Arguments:
    def __init__(self, descriptor_facts: Sequence[Any] | None) -> None:
        self.numbers: list[float] = []
        self._spans: dict[Span, str] = {}
        self._descriptor_facts = iter(descriptor_facts or ())
        self._kept: list[Memory] = []
        self.has_bare_addresses = False

    def add(self, name: str, kind: str, value: Any) -> None:
        """`kind` is the argument's entry in Triton's signature."""
        if kind.startswith("tensordesc"):
            self._add_descriptor(name, value)
        elif kind.startswith("*"):
            self.numbers.append(self._map(name, value))
        else:
            self.numbers.append(value)

    def _map(self, name: str, pointer: Any) -> int:
        if pointer is None:
            return 0
        # `triton.reinterpret` wraps a tensor.
        tensor = pointer if hasattr(pointer, "untyped_storage") else getattr(pointer, "base", None)
        if tensor is None:
            self.has_bare_addresses = True
        elif tensor.device.type != "cpu":
            raise BadAccess(f"`{name}` is on {tensor.device}, and a virtual GPU's memory is the CPU's")
        else:
            self._spans.setdefault(span_of(tensor), name)
            put_on_gpu(tensor.untyped_storage())
        return pointer if isinstance(pointer, int) else int(pointer.data_ptr())

    def _add_descriptor(self, name: str, descriptor: Any) -> None:
        base, extents = self._map(name, descriptor.base), [*descriptor.shape, *descriptor.strides]
        if facts := next(self._descriptor_facts, None):
            self._kept.append(memory := Memory.allocate(tensor_maps.BYTES))
            memory.write(tensor_maps.encode(base, descriptor, facts))
            self._spans[memory.address, memory.size] = f"the descriptor {name}"
            self.numbers += [memory.address, *extents]
        else:
            rounding = [descriptor.round_f32_to_tf32] if hasattr(descriptor, "round_f32_to_tf32") else []
            self.numbers += [base, *extents, descriptor.padding == "nan", *rounding, *extents]

    def follow_addresses(self) -> None:
        """Also map each live tensor whose address is among the numbers, or in an array that is mapped."""
        if not (live := _live_spans()):
            return
        starts, sizes = np.array(live, np.uint64).T
        pending = [np.array([n % 2**64 for n in self.numbers if isinstance(n, int)], np.uint64)]
        pending += [_words_at(*span) for span in self._spans]
        while pending:
            words = pending.pop()
            slots = np.searchsorted(starts, words, side="right") - 1
            for slot in np.unique(slots[words - starts[slots] < sizes[slots]]):
                if (span := live[slot]) not in self._spans:
                    self._spans[span] = f"the tensor at {span[0]:#x}"
                    pending.append(_words_at(*span))

    def regions(self) -> Iterator[Region]:
        """Storages may overlap, as two made from one NumPy array do. Those make one region."""
        for group, end in overlapping([span for span in self._spans if span[1]]):
            start = group[0][0]
            yield Region(self._spans[group[0]], start, np.frombuffer(bytes_at(start, end - start), np.uint8))
