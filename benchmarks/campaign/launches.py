"""Compiles the candidates of one launch, times them in one turn, and judges each against stock."""

import contextlib
import functools
import math
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import triton

from benchmarks.campaign import candidates
from benchmarks.campaign.candidates import Compiled
from benchmarks.campaign.journal import Entry
from benchmarks.clock.launches import of_problem
from benchmarks.gpu_workers import turn
from benchmarks.pairs import PAIRS
from triton_ext import host
from triton_ext.launches import code, rounds
from triton_ext.launches.copies import synchronize
from triton_ext.measure import machine_code
from triton_ext.simt import virtual_gpu
from triton_ext.trials import clock, judging, noise, recorded, replaying, sides
from triton_ext.trials.saved import SavedLaunch

_MOST_ROUNDS, _ROUNDS_SECONDS = 60, 0.15
"""The shortest launches need the most rounds, and get them."""
_KEPT_BYTES = 2 << 30
"""What a worker's allocator may hold between turns."""
_SHARED_TURN_BYTES = 512 << 20
"""Larger launches are judged one at a time, or the workers' copies would not fit on the device."""
_JUDGING_TURNS = 4
"""Judging runs each candidate many times and beside other work, so it gets this many turns' time."""


class Source(NamedTuple):
    """Where a launch comes from. The worker opens it."""

    name: str
    open: Callable[[], tuple[SavedLaunch, recorded.Record]]
    weight: float
    is_own: bool
    """Whether its code is the project's to store."""


class Device(NamedTuple):
    virtual_target: str | None
    turn_seconds: int


def _open_file(path: Path) -> tuple[SavedLaunch, recorded.Record]:
    return replaying.load(path), {} if path.is_dir() else recorded.read(path.with_suffix(".json"))


def _floor_bytes(launch: SavedLaunch, record: recorded.Record) -> int:
    return int(record.get("floor_bytes") or launch.size)


def of_file(name: str, path: Path, is_own: bool) -> Source:
    """It weighs as much as the bytes that it moves in one step of its model."""
    launch, record = _open_file(path)
    weight = record.get("launches", 1) * _floor_bytes(launch, record)
    return Source(name, functools.partial(_open_file, path), weight, is_own)


def _open_pair(number: int, side: str, is_small: bool) -> tuple[SavedLaunch, recorded.Record]:
    pair = PAIRS[number]
    name = pair.name + "_by_hand" * (side == "ideal")
    made = of_problem("", name, pair.problem(side, is_small), num_warps=pair.warps(side), disjoint=True)
    return recorded.launch_of(made.ttir, made.record), made.record


def of_pairs(is_small: bool) -> list[Source]:
    """They are few, and come before every other launch."""
    return [
        Source(
            f"pairs/{pair.name}{suffix}",
            functools.partial(_open_pair, number, side, is_small),
            math.inf,
            True,
        )
        for number, pair in enumerate(PAIRS)
        for side, suffix in (("written", ""), ("ideal", "_by_hand"))
    ]


def _time(launch: SavedLaunch, compiled: Sequence[Compiled], gpu: clock.Gpu) -> list[rounds.Rounds]:
    """Stock's code runs again at the end, which shows the clock's noise."""
    values, stock = launch.values(gpu.device), compiled[0].kernel
    for each in compiled:
        copies = sides.Sides(stock, each.kernel).copy_arguments(values, None)
        try:
            sides.launch(each.kernel, launch.grid, copies.values)
            synchronize()
        except Exception as error:
            raise RuntimeError(f"the candidate {each.name} fails: {error}") from None
        del copies
    kernels = [*(each.kernel for each in compiled), stock]
    timed = [clock.Launch(kernel, launch.grid, values) for kernel in kernels]
    return clock.time_launches(
        timed, rounds.ROUNDS if gpu.is_virtual else _MOST_ROUNDS, warm=True, seconds=_ROUNDS_SECONDS
    )


def _judge(launch: SavedLaunch, compiled: Sequence[Compiled], gpu: clock.Gpu) -> list[judging.Finding]:
    values, stock = launch.values(gpu.device), compiled[0].kernel
    findings = [
        judging.judge(sides.Sides(stock, each.kernel), launch.grid, values, None) for each in compiled[1:]
    ]
    # The judge makes a verdict of a fault, but the next launch needs a context that works.
    synchronize()
    return findings


