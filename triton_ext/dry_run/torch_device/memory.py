"""Tensors of the GPU, which have an address and no memory, and their shadows on the host."""

import itertools
import mmap
from collections.abc import Sequence
from typing import Any

import torch

from ..values import PLACEHOLDER, shadow_of

GPU = torch.device("cuda", 0)
_ALIGNMENT = 512
_MOST_INTEGERS, _MOST_FLOATS = 1 << 20, 1 << 8
"""A shadow is kept for a batch of tokens, but of floats only for such as a loss or a scale."""
_MOST_TRUTHS = 1 << 26
"""An attention mask of real values tells flex attention how many blocks to visit."""
# No pointer of the host is this high, so native code that follows one faults and harms nothing.
_next_address = 1 << 56


def _storage(size: int) -> Any:
    global _next_address
    address = _next_address if size else 0
    _next_address += size - size % _ALIGNMENT + _ALIGNMENT
    return torch._C._construct_storage_from_data_pointer(address, GPU, size)


def _bytes_spanned(shape: Sequence[int], strides: Sequence[int], dtype: Any) -> int:
    last = sum(itertools.starmap(lambda size, stride: (size - 1) * stride, zip(shape, strides, strict=True)))
    return int((last + 1) * dtype.itemsize) if all(shape) else 0


def _view(storage: Any, shape: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
    layout = {"size": tuple(shape), "stride": tuple(strides), "dtype": dtype, "storage_offset": 0}
    return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(layout | {"device": GPU}, storage)


def allocate(shape: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
    return _view(_storage(_bytes_spanned(shape, strides, dtype)), shape, strides, dtype)


def allocate_on_host(shape: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
    """Return zeros, whose pages take no memory until they are written."""
    pages = mmap.mmap(-1, max(_bytes_spanned(shape, strides, dtype), 16), mmap.MAP_PRIVATE)
    storage = torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()
    return torch.empty(0, dtype=dtype, device="cpu").set_(storage, 0, shape, strides)


def is_known(tensor: Any) -> bool:
    return not tensor.is_cuda or shadow_of(tensor).is_known


def is_short(tensor: Any) -> bool:
    """Whether its values are kept. On the GPU that goes by all of its storage."""
    most = _MOST_FLOATS if tensor.is_floating_point() or tensor.is_complex() else _MOST_INTEGERS
    if tensor.dtype == torch.bool and is_known(tensor):
        most = _MOST_TRUTHS
    count = tensor.untyped_storage().nbytes() // tensor.element_size() if tensor.is_cuda else 0
    return bool(max(count, tensor.numel()) <= most)


def has_values(tensor: Any) -> bool:
    return is_short(tensor) and is_known(tensor)


def on_host(tensor: Any) -> Any:
    """Return the same view of a short tensor's shadow."""
    if not tensor.is_cuda:
        return tensor
    if (shadow := shadow_of(tensor)).host is None:
        count = -(-tensor.untyped_storage().nbytes() // tensor.element_size())
        value = 0 if shadow.is_known or tensor.dtype == torch.bool else PLACEHOLDER
        shadow.host = torch.full((count,), value, dtype=tensor.dtype, device="cpu").untyped_storage()
    view = torch.empty(0, dtype=tensor.dtype, device="cpu")
    return view.set_(shadow.host, tensor.storage_offset(), tensor.shape, tensor.stride())


def _bytes_of(storage: Any) -> Any:
    return _view(storage, [storage.nbytes()], [1], torch.uint8)


def upload(storage: Any) -> Any:
    """Return a storage of the GPU for one of the host."""
    shadow = shadow_of(_bytes_of(result := _storage(storage.nbytes())))
    shadow.is_known = storage.nbytes() <= _MOST_INTEGERS
    shadow.host = storage if shadow.is_known else None
    return result


def clone(storage: Any) -> Any:
    result = _storage(storage.nbytes())
    old, new = (shadow_of(_bytes_of(each)) for each in (storage, result))
    new.is_known, new.host = old.is_known, old.host and old.host.clone()
    return result
