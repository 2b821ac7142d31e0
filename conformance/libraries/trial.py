"""Runs one case under stock and with the plugin, on the virtual GPU that is on, and judges the two runs."""

import contextlib
import pkgutil
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple
from unittest import mock

import torch
import triton

import triton_ext
from triton_ext import simt

from . import flag_gems
from .cases import Case, Function

AGREES = "agrees"
SHARED_RACE = "agrees, and races as stock does"
GAP = "stopped by the executor"
BOTH_WRONG = "wrong under stock too"
WRONG = "WRONG ONLY WITH THE PLUGIN"
RACES = "RACES ONLY WITH THE PLUGIN"


class Run(NamedTuple):
    fault: str
    is_gap: bool
    races: dict[str, str]  # by kernel and array
    kernels: list[Any]  # one for each launch


def _results(function: Function, inputs: list[Any]) -> list[Any]:
    """Return the outputs, then the gradients. Anything that the function is handed is its to overwrite."""
    outputs = function(*(x.clone() for x in inputs))
    outputs = [outputs] if isinstance(outputs, torch.Tensor) else list(outputs)
    results = [output.detach().clone() for output in outputs]
    if leaves := [x for x in inputs if x.requires_grad]:
        generator = torch.Generator().manual_seed(1)
        weights = [torch.randn(y.shape, generator=generator).half().to(y.dtype) for y in outputs]
        results += torch.autograd.grad(outputs, leaves, weights)
    return results


def _difference(actual: list[Any], expected: list[Any], tolerance: float) -> str:
    if (shapes := [x.shape for x in actual]) != [x.shape for x in expected]:
        return f"the results have the shapes {shapes}"
    for index, (found, wanted) in enumerate(zip(actual, expected, strict=True)):
        error, allowed = (found.double() - wanted.double()).abs().max(), 0
        if wanted.is_floating_point():
            allowed = tolerance * wanted.abs().max()
        if not error <= allowed:
            return f"result {index} is off by {error:.2g}, and may be by {allowed:.2g}"
    return ""


@contextlib.contextmanager
def _launching(config: int) -> Iterator[list[Any]]:
    """Have every autotuner take one of its configs untimed, and collect the kernels that are launched."""
    tuner, kernel, kernels = triton.runtime.Autotuner, triton.compiler.CompiledKernel, []
    prune, describe = tuner.prune_configs, kernel.launch_metadata

    def keep_one(*args: Any) -> list[Any]:
        configs = prune(*args)
        return [configs[config % len(configs)]]

    def note(launched: Any, *args: Any) -> Any:
        kernels.append(launched)
        return describe(launched, *args)

    with (
        mock.patch.multiple(tuner, prune_configs=keep_one, _bench=lambda *_, **__: [1.0] * 3),
        mock.patch.object(kernel, "launch_metadata", note),
        flag_gems.adapted(),
    ):
        yield kernels


def _place(race: str) -> str:
    """Which bytes are hit first differs by layout."""
    return re.sub(r"\b\d+\b|0x\w+", "", race.splitlines()[0])


def _run(case: Case, inputs: list[Any], expected: list[Any], plugin: bool, config: int) -> Run:
    function, is_gap = pkgutil.resolve_name(case.name), False
    with (
        triton_ext.enabled(plugin),
        _launching(config) as kernels,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", simt.RaceWarning)
        try:
            fault = _difference(
                _results(lambda *xs: case.call(function, *xs), inputs), expected, case.tolerance
            )
        except Exception as error:
            fault = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
            is_gap = isinstance(error, simt.UnknownInstruction | simt.LaunchTooLarge)
    outcomes = {getattr(kernel.metadata, "triton_ext", "stock") for kernel in kernels}
    if not fault and outcomes != {"assigned" if plugin else "stock"}:
        fault = f"the kernels that ran were {' and '.join(sorted(outcomes)) or 'none'}"
    races = [str(warning.message) for warning in caught if warning.category is simt.RaceWarning]
    return Run(fault, is_gap, {_place(race): race for race in races}, kernels)


def judge(case: Case, config: int = 0) -> tuple[str, str, list[Any]]:
    """Return the verdict, what it rests on, and the kernels that were launched with the plugin."""
    torch.manual_seed(0)
    inputs = [make() for make in case.inputs]
    exact = [
        x.detach().double().requires_grad_(x.requires_grad) if x.is_floating_point() else x for x in inputs
    ]
    expected = _results(case.reference, exact)
    stock, ours = (_run(case, inputs, expected, plugin, config) for plugin in (False, True))
    if ours.is_gap:
        return GAP, ours.fault, ours.kernels
    if ours.fault and (stock.is_gap or not stock.fault):
        return WRONG, ours.fault, ours.kernels
    if new := [race for place, race in ours.races.items() if place not in stock.races]:
        return RACES, "\n".join(new), ours.kernels
    if ours.fault:
        return BOTH_WRONG, ours.fault, ours.kernels
    notes = [*ours.races.values(), *([f"stock: {stock.fault}"] if stock.fault else [])]
    return SHARED_RACE if ours.races else AGREES, "\n".join(notes), ours.kernels
