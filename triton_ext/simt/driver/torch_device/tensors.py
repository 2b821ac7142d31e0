"""Sends to the CPU whatever a program sends to `cuda`: tensors, generators and autocasting."""

import functools
import inspect
import sys
import threading
from typing import Any

import torch
import torch.utils._device

from ....core.patching import Patcher
from ..allocations import put_on_gpu
from ..triton_driver import Driver, returning, torch_device
from .residence import is_gpu, redirected
from .stand_ins import program_asks

_CAPTURABLE = "_get_capturable_supported_devices"


def on_cpu(device: Any) -> Any:
    return "cpu" if is_gpu(device) else device


class Redirect(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Every call of torch passes through here, so it does little."""

    gpus = 0
    """How many are on. A thread keeps the mode of the GPU under which it started."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return redirected(function, args, kwargs or {}) if self.gpus else function(*args, **kwargs or {})

    def add(self) -> None:
        Redirect.gpus += 1
        self.__enter__()

    def remove(self) -> None:
        """Modes that the program has left on may be above this one."""
        Redirect.gpus -= 1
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
    # None stands for the current accelerator.
    call.arguments[parameter] = on_cpu(call.arguments[parameter] or "cuda")
    return stock(*call.args, **call.kwargs)


def _autocast(
    stock: Any, context: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any
) -> Any:
    if is_gpu(device_type):
        dtype = dtype or torch.get_autocast_dtype("cuda")
    return stock(context, on_cpu(device_type), dtype, *args, **kwargs)


def _mirror_autocast(stock: Any, context: Any, *args: Any) -> Any:
    """Programs ask whether `cuda` is autocasting, and to which type."""
    result = stock(context, *args)
    is_on = torch.is_autocast_enabled("cpu")
    torch.set_autocast_enabled("cuda", is_on)
    torch.set_autocast_dtype("cuda", torch.get_autocast_dtype("cpu") if is_on else torch.float16)
    return result


def _set_default_device(stock: Any, context: Any, device: Any) -> None:
    stock(context, device)
    if is_gpu(device):
        context.device = torch_device()


def _restore(storage: Any, location: str) -> Any:
    """Load what a GPU saved, or what `map_location` sends there."""
    if not is_gpu(location):
        return None
    put_on_gpu(storage)
    return storage


def load_with(patches: Patcher, restore: Any) -> None:
    """Have `torch.load` offer each storage and its location to `restore` first."""
    loaders = torch.serialization._package_registry
    patches.set(torch.serialization, "_package_registry", [(0, returning(None), restore), *loaders])


def _register_kernel(mode: Redirect, stock: Any, op: Any, device_types: Any, fn: Any = None) -> Any:
    """A custom op's kernel for `cuda` takes the place of that for the CPU."""
    if fn is None:
        return functools.partial(_register_kernel, mode, stock, op, device_types)
    for kind in [device_types] if isinstance(device_types, str | None) else device_types:
        if kind == "cuda" or (kind == "cpu" and "cuda" not in op._backend_fns) or kind is None:
            stock(op, on_cpu(kind), functools.wraps(fn)(functools.partial(mode.call, fn)))
        if kind not in ("cpu", None):
            stock(op, kind, fn)
    return fn


def generator_class(patches: Patcher) -> type:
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
    (torch.utils._device.DeviceContext, "__init__", _set_default_device),
    (torch.UntypedStorage, "cuda", lambda _, storage, *__, **___: _restore(storage.clone(), "cuda")),
    # The CPU has few of the GPU's attention kernels, so the plain formula stays on in their place.
    (torch._C, "_set_sdp_use_math", lambda stock, _: stock(True)),
)


def install(patches: Patcher, _: Driver) -> None:
    for owner, name, wrapper in _WRAPPERS:
        patches.wrap(owner, name, wrapper)
    load_with(patches, _restore)
    # Each optimizer has its own name for this list.
    for name, module in list(sys.modules.items()):
        if name.startswith("torch.optim.") and hasattr(module, _CAPTURABLE):
            patches.wrap(module, _CAPTURABLE, lambda stock, *args, **kwargs: [*stock(*args, **kwargs), "cpu"])
    patches.set(torch, "Generator", generator_class(patches))
    patches.set(torch.Tensor, "is_cuda", property(lambda tensor: program_asks() and tensor.is_cpu))

    (mode := Redirect()).add()
    patches.callback(mode.remove)
    # A mode is off within the calls that it handles, such as `backward` and custom ops, and in other threads.
    patches.wrap(torch.autograd, "_engine_run_backward", mode.call)
    patches.wrap(torch.library.CustomOpDef, "register_kernel", functools.partial(_register_kernel, mode))

    def start(stock: Any, thread: Any) -> None:
        thread.run = functools.partial(mode.call, thread.run)
        stock(thread)

    patches.wrap(threading.Thread, "start", start)
