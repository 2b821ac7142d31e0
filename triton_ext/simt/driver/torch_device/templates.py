"""Steers inductor to the GPU's Triton templates: those of `max-autotune`, and of flex attention."""

import functools
import sys
from typing import Any

import torch

from ....core.patching import Patcher
from ..triton_driver import Driver

_FLEX = "torch._inductor.kernel.flex.flex_attention"
_LIBRARY_MILLISECONDS = 1e6
"""The time of a call of torch's own kernels, which no template on the executor comes near."""


def _product_configs(vendor: str, stock: Any, *args: Any, **kwargs: Any) -> Any:
    """Torch registers only one vendor's heuristics, at import, so find the namesake of the CPU's."""
    kind = type(heuristic := stock(*args, **kwargs))
    if not kind.__name__.startswith("CPU"):
        return heuristic
    kinds = {name.lower(): value for name, value in vars(sys.modules[kind.__module__]).items()}
    return kinds[vendor + kind.__name__.removeprefix("CPU").lower()]()


def _other_configs(stock: Any, choices: Any, device_type: str | None = None) -> Any:
    """Those of convolutions and of flex attention. Torch tells the vendor by its own version."""
    return stock(choices, "cuda")


def _time_choice(stock: Any, selector: Any, choice: Any, *args: Any, **kwargs: Any) -> Any:
    """The libraries' kernels execute no instructions here, so they would always win."""
    if isinstance(choice, torch._inductor.select_algorithm.ExternKernelCaller):
        return _LIBRARY_MILLISECONDS
    return stock(selector, choice, *args, **kwargs)


def _lower_flex_attention(_: Any, query: Any, *args: Any, **kwargs: Any) -> Any:
    """Start the lowering again, and name the GPU in answer to its first question, which picks the path."""

    def get_device() -> Any:
        del query.get_device
        return torch.device("cuda")

    query.get_device = get_device
    return sys.modules[_FLEX].flex_attention.__wrapped__(query, *args, **kwargs)


def install(patches: Patcher, driver: Driver) -> None:
    vendor = "rocm" if driver.get_current_target().backend == "hip" else "cuda"
    wrappers = {
        "torch._inductor.choices:get_template_heuristic": functools.partial(_product_configs, vendor),
        "torch._inductor.choices:InductorChoices.get_config_heuristics": _other_configs,
        "torch._inductor.select_algorithm:AlgorithmSelectorCache.benchmark_choice": _time_choice,
        f"{_FLEX}:lower_cpu": _lower_flex_attention,
    }
    patches.install(wrappers)
