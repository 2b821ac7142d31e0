"""Describes a launch on tensors that have no memory, as `trials.recorded` does a real one."""

from collections.abc import Hashable, Sequence
from typing import Any

from ..launches.copies import is_descriptor, span_of, tensor_of
from ..trials import contents, recorded, saved
from ..trials.numbers import element_of
from ..trials.sides import Grid
from .kernels import Kernel
from .values import known_values

_FLOATS = [0.25, 2.0]
"""For a replay. Logarithms, roots and quotients of these stay finite."""


def tensors_in(kernel: Kernel, values: Sequence[Any]) -> list[Any]:
    """Return the tensor of each pointer or descriptor, or None for a null pointer."""
    return [
        tensor_of(value) for _, kind, value in kernel.leaves(values) if kind.startswith(("*", "tensordesc"))
    ]


def key_of(kernel: Kernel, grid: Grid, values: Sequence[Any]) -> Hashable:
    """Launches with one key take the same time. A seed or a learning rate is no part of it."""
    leaves = [value for _, _, value in kernel.leaves(values)]
    # TTIR has several arguments for a descriptor, so the positions are not those of the leaves.
    positions = range(len(leaves)) if any(map(is_descriptor, leaves)) else kernel.facts.steering_arguments
    numbers = [leaves[position] for position in positions if isinstance(leaves[position], int)]
    tensors = [tensor for tensor in tensors_in(kernel, values) if tensor is not None]
    storages = [span_of(tensor) for tensor in tensors]
    return grid, *numbers, *map(_own_bytes, tensors), *map(storages.index, storages)


def _own_bytes(tensor: Any) -> int:
    """A broadcast repeats its elements, and a view has only some of its storage's."""
    count = tensor.element_size()
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        count *= size if stride else min(size, 1)
    return int(count)


def _array(tensor: Any, kind: str) -> dict[str, Any]:
    """Integers that were never computed get no range here: `estimation` finds one that the kernel takes."""
    dtype = contents.DTYPES.get(element_of(kind), "uint8")
    array = {"dtype": dtype, "size": span_of(tensor)[1] // contents.element_bytes(dtype)}
    if "float" in dtype:
        return array | {"range": _FLOATS}
    if (known := known_values(tensor, dtype)) is None or not known.size:
        return array
    if known.size <= contents.KEPT_WHOLE:
        return array | {"values": known.tolist()}
    return array | {"range": [int(known.min()), int(known.max())]}


def describe(kernel: Kernel, grid: Grid, values: Sequence[Any]) -> dict[str, Any]:
    """Return the TTIR, the record, and the bytes of each array that the arguments' views reach."""
    leaves = kernel.leaves(values)
    arrays: dict[int, dict[str, Any]] = {}
    views: dict[int, dict[Any, int]] = {}
    for _, kind, value in leaves:
        if (tensor := tensor_of(value)) is not None and tensor.data_ptr():
            start = span_of(tensor)[0]
            arrays[start] = arrays.get(start) or _array(tensor, kind)
            views.setdefault(start, {})[tensor.data_ptr(), tensor.shape] = _own_bytes(tensor)
    record: recorded.Record = kernel.entries | {
        "grid": grid,
        "arrays": list(arrays.values()),
        "arguments": [saved.describe(value, list(arrays)) for _, _, value in leaves],
        "signature": [[name, kind] for name, kind, _ in leaves],
    }
    return {
        "ttir": kernel.ttir,
        "record": record,
        "view_bytes": [sum(each.values()) for each in views.values()],
    }
