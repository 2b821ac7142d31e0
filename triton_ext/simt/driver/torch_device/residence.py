"""Follows which tensors stand for the GPU's and which for the host's, since a move between the two copies.

A tensor is the GPU's if it was made or sent there, was computed from one that is, or was given to a kernel.
"""

from typing import Any

import torch
import torch.utils._device as _device_mode

from ....core.patching import Wrapper
from ..allocations import is_on_gpu, put_on_gpu
from ..triton_driver import torch_device
from .stand_ins import asker, picks_a_path, program_asks

_GPU = torch_device()
_PINNED = "_is_pinned_for_virtual_gpu"


def is_gpu(device: object) -> bool:
    if isinstance(device, torch.device):
        return device is _GPU or device.type == "cuda"
    return device.startswith("cuda") if isinstance(device, str) else type(device) is int


def _has_memory(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(value)


def _is_there(value: Any) -> bool:
    if type(value) in (list, tuple):
        return bool(value) and _is_there(value[0])
    return _has_memory(value) and is_on_gpu(value.untyped_storage())


def _marked(result: Any) -> Any:
    for value in result if isinstance(result, list | tuple) else (result,):
        if _has_memory(value):
            put_on_gpu(value.untyped_storage())
    return result


def _to(stock: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    place = args[0] if args else kwargs.get("device")
    if is_gpu(place):
        args, kwargs = ((_GPU, *args[1:]), kwargs) if args else (args, {**kwargs, "device": _GPU})
    was_there = ends_there = _is_there(tensor)
    if is_gpu(place) or _is_there(place):
        ends_there = True
    elif isinstance(place, str | torch.device) and program_asks():
        ends_there = False
    moved = stock(tensor, *args, **kwargs)
    if moved is tensor and was_there != ends_there and _has_memory(tensor):
        moved = tensor.clone()
    return _marked(moved) if ends_there else moved


def _cuda(_: Any, tensor: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    return _to(torch.Tensor.to, tensor, "cuda", **kwargs)


def _cpu(stock: Any, tensor: Any, **kwargs: Any) -> Any:
    moved = stock(tensor, **kwargs)
    return tensor.clone() if _has_memory(tensor) and moved is tensor and program_asks() else moved


def _parse_move(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """`Module.to` would otherwise lose the object that stands for the GPU."""
    device, *rest = stock(*args, **kwargs)
    place = args[0] if args else kwargs.get("device")
    return _GPU if is_gpu(place) or _is_there(place) else device, *rest


def _type(stock: Any, tensor: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    """The old types of tensor, such as `torch.cuda.FloatTensor`, name a device too."""
    name = f"{dtype.__module__}.{dtype.__name__}" if isinstance(dtype, type) else dtype
    if isinstance(name, str) and name.startswith("torch.cuda."):
        return _cuda(None, stock(tensor, name.replace(".cuda", "")))
    result = stock(tensor, dtype, *args, **kwargs) if dtype else stock(tensor)
    return _marked(result) if _is_there(tensor) else result


def _device(stock: Any, tensor: Any) -> Any:
    if picks_a_path(asker().f_code):
        return torch.device("cuda")
    return _GPU if _is_there(tensor) else stock(tensor)


def _pinned(tensor: Any) -> Any:
    if _has_memory(tensor):
        setattr(tensor.untyped_storage(), _PINNED, True)
    return tensor


_MOVES: dict[Any, Wrapper] = {
    torch.Tensor.to: _to,
    torch.Tensor.cuda: _cuda,
    torch.Tensor.cpu: _cpu,
    torch._C._nn._parse_to: _parse_move,
    torch.Tensor.type: _type,
    torch.Tensor.device.__get__: _device,
    torch.Tensor.pin_memory: lambda _, tensor, device=None: _pinned(tensor.clone()),
    torch.Tensor.is_pinned: lambda _, tensor, device=None: (
        _has_memory(tensor) and hasattr(tensor.untyped_storage(), _PINNED)
    ),
    torch.Tensor.record_stream: lambda *_: None,
}


def redirected(function: Any, args: Any, kwargs: Any) -> Any:
    """Make one call of torch."""
    if function in _MOVES:
        return _MOVES[function](function, *args, **kwargs)
    if kwargs.get("pin_memory"):
        return _pinned(redirected(function, args, {**kwargs, "pin_memory": False}))
    device = kwargs.get("device")
    # The mode that supplies the default device lies below ours.
    if (
        device is None
        and _device_mode.CURRENT_DEVICE is _GPU
        and function in _device_mode._device_constructors()
    ):
        device = _GPU
    if is_gpu(device):
        result = function(*args, **{**kwargs, "device": _GPU})
        # These may share the memory that they are given.
        return _cuda(None, result) if function in (torch.as_tensor, torch.asarray) else _marked(result)
    result = function(*args, **kwargs)
    # What is changed in place stays where it is.
    if device is None and any(map(_is_there, args)) and result is not args[0]:
        _marked(result)
    return result
