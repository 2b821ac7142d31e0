"""Time a trace on one multiprocessor (SM) of an H100. Each constant is a property of the chip, not a fit."""

import collections
import math
from typing import NamedTuple

import numpy as np

from . import multiprocessor
from .disassembly import Instruction, Program
from .launch import Launch
from .multiprocessor import Kind, Pipe, Steps
from .tracing import GLOBAL_LOADS, GLOBAL_STORES, Addresses, NotModelled, Trace, array_of

TARGET = "cuda:90"
SMS = 132
CYCLES_PER_US = 1850
DRAM_BYTES_PER_US = 3.05e6  # what a plain copy reaches
L2_BYTES_PER_CYCLE = 48  # for one SM
LAUNCH_US, BLOCK_US = 1.0, 0.0006
L1_LATENCY, L2_LATENCY, COLD_LATENCY, DRAM_LATENCY = 32, 280, 500, 620
L1_BYTES = 128e3
L2_BYTES = (20e6, 45e6)  # a second reading hits below the first, and misses above the second

_HALF_RATE = {"IADD3", "LOP3", "PLOP3", "SHF", "LEA", "PRMT", "SGXT", "IABS", "MOV", "CS2R", "P2R", "R2P"}
_HALF_RATE |= {"ISETP", "FSETP", "FSET", "HSETP2", "SEL", "FSEL", "FCHK", "F2FP", "I2FP"}
_HALF_RATE |= {"FMNMX", "IMNMX", "VIMNMX", "VIADDMNMX", "HMNMX2"}
_MULTIPLIER = {"IMAD", "HFMA2", "HADD2", "HMUL2", "DADD", "DMUL", "DFMA", "DSETP"}
_SPECIAL = {"MUFU", "I2F", "F2I", "F2F", "FRND", "POPC", "FLO", "BREV"}
_KINDS = {"BAR": Kind.BARRIER, "LDGDEPBAR": Kind.COMMIT, "DEPBAR": Kind.WAIT, "LDGSTS": Kind.ASYNC_LOAD}
_KINDS = dict.fromkeys(GLOBAL_LOADS, Kind.LOAD) | dict.fromkeys(GLOBAL_STORES, Kind.STORE) | _KINDS


class Estimate(NamedTuple):
    us: float
    bound: str  # the resource that is busy for most of the time
    instructions: int  # that one warp issues
    warps: int
    resident_blocks: int
    registers: int
    spilled_bytes: int
    shared_bytes: int
    barriers: int
    assumptions: list[str]


def floor_us(launch: Launch) -> float:
    return launch.floor_bytes / DRAM_BYTES_PER_US


