"""Has torch.compile generate a GPU's Triton kernels for tensors on the CPU.

Inductor can already emit Triton for the CPU. Here it is told that this CPU has the GPU's properties, and its
choices that differ by device are steered the GPU's way. Products and convolutions stay with torch's CPU
kernels where on a GPU they would stay with the vendor's libraries.
"""

import contextlib
import functools
import hashlib
import inspect
import sys
from types import SimpleNamespace
from typing import Any

import torch

from ....core.patching import Patcher, Patches, find
from ..triton_driver import Driver, returning

_RUNTIME = "torch._inductor.runtime"
_CPU_OPS = "torch._inductor.codegen.cpu_device_op_overrides:CpuDeviceOpOverrides"
_CONFIG = {
    "cpu_backend": "triton",
    # Worker processes have no virtual GPU, and these launchers call the vendor's driver.
    "compile_threads": 1,
    "use_static_cuda_launcher": False,
    # `reduce-overhead` and `max-autotune` ask for these, which change no result.
    "triton.cudagraphs": False,
    # These would need a C++ compiler.
    "cpp_wrapper": False,
    "max_autotune_gemm_backends": "ATEN,TRITON",
    # The CPU prefers two passes to welford's one, and never fuses a concatenation.
    "cpp.use_two_step_variance_threshold": 7,
    "force_pointwise_cat": True,
}
"""A release that lacks an entry has no need of it."""

_MEMOS = (
    "torch.utils._triton:has_triton",
    "torch.utils._triton:triton_backend",
    "torch.utils._triton:triton_hash_with_backend",
    "torch._inductor.codecache:CacheBase.get_local_cache_path",
)
"""The functions that torch caches for the whole process, and whose results differ by GPU."""

_INTERFACE = SimpleNamespace(
    **dict.fromkeys(("current_device", "exchange_device", "maybe_exchange_device"), returning(0)),
    get_raw_stream=returning(0),
    synchronize=returning(None),
)
"""What a kernel's autotuner asks of its device."""


def _forget_device() -> None:
    for target in _MEMOS:
        if sys.modules.get(target.partition(":")[0]):
            getattr(*find(target)).cache_clear()
    if utils := sys.modules.get("torch._inductor.utils"):
        # From 2.16, the cache is on a function behind this one.
        getattr(utils, "_is_big_gpu", utils.is_big_gpu).cache_clear()
    # Dynamo's guards see only CPU tensors, so they cannot tell one GPU's code from another's.
    if "torch._inductor.compile_fx" in sys.modules:
        torch._dynamo.reset_code_caches()


def _configure(patches: Patcher, config: Any) -> None:
    for name, value in _CONFIG.items():
        if entry := config._config.get(name):
            # Unlike `config.patch`, this holds in every thread.
            patches.set(entry, "env_value_force", value)


def _device_properties(driver: Driver, _: Any, record: Any, device: Any) -> Any:
    """This is written into each kernel's source, so its number keeps apart all that is cached by source."""
    target, gpu = driver.get_current_target(), torch.cuda.get_device_properties()._asdict()
    known = {name: gpu[name] for name in record._fields if name in gpu}
    return record(type=target.backend, index=driver.get_current_device(), cc=target.arch, **known)


def _system(driver: Driver, stock: Any) -> dict[str, Any]:
    """This is in the key of each cached graph. Bypass torch's cache, which holds the first GPU's."""
    uncached = stock.__wrapped__ if hasattr(stock, "cache_info") else stock
    system = {**uncached(), "virtual_gpu": driver.session.device.target}
    return {**system, "hash": hashlib.sha256(repr(system).encode()).hexdigest()}


def _time(driver: Driver, call: Any) -> float:
    # Torch's own kernels run no instructions here, and inductor divides by times.
    return max(float(driver.count_instructions(call)), 1e-6)


def _benchmark(driver: Driver, stock: Any, *args: Any, **kwargs: Any) -> float:
    given = inspect.signature(stock).bind(*args, **kwargs).arguments
    call = functools.partial(given["fn"], *given.get("fn_args") or (), **given.get("fn_kwargs") or {})
    return _time(driver, call)


def _counting_the_cpu(stock: Any, device: str | None) -> bool:
    return device == "cpu" or stock(device)


def _wrappers(driver: Driver) -> Patches:
    return {
        "torch.utils._triton:has_triton": returning(True),
        "torch._inductor.codecache:CacheBase.get_system": functools.partial(_system, driver),
        f"{_RUNTIME}.hints:DeviceProperties.create": functools.partial(_device_properties, driver),
        f"{_RUNTIME}.benchmarking:Benchmarker.benchmark": functools.partial(_benchmark, driver),
        f"{_RUNTIME}.benchmarking:Benchmarker.benchmark_cpu": lambda _, __, call, *rest, **more: _time(
            driver, call
        ),
        # A fusion into a template is timed under this guard, which the CPU lacks.
        "torch._dynamo.device_interface:CpuInterface.device": classmethod(
            returning(contextlib.nullcontext())
        ),
        # Torch 2.11 writes these into the kernels that it times, where the CPU's own are not valid Python.
        f"{_CPU_OPS}.device_guard": returning("torch._ops.contextlib.nullcontext()"),
        f"{_CPU_OPS}.import_get_raw_stream_as": lambda _, __, name: f"{name} = lambda _: 0",
        f"{_RUNTIME}.triton_helpers:set_driver_to_cpu": returning(None),
        f"{_RUNTIME}.triton_helpers:set_driver_to_gpu": returning(None),
        f"{_RUNTIME}.triton_heuristics:CachingAutotuner.get_device_interface": returning(_INTERFACE),
        # On a GPU, a tensor of the host that has no axes is passed by value.
        "torch._inductor.graph:GraphLowering.is_unspec_arg": returning(False),
        # These decide how loops are ordered, and what is fused.
        "torch._inductor.ir:is_gpu": _counting_the_cpu,
        "torch._inductor.ir:is_cpu": returning(False),
        "torch._inductor.scheduler:BaseSchedulerNode.is_gpu": lambda _, node: node.get_device() is not None,
        "torch._inductor.scheduler:BaseSchedulerNode.is_cpu": returning(False),
    }


def install(patches: Patcher, driver: Driver) -> None:
    _forget_device()
    patches.callback(_forget_device)
    patches.when_imported("torch._inductor.config", functools.partial(_configure, patches))
    patches.install(_wrappers(driver))
