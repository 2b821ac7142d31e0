"""Has inductor generate its kernels as it would for the target, and sends their launches to the capture."""

import bisect
import functools
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import triton

from ..core.patching import Patcher, replaced
from ..hooks.inductor import is_generated
from ..simt.driver.triton_driver import returning
from .kernels import Kernel
from .launches import Capture, Configuration
from .values import PLACEHOLDER

_RUNTIME = "torch._inductor.runtime"
_CONFIG = {
    # Worker processes have no stand-in for the GPU.
    "compile_threads": 1,
    "triton.cudagraphs": False,
    "cpp_wrapper": False,
    # Nothing can be timed, so products and convolutions stay with the vendor's libraries.
    "max_autotune_gemm_backends": "ATEN",
    "max_autotune_conv_backends": "ATEN",
    "benchmark_fusion": False,
    "benchmark_combo_kernel": False,
    # No kernel is compiled, and a cache that others share must not get such a graph.
    "force_disable_caches": True,
}
# A recomputed dropout would otherwise keep a generator of the GPU.
_AUTOGRAD_CONFIG = {"graphsafe_rng_functionalization": False}
_MOST_REGISTERS = 512


def _configure(patches: Patcher, values: Mapping[str, object], config: Any) -> None:
    for name, value in values.items():
        if entry := config._config.get(name):
            # Unlike `config.patch`, this holds against the options of `torch.compile`.
            patches.set(entry, "env_value_force", value)


def _halved(tuner: Any, config: Any, registers: int) -> list[Any]:
    """Return the configs that inductor adds for one whose registers limit occupancy."""
    added: list[Any] = []

    def add(smaller: Any) -> Any:
        added.append(smaller)
        return SimpleNamespace(config=smaller, kernel=None)

    results = [SimpleNamespace(config=each, kernel=None) for each in tuner.configs if each is not config]
    results.append(SimpleNamespace(config=config, kernel=SimpleNamespace(n_regs=registers)))
    with replaced(tuner, compile_results=results, _precompile_config=add, _make_launchers=returning(None)):
        tuner._dynamic_scale_rblock()
    return added


def _is_halved(tuner: Any, config: Any, registers: int) -> bool:
    return bool(_halved(tuner, config, registers))


class _Configurations:
    """Those of all autotuners whose kernels have one text."""

    def __init__(self, tuner: Any) -> None:
        self._tuner = tuner
        self._configs: list[tuple[Any, tuple[int, int] | None]] = [(each, None) for each in tuner.configs]
        for number, config in enumerate(tuner.configs):
            for smaller in _halved(tuner, config, _MOST_REGISTERS):
                least = bisect.bisect(
                    range(_MOST_REGISTERS), False, key=functools.partial(_is_halved, tuner, config)
                )
                self._configs.append((smaller, (number, least)))
        self._kernels: dict[int, tuple[Kernel, dict[str, Any]]] = {}

    def _kernel(self, config: Any) -> tuple[Kernel, dict[str, Any]]:
        tuner, meta = self._tuner, self._tuner._create_compile_meta(config)
        source = triton.compiler.ASTSource(tuner.fn, meta["signature"], meta["constants"], meta["configs"][0])
        target = triton.runtime.driver.active.get_current_target()
        kernel = Kernel(source, target, tuner._create_compile_options(config, meta), is_generated(tuner))
        kernel.entries["generated"] = is_generated(tuner) and tuner.heuristic_type.name == "REDUCTION"
        return kernel, meta["constants"]

    def of(self, number: int, arguments: Sequence[Any]) -> Configuration:
        config, offered_after = self._configs[number]
        if number not in self._kernels:
            self._kernels[number] = self._kernel(config)
        kernel, constants = self._kernels[number]
        # A launch has no values for the constexprs, and some more at its end for the grid.
        names = [each.name for each in self._tuner.fn.params if not each.is_constexpr]
        named = dict(zip(names, arguments, strict=False))
        grid = self._tuner._interpret_args_grid(tuple(arguments), config)[1]
        values = [named.get(name, constants.get(name)) for name in kernel.src.signature]
        return Configuration(kernel, grid, values, offered_after)

    def all(self, arguments: Sequence[Any]) -> list[Configuration]:
        return [self.of(number, arguments) for number in range(len(self._configs))]


class _Launches:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._by_text: dict[str, _Configurations] = {}
        self._by_tuner: dict[Any, _Configurations] = {}

    def run(self, _: Any, tuner: Any, *arguments: Any, **__: Any) -> None:
        name = tuner.fn.__name__
        if tuner not in self._by_tuner:
            # Kernels of one text have different names where they come from different operators.
            text = repr((tuner.fn.src.replace(name, ""), tuner.triton_meta, [*map(str, tuner.configs)]))
            if text not in self._by_text:
                self._by_text[text] = _Configurations(tuner)
            self._by_tuner[tuner] = self._by_text[text]
        known = self._by_tuner[tuner]
        self._capture.launch(name, known, known.of(0, arguments), functools.partial(known.all, arguments))


def install(patches: Patcher, capture: Capture) -> None:
    for module, values in (
        ("torch._inductor.config", _CONFIG),
        ("torch._functorch.config", _AUTOGRAD_CONFIG),
    ):
        patches.when_imported(module, functools.partial(_configure, patches, values))
    timings = (
        "Benchmarker.benchmark",
        "TritonBenchmarker.benchmark_gpu",
        "InductorBenchmarker.benchmark_gpu",
    )
    patches.install(
        {
            f"{_RUNTIME}.triton_heuristics:CachingAutotuner.precompile": returning(None),
            f"{_RUNTIME}.triton_heuristics:CachingAutotuner.run": _Launches(capture).run,
            f"{_RUNTIME}.triton_helpers:set_driver_to_gpu": returning(None),
            **{f"{_RUNTIME}.benchmarking:{name}": returning(float(PLACEHOLDER)) for name in timings},
        }
    )
