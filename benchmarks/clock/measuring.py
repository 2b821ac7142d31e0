"""Compiles launches in worker processes, traces each cubin, and times the trace."""

import faulthandler
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from benchmarks.clock.cache import remembered
from benchmarks.clock.launches import Launch
from triton_ext import TritonExtError
from triton_ext.cli.worker import Workers
from triton_ext.sass.disassembly import disassemble
from triton_ext.sass.model import CYCLES_PER_US, TARGET, Estimate, estimate
from triton_ext.sass.tracing import LIMIT, NotModelled, TooLong, follow
from triton_ext.trials import recorded

_TIMEOUT_SECONDS = 300


class Untimed(NamedTuple):
    kind: str  # "not modelled" or "failed"
    reason: str
    at_least_us: float = 0.0


Result = Estimate | Untimed


def compile_launch(launch: Launch, ours: bool, cache: Path) -> Any:
    """Stock's code is kept between runs. Ours is what changes, so it is always compiled."""
    with tempfile.TemporaryDirectory() as scratch:
        variables = {
            # Line numbers would put the file's path into the cubin, and so into its key.
            "TRITON_DISABLE_LINE_INFO": "1",
            "TRITON_CACHE_DIR": scratch if ours else str(cache / "stock"),
            "TRITON_ALWAYS_COMPILE": "0",
        }
        with mock.patch.dict(os.environ, variables):
            # A fallback would be timed as ours.
            return recorded.launch_of(launch.ttir, launch.record).compile(TARGET, ours, strict=True)


def measure(launch: Launch, ours: bool, cache: Path) -> Result:
    kernel = compile_launch(launch, ours, cache)
    cubin, warps, shared_bytes = kernel.asm["cubin"], kernel.metadata.num_warps, kernel.metadata.shared
    types = [kind for kind in kernel.src.signature.values() if kind != "constexpr"]

    def compute() -> Result:
        program = disassemble(cubin)
        try:
            return estimate(program, follow(program, launch, types, warps), launch, warps, shared_bytes)
        except NotModelled as reason:
            # A warp issues at most one instruction a cycle.
            at_least_us = LIMIT / CYCLES_PER_US if isinstance(reason, TooLong) else 0.0
            return Untimed("not modelled", str(reason), at_least_us)

    given = launch.grid, launch.record["arrays"], launch.record["arguments"], launch.floor_bytes
    found = remembered(cache / "times", (cubin, warps, shared_bytes, given), compute)
    return Untimed(*found) if isinstance(found[0], str) else Estimate(*found)


def _measure_in_time(launch: Launch, ours: bool, cache: Path) -> Result:
    faulthandler.dump_traceback_later(_TIMEOUT_SECONDS, exit=True)
    try:
        return measure(launch, ours, cache)
    finally:
        faulthandler.cancel_dump_traceback_later()


def measure_all(launches: Sequence[Launch], ours: bool, cache: Path, jobs: int) -> list[Result]:
    """A worker that crashes or hangs fails one launch, and is replaced."""
    with Workers(jobs) as pool:
        tasks = [(launch, ours, cache) for launch in launches]
        results = pool.map(_measure_in_time, tasks, "ours" if ours else "stock")
    return [Untimed("failed", str(each)) if isinstance(each, TritonExtError) else each for each in results]
