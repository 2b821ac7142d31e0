"""What the clock times: a recorded launch, or one of a kernel on NumPy arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.pairs.pair import Pair
from examples.kernels.arrays import BF16, Array
from examples.kernels.problem import Problem
from triton_ext import host
from triton_ext.core import files
from triton_ext.sass import launch as sass
from triton_ext.sass.model import TARGET
from triton_ext.simt.compiler import specialise
from triton_ext.trials import contents, recorded

PAIRS_GROUP = "pairs"


@dataclass(frozen=True)
class Launch(sass.Launch):
    group: str
    name: str


def read(ttir: Path) -> Launch:
    """Its folder is its group."""
    return Launch(
        files.read(str(ttir)), recorded.read(ttir.with_suffix(".json")), ttir.parent.name, ttir.stem
    )


def _describe(array: Array) -> dict[str, Any]:
    """The clock follows integers, and never needs the values of floats."""
    found = {"dtype": "bfloat16" if array.dtype == BF16 else array.dtype.name, "size": array.size}
    if array.dtype == BF16 or array.dtype.kind == "f":
        return found | {"range": [-1.0, 1.0]}
    if array.size <= contents.KEPT_WHOLE:
        return found | {"values": array.ravel().tolist()}
    return found | {"range": [int(array.min()), int(array.max())]}


def of_problem(group: str, name: str, problem: Problem, **settings: Any) -> Launch:
    """`settings` are entries of the record, such as `num_warps`."""
    source = specialise(problem.kernel, problem.arguments, TARGET)
    values = [problem.arguments[name] for name, kind in source.signature.items() if kind != "constexpr"]
    arrays = {id(value): value for value in values if isinstance(value, np.ndarray)}
    record = {
        "kernel": name,
        "num_warps": 4,
        "num_stages": 1,
        "enable_fp_fusion": True,
        "disjoint": False,
        "grid": problem.grid(problem.arguments),
        "arrays": list(map(_describe, arrays.values())),
        "arguments": [
            {"array": list(arrays).index(id(value)), "offset": 0} if id(value) in arrays else value
            for value in values
        ],
    } | settings
    return Launch(
        host.front_end(source, host.gpu_target(TARGET), recorded.options_of(record)), record, group, name
    )


def of_pair(pair: Pair, side: str) -> Launch:
    """As inductor's kernels do, a pair declares that its arrays are disjoint."""
    return of_problem(PAIRS_GROUP, pair.name, pair.problem(side), num_warps=pair.warps(side), disjoint=True)