def _release(gpu: clock.Gpu) -> None:
    if not gpu.is_virtual and (cuda := sys.modules["torch"].cuda).memory_reserved() > _KEPT_BYTES:
        cuda.empty_cache()


def _times(stock: rounds.Rounds, own: rounds.Rounds) -> Entry:
    """The clock estimates a time from its difference to stock's in each round."""
    found: Entry = {"rounds": {}}
    for cache, theirs, times in zip(own._fields, stock, own, strict=True):
        found[cache] = round(rounds.compare(theirs, times).ours, 3)
        found["rounds"][cache] = [round(time, 3) for time in times]
    return found


def _prepare(launch: SavedLaunch, compiled: Sequence[Compiled]) -> None:
    """Do before the turns all that takes no device: even a shared turn keeps every timing waiting."""
    kernels = [each.kernel for each in compiled]
    # If the judge's kernel does not compile, its verdict says so.
    with contextlib.suppress(Exception):
        kernels += filter(None, [len(kernels) > 1 and noise.noisy_kernel(kernels[0], True)])
    # Building a launcher may run a C compiler.
    for kernel in kernels:
        triton.runtime.driver.active.launcher_cls(kernel.src, kernel.metadata)
    for array in launch.arrays:
        array.content()


def _run(launch: SavedLaunch, compiled: Sequence[Compiled], gpu: clock.Gpu, seconds: int) -> list[Entry]:
    """Return what is stored of each candidate, but for its code."""
    entries: list[Entry] = [
        {
            "name": each.name,
            "code": code.traits(each.kernel).code[:12],
            "warps": each.kernel.metadata.num_warps,
            "least_grid": each.least_grid,
            "counts": machine_code.measure(each.kernel),
        }
        for each in compiled
    ]
    _prepare(launch, compiled)
    with turn(seconds):
        *times, again = _time(launch, compiled, gpu)
        _release(gpu)
    for entry, own in zip(entries, times, strict=True):
        entry |= _times(times[0], own)
    entries[0]["again"] = _times(times[0], again)
    if len(compiled) > 1:
        with turn(seconds * _JUDGING_TURNS, is_shared=launch.size <= _SHARED_TURN_BYTES):
            findings = _judge(launch, compiled, gpu)
            _release(gpu)
        for entry, found in zip(entries[1:], findings, strict=True):
            entry |= {
                "verdict": str(found.verdict),
                "largest_error": found.error and f"{found.error.size:.3g}",
            }
    return entries


@functools.cache
def _open_device(target: str | None) -> tuple[clock.Gpu, Any]:
    """A virtual GPU lasts for as long as the second of these is kept."""
    stack = contextlib.ExitStack()
    if target:
        stack.enter_context(virtual_gpu(target))
    with turn(is_shared=True):
        gpu = clock.find_gpu()
        synchronize()
    return gpu, stack


def measure(source: Source, device: Device, with_others: bool) -> Entry:
    """A saved launch that has no other candidates is left to the step before."""
    launch, record = source.open()
    gpu, _ = _open_device(device.virtual_target)
    compiled, chosen = candidates.compile_all(launch, gpu.target, with_others)
    if (
        with_others
        and math.isfinite(source.weight)
        and {each.name for each in compiled} <= {candidates.STOCK, chosen}
    ):
        return {}
    entries = _run(launch, compiled, gpu, device.turn_seconds)
    found = {
        "launch": source.name,
        "kernel": record.get("kernel", launch.name),
        # Inductor numbers the kernels that it makes of the same operators.
        "family": re.sub(r"_(\d+|written|ideal)$", "", launch.name),
        "grid": launch.grid,
        "launches": record.get("launches", 1),
        "floor_bytes": _floor_bytes(launch, record),
        "host": host.RELEASE,
        "chosen": chosen,
        "candidates": entries,
    }
    if source.is_own:
        found |= {"ttir": launch.ttir, "record": record}
        for entry, each in zip(entries, compiled, strict=True):
            entry["ttgir"] = each.ttgir
    return found
