"""Lets torch.compile build an H100's kernels on a machine that has no GPU.

Models live on the `meta` device, because autograd refuses fake CUDA tensors. Each graph is moved to
`cuda:0` on its way into inductor, whose code generation, caches and compile workers then run unchanged.
What needs the device is left out: loading a binary, and running a graph.
"""

import contextlib
import functools
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
import triton

_DEVICE = torch.device("cuda", 0)
_H100 = SimpleNamespace(
    name="NVIDIA H100",
    gcnArchName="NVIDIA H100",
    major=9,
    minor=0,
    warp_size=32,
    multi_processor_count=132,
    max_threads_per_block=1024,
    max_threads_per_multi_processor=2048,
    regs_per_multiprocessor=64 << 10,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=227 << 10,
    shared_memory_per_multiprocessor=228 << 10,
    L2_cache_size=50 << 20,
    total_memory=80 << 30,
)
TARGET = triton.backends.compiler.GPUTarget("cuda", 90, 32)

_ready: list[Any] = []


class _NotRun(Exception):
    """Ends a call at the point where the compiled graph would start."""


def _returning(value: object) -> Callable[..., Any]:
    return lambda *_, **__: value


def _pretend_device() -> None:
    driver = SimpleNamespace(
        get_current_target=_returning(TARGET),
        get_current_device=_returning(0),
        get_current_stream=_returning(0),
    )
    triton.runtime.driver.set_active(driver)
    answers = {
        "get_device_properties": _H100,
        "get_device_capability": (_H100.major, _H100.minor),
        "get_device_name": _H100.name,
        "device_count": 1,
        "is_bf16_supported": True,
        **dict.fromkeys(("current_device", "_exchange_device", "_maybe_exchange_device"), 0),
        **dict.fromkeys(("_lazy_init", "set_device", "synchronize"), None),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, _returning(answer))


def _move_to_gpu(graph: Any, inputs: Any) -> None:
    def moved(value: Any) -> Any:
        if isinstance(value, torch._subclasses.FakeTensor) and value.fake_device.type == "meta":
            value.fake_device = _DEVICE
        return _DEVICE if isinstance(value, torch.device) and value.type == "meta" else value

    visit = functools.partial(torch.fx.node.map_aggregate, fn=moved)
    visit(list(inputs))
    for module in graph.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in module.graph.nodes:
                node.args, node.kwargs = visit(node.args), visit(node.kwargs)
                visit(node.meta.get("val"))
            module.recompile()


def _load_kernel(name: str, source: str) -> Any:
    """Inductor sends this function to its workers, which have no driver either."""
    from torch._inductor.codecache import PyCodeCache
    from torch._inductor.runtime import triton_helpers

    triton_helpers.set_driver_to_gpu = _returning(None)
    kernel = getattr(PyCodeCache.load(source), name)
    kernel.loaded_by = os.getpid()
    return kernel


def _refuse_to_run(*_: object) -> None:
    raise _NotRun


@functools.cache
def install() -> None:
    """Change torch for the rest of the process. Call it before dynamo is imported."""
    _pretend_device()
    from torch._dynamo import device_interface
    from torch._inductor import async_compile, compile_fx, config, output_code
    from torch._inductor.runtime import triton_helpers
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    device_interface.CudaInterface.is_available = staticmethod(_returning(True))
    torch._subclasses.FakeTensorMode.avoid_device_init = True
    # Folding constants would allocate on the device, and a backward graph that is never run stays lazy.
    config.joint_graph_constant_folding = False
    torch._functorch.config.force_non_lazy_backward_lowering = True

    stock = compile_fx._compile_fx_inner

    def compile_on_gpu(graph: Any, inputs: Any, **options: Any) -> Any:
        _move_to_gpu(graph, inputs)
        return stock(graph, inputs, **options)

    compile_fx._compile_fx_inner = compile_on_gpu
    # From torch 2.16 a graph's own module calls this too.
    triton_helpers.set_driver_to_gpu = _returning(None)
    async_compile._load_triton_kernel_from_source = _load_kernel
    CachingAutotuner._make_launchers = lambda kernel: _ready.append(kernel)
    output_code.CompiledFxGraph.__call__ = _refuse_to_run


def kernels_of(compiled: Callable[..., Any], *inputs: Any) -> list[Any]:
    """Call a torch.compile'd function, and return inductor's autotuner for each kernel that this loads."""
    _ready.clear()
    with contextlib.suppress(_NotRun):
        compiled(*inputs)
    return list(dict.fromkeys(_ready))
