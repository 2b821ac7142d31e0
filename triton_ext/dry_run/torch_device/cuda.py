"""Answers what torch and the program ask of the GPU's driver."""

import ctypes
import functools
import re
from pathlib import Path
from typing import Any

import torch

from ...core.patching import Patcher
from ...simt.driver.torch_device import cuda, hiding, tensors
from ...simt.driver.triton_driver import returning
from ..run import Run
from ..triton_device import Driver
from . import memory

_MEMORY_BYTES = 80 << 30
_VTABLE_WORDS = 128
"""More than the hooks' class has virtual functions."""


def _claim_a_context() -> None:
    """Autograd asks torch's C++ hooks for the GPU's context, and no setting or Python hook reaches those.

    So the hooks get a copy of their vtable, in which `isBuilt` also answers for the two that need a driver.
    The installed header gives the slots.
    """
    folder = Path(torch.__file__).parent
    header = (folder / "include/ATen/detail/AcceleratorHooksInterface.h").read_text(encoding="utf-8")
    # The table starts with an offset and the type's information, and a destructor takes two slots.
    slots = ["", "", "", *re.findall(r"^\s*virtual\s[^(]*?(\w+)\(", header, re.M)]
    get_hooks = ctypes.CDLL(str(folder / "lib/libtorch_cpu.so"))["_ZN2at6detail12getCUDAHooksEv"]
    get_hooks.restype = ctypes.POINTER(ctypes.c_void_p)
    hooks, start = get_hooks(), 2 * ctypes.sizeof(ctypes.c_void_p)
    vtable = (ctypes.c_void_p * _VTABLE_WORDS).from_address(hooks[0] - start)
    vtable = type(vtable).from_buffer_copy(vtable)
    # Torch destroys its hooks after Python has ended.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(vtable))
    for name in ("hasPrimaryContext", "init"):
        vtable[slots.index(name)] = vtable[slots.index("isBuilt")]
    hooks[0] = ctypes.addressof(vtable) + start


def _restore(run: Run, storage: Any, location: str) -> Any:
    """Load what a GPU saved, or what `map_location` sends there."""
    if not location.startswith("cuda"):
        return None
    run.has_placeholders = True
    return memory.upload(storage)


def _clone_storage(stock: Any, storage: Any) -> Any:
    return memory.clone(storage) if storage.device.type == "cuda" else stock(storage)


def _resize_storage(stock: Any, storage: Any, size: int) -> Any:
    """Sharded training frees its weights in this way. Here there is nothing to free."""
    return storage if storage.device.type == "cuda" else stock(storage, size)


def _format(stock: Any, tensor: Any, indent: int) -> Any:
    """Torch picks out the finite elements to choose a notation, and the GPU's may be placeholders."""
    if type(tensor) in (torch.Tensor, torch.nn.Parameter) and tensor.is_cuda:
        tensor = tensor.detach().cpu()
    return stock(tensor, indent)


def _profile_host(stock: Any, *args: Any, **kwargs: Any) -> None:
    stock(*args, **kwargs | {"use_device": None, "use_cpu": True})


def install(patches: Patcher, driver: Driver, run: Run) -> None:
    if not torch.backends.cuda.is_built():
        run.stop(f"because torch {torch.__version__} is not a CUDA build, and generates no GPU kernels")
    torch._C._ensureCUDADeviceGuardSet()
    _claim_a_context()
    # A backward pass then has the program's line on its stack.
    torch._C._set_multithreading_enabled(False)

    hiding.install()
    cuda.answer_for(patches, driver, cuda.Claims(_MEMORY_BYTES, is_seen_by_torch=True))
    patches.wrap(torch.cuda, "_lazy_init", returning(None))
    patches.set(torch, "Generator", tensors.generator_class(patches))
    patches.wrap(torch._C, "_get_accelerator", returning(torch.device("cuda")))
    patches.wrap(torch._C, "_cuda_getCurrentRawStream", returning(0))
    patches.wrap(torch._C._dynamo.guards, "_empty_strided_cuda", lambda _, *layout: memory.allocate(*layout))
    patches.wrap(torch.UntypedStorage, "clone", _clone_storage)
    patches.wrap(torch.UntypedStorage, "resize_", _resize_storage)
    patches.wrap(torch.Tensor, "record_stream", returning(None))
    patches.wrap(torch._tensor_str, "_tensor_str", _format)
    patches.wrap(torch.autograd.profiler.profile, "__init__", _profile_host)
    tensors.load_with(patches, functools.partial(_restore, run))