def _shared_cycles(op: Instruction, addresses: Addresses | None) -> int:
    """Shared memory serves one word of each of its 32 banks a cycle."""
    if op.name in ("LDSM", "STSM"):
        return 4 if "4" in op.modifiers else 2 if "2" in op.modifiers else 1
    words = max(op.access_bytes // 4, 1)
    if addresses is None:
        return words
    return int(np.bincount(np.unique((addresses[:, None] >> 2) + np.arange(words)) % 32).max())


def _step(op: Instruction, trace: Trace) -> tuple[int, ...]:
    """Describe an instruction, but for its traffic with global memory."""
    pipe, cycles, latency = Pipe.FULL_RATE, 1, 30
    if op.name in _HALF_RATE:
        pipe, cycles = Pipe.HALF_RATE, 2
    elif op.name in _MULTIPLIER:
        pipe, cycles = Pipe.MULTIPLIER, 4 if {"WIDE", "HI"} & set(op.modifiers) else 2
    elif op.name in _SPECIAL:
        pipe, cycles, latency = Pipe.SPECIAL, 8, 18
    elif op.name in ("SHFL", "REDUX"):
        pipe, latency = Pipe.LOAD_STORE, 23
    elif op.name in ("LDS", "STS", "LDSM", "STSM", "LDL", "STL"):
        pipe, cycles, latency = Pipe.LOAD_STORE, _shared_cycles(op, trace.shared.get(op.address)), 26
    elif op.name in GLOBAL_LOADS | GLOBAL_STORES:
        pipe = Pipe.LOAD_STORE
    pending = int(op.operands[1], 16) if op.name == "DEPBAR" else 0
    scheduling = (getattr(op, name) for name in multiprocessor.SCHEDULING)
    return (*scheduling, pipe, _KINDS.get(op.name, Kind.PLAIN), pending, cycles, latency, 0, 0)


class _Occupancy:
    def __init__(self, launch: Launch, registers: int, warps: int, shared_bytes: int) -> None:
        self.warps, self.blocks = warps, math.prod(launch.grid)
        self.per_sm = math.ceil(self.blocks / SMS)
        by_registers = 4 * (512 // (8 * math.ceil(registers / 8))) // warps
        by_shared = 228 * 1024 // (shared_bytes + 1024)
        self.resident = min(32, 64 // warps, by_registers, by_shared, self.per_sm)
        if not self.resident:
            raise NotModelled("a block does not fit on an SM")


def _cached_arrays(trace: Trace, launch: Launch, occupancy: _Occupancy) -> set[int]:
    """Return the arrays that are far smaller than the largest, or that many blocks read alike."""
    reached: dict[int, set[int]] = collections.defaultdict(set)
    traffic: collections.Counter[int] = collections.Counter()
    for place, (_, addresses) in trace.accesses.items():
        if addresses is None:
            continue
        number, size = array_of(addresses), trace.instructions[place].access_bytes
        if int(addresses[0]) not in reached[number]:
            reached[number].add(int(addresses[0]))
            traffic[number] += len(set(addresses.tolist())) * size * occupancy.blocks
    sizes = launch.array_bytes
    used = {number: min(sizes[number], traffic[number] * occupancy.warps) for number in traffic}
    return {n for n in traffic if 48 * used[n] < max(used.values()) or traffic[n] >= 4 * sizes[n]}


def _add_memory(steps: Steps, trace: Trace, launch: Launch, occupancy: _Occupancy) -> None:
    """Give each global access its cycles in the load-store unit, its latency, and its L2 and DRAM bytes."""
    cached = _cached_arrays(trace, launch, occupancy)
    last_seen: dict[int, int] = {}
    fetched_sectors: set[int] = set()
    loaded = 0
    missed_again = np.zeros(len(steps))
    for place, (lanes, addresses) in trace.accesses.items():
        step, size = steps[place], trace.instructions[place].access_bytes
        if addresses is None:  # a place of its own, outside every array
            addresses = (place << 10) + size * np.arange(lanes)
        useful = len(set(addresses.tolist())) * size
        sectors = set((addresses >> 5).tolist())
        step["pipe_cycles"] = max(len({sector >> 2 for sector in sectors}), lanes * size / 128, 2)
        first, last = last_seen.get(int(addresses[0])), last_seen.get(int(addresses[-1]))
        latency, dram, l2 = float(L1_LATENCY), 0.0, 32 * len(sectors)
        if step["kind"] == Kind.STORE:
            # What one lane stores is as a rule stored by one warp of the block.
            dram = useful / (occupancy.warps if lanes == 1 else 1)
        elif array_of(addresses) in cached:
            if first is not None or (occupancy.per_sm > 2 * occupancy.resident and useful > size):
                l2 = 0
            else:
                latency = COLD_LATENCY if occupancy.per_sm == occupancy.resident else L2_LATENCY
        elif first is not None and last is not None:
            # A second reading. The caches must hold what every resident warp has loaded since the first.
            between = (loaded - first) * occupancy.warps * occupancy.resident
            if between < L1_BYTES:
                l2 = 0
            else:
                misses = float(np.interp(between * min(SMS, occupancy.blocks), L2_BYTES, (0, 1)))
                latency = L2_LATENCY + (DRAM_LATENCY - L2_LATENCY) * misses
                missed_again[place] = useful * misses
        else:
            latency, dram, l2 = DRAM_LATENCY, useful, 32 * len(sectors - fetched_sectors)
        step["latency"], step["dram_bytes"], step["l2_bytes"] = latency, dram, l2
        last_seen.update(dict.fromkeys((addresses[:, None] + np.arange(0, size, 2)).ravel().tolist(), loaded))
        if step["kind"] != Kind.STORE:
            fetched_sectors |= sectors
            loaded += useful * (array_of(addresses) not in cached)
    # Other warps may be masked, or share this one's data. All together they move the compulsory bytes.
    if total := steps["dram_bytes"].sum(dtype=float):
        steps["dram_bytes"] *= launch.floor_bytes / occupancy.blocks / occupancy.warps / total
    steps["dram_bytes"] += missed_again


def _cycles(steps: Steps, occupancy: _Occupancy) -> float:
    dram_rate = DRAM_BYTES_PER_US / CYCLES_PER_US / (occupancy.blocks / occupancy.per_sm)
    resident = occupancy.resident

    def run(blocks: int) -> float:
        return multiprocessor.replay(steps, occupancy.warps, resident, blocks, dram_rate, L2_BYTES_PER_CYCLE)

    if occupancy.per_sm <= 6 * resident:
        return run(occupancy.per_sm)
    # Beyond six waves, each block costs what one of the last four waves did.
    two, six = run(2 * resident), run(6 * resident)
    return six + (six - two) / (4 * resident) * (occupancy.per_sm - 6 * resident)


def most_instructions(launch: Launch, warps: int, us: float) -> float:
    """A longer trace surely takes more than this time, since four schedulers each issue one a cycle."""
    return us * CYCLES_PER_US / max(warps * math.ceil(math.prod(launch.grid) / SMS) / 4, 1)


def plain_bound(busy_us: float, least_us: float) -> str:
    """Name what bounds a launch that is very short or near its floor, which is `least_us`."""
    return "launch" if busy_us < 2 * LAUNCH_US else "memory" if least_us > 0.85 * busy_us else ""


def _bound(steps: Steps, launch: Launch, occupancy: _Occupancy, busy_us: float) -> str:
    """Name the resource that is busy for most of the time, if one is."""
    if plain := plain_bound(busy_us, floor_us(launch)):
        return plain
    per_sm = occupancy.warps * occupancy.per_sm / CYCLES_PER_US
    pipes = np.bincount(steps["pipe"], steps["pipe_cycles"], minlength=len(Pipe)) * per_sm
    dram_us = steps["dram_bytes"].sum(dtype=float) * occupancy.warps * occupancy.blocks / DRAM_BYTES_PER_US
    needs = {
        "second reading": dram_us if dram_us > 1.1 * floor_us(launch) else 0,
        "issue": len(steps) * per_sm / 4,
        "half-rate issue": max(pipes[Pipe.HALF_RATE], pipes[Pipe.MULTIPLIER]) / 4,
        "special functions": pipes[Pipe.SPECIAL] / 4,
        "load-store unit": pipes[Pipe.LOAD_STORE],
        "L2": steps["l2_bytes"].sum(dtype=float) * per_sm / L2_BYTES_PER_CYCLE,
        "block starts": occupancy.blocks * BLOCK_US,
    }
    busiest = max(needs, key=needs.__getitem__)
    return busiest if needs[busiest] > 0.65 * busy_us else "latency"


def estimate(program: Program, trace: Trace, launch: Launch, warps: int, shared_bytes: int) -> Estimate:
    """Return a launch's microseconds, what bounds it, and the counts behind them."""
    occupancy = _Occupancy(launch, program.registers, warps, shared_bytes)
    order = {address: row for row, address in enumerate(program.code)}
    table = np.array([_step(op, trace) for op in program.code.values()], multiprocessor.STEP)
    steps = table[[order[op.address] for op in trace.instructions]]
    _add_memory(steps, trace, launch, occupancy)
    busy_us = max(_cycles(steps, occupancy) / CYCLES_PER_US, occupancy.blocks * BLOCK_US, floor_us(launch))
    return Estimate(
        us=round(busy_us + LAUNCH_US, 3),
        bound=_bound(steps, launch, occupancy, busy_us),
        instructions=len(steps),
        warps=warps,
        resident_blocks=occupancy.resident,
        registers=program.registers,
        spilled_bytes=program.spilled_bytes,
        shared_bytes=shared_bytes,
        barriers=int((steps["kind"] == Kind.BARRIER).sum()),
        assumptions=sorted(trace.assumptions),
    )
