"""Runs a kernel on the executor, and tells which of our rewrites took it."""

from typing import Any, NamedTuple

import numpy as np
import pytest

from examples.kernels.arrays import map_arrays
from examples.modes import layouts
from support.stage_passes import watch
from triton_ext import simt
from triton_ext.compiler.passes import REWRITES


class Trial(NamedTuple):
    out: np.ndarray
    """The argument of that name, afterwards."""
    ttgir: str
    rewrites: set[str]


def run(kernel: Any, arguments: dict[str, Any], target: str, mode: str = "cheapest", **options: Any) -> Trial:
    """Launch one block on copies of the arguments. A race raises."""
    copies = map_arrays(arguments, np.copy)
    with layouts(mode), pytest.MonkeyPatch.context() as monkeypatch:
        calls = watch(monkeypatch)
        program = simt.compile_kernel(kernel, copies, target, **options)
    simt.execute(program, (1,), copies)
    return Trial(
        copies["out"], program.ttgir, {name for _, report in calls for name in REWRITES if report.get(name)}
    )
