"""`torch.cuda` and `torch.accelerator` for one virtual GPU. ROCm builds of torch answer to `cuda` too."""

import collections
import contextlib
import itertools
from typing import Any, NamedTuple

import torch

from ....core.errors import TritonExtError
from ....core.patching import Patcher, Wrapper
from ..allocations import usage
from ..launches import MAX_BYTES
from ..triton_driver import Driver, Event, returning
from .residence import is_gpu
from .stand_ins import program_asks

_VERSIONS = {"cuda": "12.8", "hip": "7.0.0"}
"""For a build of torch that has none. Extensions such as torchvision refuse any but the build's own."""
_NOTHING_TO_DO = (
    *("init", "set_device", "set_stream", "synchronize", "empty_cache", "ipc_collect", "_sleep"),
    *("set_per_process_memory_fraction", "set_sync_debug_mode"),
)
_ALWAYS_ZERO = ("current_device", "_exchange_device", "_maybe_exchange_device")


class Claims(NamedTuple):
    memory_bytes: int
    is_seen_by_torch: bool
    """Whether torch's own code is told of the GPU too, and not only the program."""


class Stream(contextlib.nullcontext[None]):
    """Work is done before its call returns, so all streams are one, and a missing wait goes unseen."""

    cuda_stream = stream_id = device_index = priority = 0
    device, device_type = torch.device("cuda", 0), int(torch._C._autograd.DeviceType.CUDA)
    synchronize = wait_stream = wait_event = returning(None)
    query, is_capturing = returning(True), returning(False)

    def record_event(self, event: Event | None = None) -> Event:
        (event := event or Event()).record()
        return event


def _properties(driver: Driver, claims: Claims) -> Any:
    gpu, target = driver.session.device, driver.get_current_target()
    arch = target.arch
    major, minor = divmod(arch, 10) if target.backend == "cuda" else (int(arch[3:-2]), int(arch[-2]))
    known = dict(
        name=gpu.model,
        gcnArchName=arch if target.backend == "hip" else gpu.model,
        major=major,
        minor=minor,
        warp_size=target.warp_size,
        multi_processor_count=gpu.multiprocessors,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=gpu.threads_per_multiprocessor,
        regs_per_multiprocessor=driver.get_device_properties()["max_num_regs"],
        shared_memory_per_block=gpu.shared_bytes if target.backend == "hip" else 48 << 10,
        shared_memory_per_block_optin=gpu.shared_bytes,
        shared_memory_per_multiprocessor=gpu.shared_bytes,
        L2_cache_size=4 << 20,
        total_memory=claims.memory_bytes,
        # An H100's, with clocks in kHz. Libraries choose among their algorithms by these.
        clock_rate=1_980_000,
        memory_clock_rate=2_619_000,
        memory_bus_width=5120,
        **dict.fromkeys(("pci_bus_id", "pci_device_id", "pci_domain_id"), 0),
        uuid="00000000-0000-0000-0000-000000000000",
        is_integrated=0,
        is_multi_gpu_board=0,
    )
    # Dynamo takes a named tuple for a constant.
    return collections.namedtuple("DeviceProperties", known)(**known)


def _presence(claims: Claims, **answers: tuple[object, object]) -> dict[str, Wrapper]:
    """Take each function's answer with a GPU, and that without one."""

    def choose(present: object, absent: object) -> Wrapper:
        return lambda *_, **__: present if claims.is_seen_by_torch or program_asks() else absent

    return {
        name: choose(*both)
        for name, both in (answers | {"is_available": (True, False), "device_count": (1, 0)}).items()
    }


def _refuse_graphs(*_: object, **__: object) -> None:
    raise TritonExtError("the virtual GPU does not capture CUDA graphs")


def _refuse_driver(_: Any) -> None:
    """Torch starts the vendor's driver before each call that has no stand-in here."""
    raise TritonExtError(
        "this call of torch needs a real GPU's driver, and the virtual GPU has no stand-in for it"
    )


def _seed(_: Any, seed: int) -> None:
    torch.default_generator.manual_seed(int(seed))


def _questions(driver: Driver, claims: Claims) -> dict[str, Wrapper]:
    gpu = _properties(driver, claims)
    answers = {
        "get_device_properties": gpu,
        "get_device_name": gpu.name,
        "get_device_capability": (gpu.major, gpu.minor),
        "get_arch_list": [gpu.gcnArchName if torch.version.hip else f"sm_{gpu.major}{gpu.minor}"],
        "is_bf16_supported": True,
        "is_tf32_supported": not torch.version.hip or (gpu.major, gpu.minor) == (9, 4),
        "is_current_stream_capturing": False,
        **dict.fromkeys(_NOTHING_TO_DO),
        **dict.fromkeys(_ALWAYS_ZERO, 0),
    }
    return {name: returning(answer) for name, answer in answers.items()} | _presence(
        claims, is_initialized=(True, False)
    )


