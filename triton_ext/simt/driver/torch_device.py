"""Makes torch treat the virtual GPU as its own."""

import contextlib
import importlib.util
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest import mock

from .triton_driver import Driver


@contextlib.contextmanager
def standing_in(driver: Driver) -> Iterator[None]:
    if not importlib.util.find_spec("torch"):
        yield
        return
    import torch

    gpu, arch = driver.session.device, driver.get_current_target().arch
    capability = divmod(arch, 10) if isinstance(arch, int) else (int(arch[3:-2]), int(arch[-2]))
    properties = SimpleNamespace(
        name=gpu.model, multi_processor_count=gpu.multiprocessors, total_memory=1 << 30
    )

    def on_cpu(value: Any) -> Any:
        return "cpu" if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if function is torch.Tensor.cuda:
                return args[0]
            return function(*map(on_cpu, args), **{k: on_cpu(v) for k, v in (kwargs or {}).items()})

    answers = {
        "get_device_capability": lambda *_: capability,
        "get_device_properties": lambda *_: properties,
        "current_device": driver.get_current_device,
        "synchronize": driver.synchronize,
        "_lazy_init": lambda: None,
    }
    with mock.patch.multiple(torch.cuda, **answers), Mode():
        yield
