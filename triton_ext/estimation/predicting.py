"""Compiles one configuration of a launch both ways, and has both models time it. This runs in a worker."""

import functools
import json
import math
import os
from typing import Any, NamedTuple
from unittest import mock

from .. import host
from ..compiler.stage import STOCK_COMPILES
from ..core import gpu_files, settings, switch
from ..host.assembly import registers_of
from ..measure.predictions import forecast_of
from ..report.estimates import GUESSED_TRIP_COUNT
from ..sass import model, tracing
from ..sass.disassembly import disassemble
from ..sass.launch import Launch
from ..trials import recorded
from . import counting

_COPY_SHARE = 0.91
"""A plain copy reaches this share of an H100's nominal bandwidth. Other GPUs are taken to do the same."""
_BOUNDS = {"DRAM": "memory", "instructions": "issue", "half-rate unit": "half-rate issue"}
"""The clock's words for the cost model's."""


class Gpu(NamedTuple):
    target: str
    name: str
    clock_mhz: float
    bytes_per_us: float
    use: str
    """The start of a pipeline that applies TRITON_EXT_GPU, if that is set."""

    @staticmethod
    def of(target: str) -> "Gpu":
        use = gpu_files.passes_for(settings.current().gpu, target)
        found = gpu_files.describe(target, use)
        rate = found["speeds"]["memory_gb_per_s"] * 1e3 * (1 if use else _COPY_SHARE)
        return Gpu(target, found["name"], found["speeds"]["clock_mhz"], rate, use)

    @property
    def has_clock(self) -> bool:
        """The clock is of an H100, and takes no other GPU's figures."""
        return self.target == model.TARGET and not self.use


class Time(NamedTuple):
    us: float
    bound: str
    assumptions: tuple[str, ...] = ()


class Side(NamedTuple):
    """One compiler's code for one configuration."""

    obstacle: str = ""
    """Why it cannot launch. It then has no times."""
    registers: int = 0
    by_cost_model: Time | None = None
    by_clock: Time | None = None
    """None where the clock does not apply, and endless if its trace was cut as slower than was asked for."""

    @property
    def trusts_clock(self) -> bool:
        """It is the better model, but it takes an atomic for a plain access, and is then often too quick."""
        if not (self.by_clock and self.by_cost_model):
            return False
        return (
            tracing.PLAIN_ATOMICS not in self.by_clock.assumptions
            or self.by_clock.us >= self.by_cost_model.us
        )


class Sides(NamedTuple):
    stock: Side
    ours: Side
    have_same_code: bool = False


def by_cost_model(kernel: Any, launch: Launch, gpu: Gpu) -> Side:
    registers = registers_of(kernel.asm)
    prediction, knows_trip_counts = counting.cost(launch, kernel.asm["ttgir"], registers, gpu.use)
    forecast = forecast_of(kernel, prediction)
    if forecast.obstacle:
        return Side(forecast.obstacle)
    blocks, estimate = math.prod(launch.grid) * kernel.metadata.num_ctas, forecast.estimate
    in_turn = math.ceil(blocks / prediction.multiprocessors)
    floor_us = launch.floor_bytes / gpu.bytes_per_us
    busy_us = max(in_turn * estimate.cycles_on(blocks, estimate.full_gpu) / gpu.clock_mhz, floor_us)
    bound = (
        model.plain_bound(busy_us, floor_us)
        or (estimate.full_gpu if in_turn > 1 else prediction.one_wave).bound
    )
    assumptions = () if knows_trip_counts else (GUESSED_TRIP_COUNT,)
    return Side("", registers.used, Time(busy_us + model.LAUNCH_US, _BOUNDS.get(bound, bound), assumptions))


def _by_clock(kernel: Any, launch: Launch, below_us: float) -> Time | None:
    warps, types = kernel.metadata.num_warps, list(kernel.src.signature.values())
    if kernel.metadata.num_ctas > 1 or any(kind.startswith("tensordesc") for kind in types):
        return None
    program = disassemble(kernel.asm["cubin"])
    limit = model.most_instructions(launch, warps, below_us)
    try:
        trace = tracing.follow(program, launch, types, warps, min(limit, tracing.LIMIT))
        found = model.estimate(program, trace, launch, warps, kernel.metadata.shared)
    except tracing.NotModelled as reason:
        return Time(math.inf, "") if isinstance(reason, tracing.TooLong) and limit < tracing.LIMIT else None
    return Time(found.us, found.bound, tuple(found.assumptions))


def _time(kernel: Any, launch: Launch, gpu: Gpu, below_us: float) -> Side:
    side = by_cost_model(kernel, launch, gpu)
    if side.obstacle or not gpu.has_clock:
        return side
    return side._replace(by_clock=_by_clock(kernel, launch, below_us))


def _is_stocks(ours: Any, launch: Launch, target: str) -> bool:
    """Stock's first stage is a small part of its compile, and the plugin leaves most kernels as they are."""
    stocks, own = (host.parse(text, host.new_context()) for text in (launch.ttir, ours.asm["ttgir"]))
    with switch.pinned(None):
        stocks = host.lower(stocks, host.gpu_target(target), recorded.options_of(launch.record), "ttgir")
    return bool(stocks.str_nodebug() == own.str_nodebug())


@functools.lru_cache(maxsize=256)
def _compile(ttir: str, record: str, target: str) -> tuple[Any, Any]:
    """Return stock's kernel, or None if stock cannot compile it, and ours."""
    launch = Launch(ttir, json.loads(record))
    saved = recorded.launch_of(ttir, launch.record)
    # Line numbers slow the assembler, and change no instruction.
    with mock.patch.dict(os.environ, TRITON_DISABLE_LINE_INFO="1"):
        ours = saved.compile(target, ours=True, strict=False)
        if not getattr(ours.metadata, STOCK_COMPILES, True):
            return None, ours
        return ours if _is_stocks(ours, launch, target) else saved.compile(target, ours=False), ours


def _kernels(launch: Launch, target: str) -> tuple[Any, Any]:
    """Launches of other sizes share the code."""
    signature = launch.record["signature"]
    arguments = [{"base": None} if kind.startswith("tensordesc") else 0 for _, kind in signature]
    plain = launch.record | {"grid": [1], "arrays": [], "arguments": arguments, "floor_bytes": 0}
    return _compile(launch.ttir, json.dumps(plain), target)


def predict(launch: Launch, gpu: Gpu, below_us: float) -> Sides:
    """The clock gives up on code that surely takes longer than `below_us`."""
    stock, ours = _kernels(launch, gpu.target)
    own = _time(ours, launch, gpu, below_us)
    if stock is ours:
        return Sides(own, own, True)
    return Sides(_time(stock, launch, gpu, below_us) if stock else Side("stock cannot compile it"), own)