# The GPU's random numbers come from the CPU's generator.
_SEEDS: dict[str, Wrapper] = {
    "manual_seed": _seed,
    "manual_seed_all": _seed,
    "initial_seed": lambda _: torch.initial_seed(),
    "get_rng_state": lambda *_, **__: torch.get_rng_state(),
    "get_rng_state_all": lambda _: [torch.get_rng_state()],
    "set_rng_state": lambda _, new_state, device=None: torch.set_rng_state(new_state),
    "set_rng_state_all": lambda _, new_states: torch.set_rng_state(new_states[0]),
}


def _memory_stats(*_: object, **__: object) -> dict[str, int]:
    """No memory is cached, so what is reserved is what is allocated."""
    sizes = {
        f"{kind}_bytes.all.{moment}": size
        for kind in ("allocated", "reserved", "active", "requested")
        for moment, size in (("current", usage.allocated), ("peak", usage.peak))
    }
    return collections.defaultdict(int, sizes)


def _free_and_total(*_: object, **__: object) -> tuple[int, int]:
    total = torch.cuda.get_device_properties().total_memory
    return max(total - usage.allocated, 0), total


def _memory_summary(*_: object, **__: object) -> str:
    return f"virtual GPU: {usage.allocated:,} bytes allocated, and {usage.peak:,} at the peak"


_MEMORY: dict[str, Wrapper] = {
    **dict.fromkeys(("memory_allocated", "memory_reserved"), lambda *_, **__: usage.allocated),
    **dict.fromkeys(("max_memory_allocated", "max_memory_reserved"), lambda *_, **__: usage.peak),
    "reset_peak_memory_stats": lambda *_, **__: usage.reset_peak(),
    "reset_accumulated_memory_stats": returning(None),
    "memory_stats": _memory_stats,
}

_ACCELERATOR: dict[str, Wrapper] = {
    "current_device_index": returning(0),
    **dict.fromkeys(("set_device_index", "set_stream", "synchronize", "empty_cache"), returning(None)),
}

_CUDA_MEMORY: dict[str, Wrapper] = {"mem_get_info": _free_and_total, "memory_summary": _memory_summary}
_THE_STREAM = returning(Stream())
_CALLS: tuple[tuple[tuple[Any, ...], dict[str, Wrapper]], ...] = (
    ((torch.cuda,), dict.fromkeys(("current_stream", "default_stream", "stream"), _THE_STREAM)),
    ((torch.cuda, torch.cuda.random), _SEEDS),
    ((torch.cuda, torch.cuda.memory), _MEMORY | _CUDA_MEMORY),
    ((torch.cuda.profiler,), dict.fromkeys(("start", "stop"), returning(None))),
    ((torch.accelerator,), {"current_stream": _THE_STREAM}),
    ((torch.accelerator, torch.accelerator.memory), _MEMORY | {"get_memory_info": _free_and_total}),
    ((torch.accelerator.device_index,), dict.fromkeys(("__enter__", "__exit__"), returning(None))),
)
"""The stand-ins whose results dynamo cannot take for constants, each with all the owners of its name."""


def _device_module(stock: Any, device: Any = None) -> Any:
    return torch.cuda if device is None or is_gpu(device) else stock(device)


def answer_for(patches: Patcher, driver: Driver, claims: Claims) -> None:
    """A dry run has these answers too."""
    cuda, accelerator = torch.cuda, torch.accelerator
    for name, version in _VERSIONS.items():
        is_target = name == driver.get_current_target().backend
        patches.set(torch.version, name, (getattr(torch.version, name) or version) if is_target else None)
    for owner, constants in (
        (cuda, _questions(driver, claims)),
        (accelerator, _ACCELERATOR | _presence(claims, current_accelerator=(torch.device("cuda"), None))),
        (cuda.nvtx, dict.fromkeys(("range_push", "range_pop", "mark"), returning(None))),
        (torch, {"get_device_module": _device_module}),
    ):
        for name, wrapper in constants.items():
            # Dynamo then calls it as it traces, where it would otherwise break the graph.
            patches.wrap(owner, name, wrapper)._dynamo_marked_constant = True
    for owners, wrappers in _CALLS:
        for owner, name in itertools.product(owners, wrappers):
            patches.wrap(owner, name, wrappers[name])
    patches.set(cuda, "default_generators", (torch.default_generator,))
    # The classes themselves stay, because dynamo keeps them in its tables.
    patches.wrap(cuda.device, "__init__", lambda stock, guard, device: stock(guard, 0))
    patches.wrap(cuda.Stream, "__new__", lambda *_, **__: Stream())
    patches.wrap(cuda.Event, "__new__", lambda *_, **__: Event())
    patches.wrap(cuda.CUDAGraph, "__new__", _refuse_graphs)


def install(patches: Patcher, driver: Driver) -> None:
    answer_for(patches, driver, claims := Claims(MAX_BYTES, is_seen_by_torch=False))
    patches.wrap(torch.cuda, "_lazy_init", _refuse_driver)
    # A tensor's `device.type` is `cpu`, and programs find the module of their device by that name.
    borrowed = {*_questions(driver, claims), *_SEEDS, *_MEMORY, *_CUDA_MEMORY, "device", "default_stream"}
    for name in borrowed - vars(torch.cpu).keys():
        patches.set(torch.cpu, name, getattr(torch.cuda, name))
    patches.set(torch.cpu, "Event", Event)
