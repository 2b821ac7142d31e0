"""Sends to the CPU whatever a program sends to `cuda`: tensors, generators and autocasting."""

import functools
import inspect
import threading
from typing import Any

import torch
import torch.utils._device

from ..triton_driver import Driver
from .patches import Patches, Wrapper, program_asks

_CPU = torch.device("cpu")
_MARK = "_on_virtual_gpu"
"""On a storage that the program put on the GPU, so that a second move there makes no copy."""


def _is_gpu(device: object) -> bool:
    if isinstance(device, torch.device):
        device = device.type
    return device.startswith("cuda") if isinstance(device, str) else type(device) is int


def on_cpu(device: Any) -> Any:
    return "cpu" if _is_gpu(device) else device


def _has_memory(value: Any) -> bool:
    if torch.compiler.is_dynamo_compiling():
        return False
    return type(value) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(value)


def _marked(value: Any) -> Any:
    if _has_memory(value):
        setattr(value.untyped_storage(), _MARK, True)
    return value


def _to(stock: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """A move between host and GPU copies, so that a kernel that works in place spares the original."""
    device = args[0] if args else kwargs.get("device")
    arrives = _is_gpu(device)
    if arrives:
        args, kwargs = ((_CPU, *args[1:]), kwargs) if args else (args, {**kwargs, "device": _CPU})
    moved = stock(tensor, *args, **kwargs)
    if _has_memory(tensor) and moved is tensor:
        was_there = hasattr(tensor.untyped_storage(), _MARK)
        # `tensor.device` and Triton's device are the CPU too, so only its bare name means the host.
        leaves = isinstance(device, str) and device == "cpu" and program_asks()
        if (arrives and not was_there) or (leaves and was_there):
            moved = tensor.clone()
    return _marked(moved) if arrives else moved


def _cuda(_: Any, tensor: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    return _to(torch.Tensor.to, tensor, "cuda", **kwargs)


def _cpu(stock: Any, tensor: Any, **kwargs: Any) -> Any:
    moved = stock(tensor, **kwargs)
    return tensor.clone() if _has_memory(tensor) and moved is tensor and program_asks() else moved


_MOVES: dict[Any, Wrapper] = {
    torch.Tensor.to: _to,
    torch.Tensor.cuda: _cuda,
    torch.Tensor.cpu: _cpu,
    torch.Tensor.pin_memory: lambda _, tensor, device=None: tensor.clone(),
    torch.Tensor.record_stream: lambda *_: None,
}


class Redirect(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Every call of torch passes through here, so it does little. Beside other modes, dynamo traces it."""

    is_on = True

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _MOVES and self.is_on:
            return _MOVES[function](function, *args, **(kwargs or {}))
        if not kwargs:
            return function(*args)
        if "pin_memory" in kwargs and self.is_on:
            kwargs = {**kwargs, "pin_memory": False}
        if "device" in kwargs and self.is_on and _is_gpu(kwargs["device"]):
            return _marked(function(*args, **{**kwargs, "device": _CPU}))
        return function(*args, **kwargs)

    def remove(self) -> None:
        """Modes that the program has left on may be above this one. Other threads keep it, turned off."""
        self.is_on = False
        modes = [torch._C._pop_torch_function_stack() for _ in range(torch._C._len_torch_function_stack())]
        for mode in reversed(modes):
            if mode is not self:
                torch._C._push_on_torch_function_stack(mode)

    def call(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        with self:
            return function(*args, **kwargs)


def _redirecting(parameter: str, stock: Any, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(stock).bind(*args, **kwargs)
    call.apply_defaults()
    call.arguments[parameter] = on_cpu(call.arguments[parameter])
    return stock(*call.args, **call.kwargs)


def _autocast(
    stock: Any, context: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any
) -> Any:
    if _is_gpu(device_type):
        dtype = dtype or torch.get_autocast_dtype("cuda")
    return stock(context, on_cpu(device_type), dtype, *args, **kwargs)


def _mirror_autocast(stock: Any, context: Any, *args: Any) -> Any:
    """Programs ask whether `cuda` is autocasting, and to which type."""
    result = stock(context, *args)
    is_on = torch.is_autocast_enabled("cpu")
    torch.set_autocast_enabled("cuda", is_on)
    torch.set_autocast_dtype("cuda", torch.get_autocast_dtype("cpu") if is_on else torch.float16)
    return result


def _generator_class(patches: Patches) -> type:
    """Torch's own is built in, and cannot be changed."""

    class Kind(type(torch._C.Generator)):  # type: ignore[misc]
        def __call__(cls, device: Any = "cpu") -> Any:
            return torch._C.Generator(on_cpu(device) if patches.is_open else device)

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, torch._C.Generator)

    return Kind("Generator", (torch._C.Generator,), {"__module__": "torch"})


_WRAPPERS = (
    (torch.autocast, "__init__", _autocast),
    (torch.autocast, "__enter__", _mirror_autocast),
    (torch.autocast, "__exit__", _mirror_autocast),
    (torch.amp, "custom_fwd", functools.partial(_redirecting, "device_type")),
    (torch.amp, "custom_bwd", functools.partial(_redirecting, "device_type")),
    (torch.amp.GradScaler, "__init__", functools.partial(_redirecting, "device")),
    (torch.utils._device.DeviceContext, "__init__", functools.partial(_redirecting, "device")),
    (torch, "load", functools.partial(_redirecting, "map_location")),
)


def install(patches: Patches, _: Driver) -> None:
    for owner, name, wrapper in _WRAPPERS:
        patches.wrap(owner, name, wrapper)
    patches.set(torch, "Generator", _generator_class(patches))
    patches.set(torch.Tensor, "is_cuda", property(lambda tensor: program_asks() and tensor.is_cpu))

    mode = Redirect().__enter__()
    patches.callback(mode.remove)
    # A mode is off within the calls that it handles, `backward` among them, and in other threads.
    patches.wrap(torch.autograd, "_engine_run_backward", mode.call)

    def start(stock: Any, thread: Any) -> None:
        thread.run = functools.partial(mode.call, thread.run)
        stock(thread)

    patches.wrap(threading.Thread, "start", start)
