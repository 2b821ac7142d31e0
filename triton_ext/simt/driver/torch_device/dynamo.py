"""Sends to the CPU whatever a compiled function sends to `cuda`, as dynamo writes its graph."""

import functools
from typing import Any

import torch

from ....core.patching import Patcher, Patches
from ..triton_driver import Driver
from .stand_ins import is_program, picks_a_path
from .tensors import on_cpu

_METHODS = {"cuda": "cpu", "cpu": "clone", "pin_memory": "clone"}


def _add_node(
    stock: Any, tracer: Any, kind: str, target: Any, args: Any, kwargs: Any, *rest: Any, **more: Any
) -> Any:
    if kind == "call_method" and target in _METHODS:
        target, args = _METHODS[target], args[:1]
        kwargs = {name: value for name, value in kwargs.items() if name == "memory_format"}
    elif kind == "call_method" and target == "to":
        # The string names the host, whereas the object may be a tensor's own device.
        place = args[1] if len(args) > 1 else kwargs.get("device")
        if isinstance(place, str) and place == "cpu" and len(args) < 5:
            kwargs = {**kwargs, "copy": True}
        args = (args[0], *map(on_cpu, args[1:2]), *args[2:])
    if "device" in kwargs:
        kwargs = {**kwargs, "device": on_cpu(kwargs["device"])}
    if kwargs.get("pin_memory") is True:
        kwargs = {**kwargs, "pin_memory": False}
    return stock(tracer, kind, target, args, kwargs, *rest, **more)


def _device(stock: Any, tensor: Any, frame: Any) -> Any:
    if picks_a_path(frame.f_code):
        return torch._dynamo.variables.ConstantVariable.create(torch.device("cuda"))
    return stock(tensor, frame)


def _is_cuda(stock: Any, tensor: Any, frame: Any) -> Any:
    if is_program(frame.f_globals.get("__name__", "")):
        return torch._dynamo.variables.ConstantVariable.create(True)
    return stock(tensor, frame)


def _drop_device_guards(patches: Patcher, contexts: Any) -> None:
    # Older releases lack the second.
    for name in vars(contexts).keys() & {"CUDADeviceVariable", "AcceleratorDeviceIndexVariable"}:
        patches.wrap(getattr(contexts, name), "create", lambda *_: contexts.NullContextVariable())


_WRAPPERS: Patches = {
    "torch._dynamo.output_graph:SubgraphTracer.create_proxy": _add_node,
    "torch._dynamo.variables.tensor:TensorVariable.method_attr_device": _device,
    "torch._dynamo.variables.tensor:TensorVariable.method_attr_is_cuda": _is_cuda,
}


def install(patches: Patcher, _: Driver) -> None:
    patches.install(_WRAPPERS)
    patches.when_imported(
        "torch._dynamo.variables.ctx_manager", functools.partial(_drop_device_guards, patches)
    )
