"""Write the launches that inductor would make on an H100 for full-size models, for `benchmarks.clock`.

It needs torch's CUDA build, and no GPU. Each kernel is written once for each configuration that inductor
would time.
"""

import argparse
import math
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from benchmarks.clock import cache
from benchmarks.clock.launches import Launch
from benchmarks.clock.measuring import compile_launch
from benchmarks.dry_run import Call, calls_of
from benchmarks.full_size import CLASSES, GROUPS
from benchmarks.inductor_kernels import stop_before_compiling, ttir_of
from examples.models import Model
from triton_ext import TritonExtError
from triton_ext.core import files
from triton_ext.measure import machine_code
from triton_ext.trials import recorded

# The integers in these models are labels and tokens, and the places of maxima in windows of 3 by 3.
# Places 4 and 5 never fall on a window's padding.
_RANGES = {torch.int64: [0, CLASSES - 1], torch.int8: [4, 5], torch.bool: [0, 1]}


def _named(call: Call) -> dict[str, Any]:
    """The block sizes follow the values, and a configuration gives those."""
    return dict(zip(call.kernel.fn.arg_names, call.values, strict=False))


def _extents(call: Call) -> list[int]:
    return [value for name, value in _named(call).items() if name.endswith("numel")]


def floor_bytes(call: Call) -> int:
    """Count each element once if the kernel reads what it held before, and once if the kernel writes it."""
    total, points = 0, math.prod(_extents(call))
    for name, tensor in _named(call).items():
        if isinstance(tensor, torch.Tensor):
            accesses = re.findall(rf"tl\.(load|store|atomic)\w*\({name}\b", call.kernel.fn.src)
            loads = accesses.count("load")
            counts = (loads if accesses[:1] == ["load"] else 0), len(accesses) - loads
            elements = math.prod(
                size for size, step in zip(tensor.shape, tensor.stride(), strict=True) if step
            )
            # A gather or a slice reaches only a part of its array.
            total += sum(min(elements, count * points) for count in counts) * tensor.element_size()
    return total


def _describe_array(tensor: Any) -> dict[str, Any]:
    return {
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "size": tensor.untyped_storage().nbytes() // tensor.element_size(),
        "range": [0.25, 2.0] if tensor.is_floating_point() else _RANGES[tensor.dtype],
    }


def _describe_arguments(call: Call) -> recorded.Record:
    arrays: dict[Any, dict[str, Any]] = {}
    arguments = []
    for name, value in _named(call).items():
        if isinstance(value, torch.Tensor):
            arrays.setdefault(storage := value.untyped_storage(), _describe_array(value))
            offset = value.storage_offset() * value.element_size()
            arguments.append({"array": list(arrays).index(storage), "offset": offset})
        elif call.kernel.triton_meta["signature"][name] != "constexpr":
            arguments.append(value)
    return {"arrays": list(arrays.values()), "arguments": arguments}


def _launch(call: Call, config: Any, common: recorded.Record) -> Launch:
    from torch._inductor.runtime.triton_heuristics import GridExpr

    kernel = call.kernel
    options = kernel._create_compile_options(config, kernel._create_compile_meta(config))
    record = common | {name: options.get(name, True) for name in recorded.OPTIONS}
    record["grid"] = GridExpr.from_meta(kernel.inductor_meta, config).eval_slow(_named(call))
    return Launch("", common["kernel"], ttir_of(kernel, config), record)


def _configurations(call: Call, common: recorded.Record, folder: Path) -> list[Launch]:
    """Inductor adds one with half the block of a looped reduction, if stock's registers limit occupancy."""
    kernel = call.kernel
    launches = [_launch(call, config, common) for config in kernel.configs]
    if kernel.heuristic_type.name == "REDUCTION":
        counts = (machine_code.measure(compile_launch(launch, False, folder)) for launch in launches)
        results = [
            SimpleNamespace(config=config, kernel=SimpleNamespace(n_regs=found["registers"]))
            for config, found in zip(kernel.configs, counts, strict=True)
        ]

        def add(config: Any) -> Any:
            launches.append(_launch(call, config, common))
            return SimpleNamespace(config=config, kernel=None)

        with mock.patch.multiple(kernel, compile_results=results, _precompile_config=add):
            kernel._dynamic_scale_rblock()
    return launches


def launches_of(name: str, model: Model, folder: Path) -> Iterator[Launch]:
    """`folder` is the clock's cache. Call `stop_before_compiling` first."""
    distinct: dict[str, tuple[Call, recorded.Record]] = {}
    for call in calls_of(model):
        arguments = _describe_arguments(call)
        # Kernels of one text have different names where they come from different operators.
        text = call.kernel.fn.src.replace(call.kernel.fn.__name__, "")
        kind = call.kernel.fn.__name__.split("_")[1]
        shape = "x".join(map(str, _extents(call)))
        kernel = f"{name}_{kind}_{shape}_{recorded.digest(text, arguments)}"
        record = {"kernel": kernel, **arguments, "disjoint": True, "floor_bytes": floor_bytes(call)}
        distinct.setdefault(kernel, (call, record | {"launches": 0}))[1]["launches"] += 1
    for call, record in distinct.values():
        yield from _configurations(call, record, folder)


def _write_group(group: str, folder: Path) -> None:
    from torch._inductor import config

    # Inductor would otherwise turn every convolution channels-last.
    with files.drafting(folder) as draft, config.patch(layout_optimization=group != "resnet50"):
        draft.mkdir()
        for name, build in GROUPS[group].items():
            with torch.device("meta"):
                model = build()
            for launch in launches_of(name, model, cache.USUAL_FOLDER):
                recorded.save(draft, launch.ttir, launch.record)
        shutil.rmtree(folder, ignore_errors=True)
    print(f"{len(list(folder.glob('*.ttir')))} launches in {folder}", flush=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inductor_launches", description=__doc__)
    parser.add_argument("folder", metavar="OUT_DIR", type=Path, help="each group replaces its folder in here")
    parser.add_argument("--group", action="append", choices=GROUPS, help="repeatable (default: all)")
    options = parser.parse_args(argv)
    if not torch.version.cuda:
        sys.exit(f"torch {torch.__version__} is not a CUDA build, and only those generate GPU kernels")
    stop_before_compiling()
    try:
        for group in options.group or GROUPS:
            _write_group(group, options.folder / group)
    except (OSError, TritonExtError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
