"""Finds the fences that Hopper's asynchronous units lack.

TMA and `wgmma` reach shared memory through the *async proxy*, and all else through the *generic* one. Where
an asynchronous access follows a generic one and either writes, `fence.proxy.async` must come between. The
other way round, the wait for the asynchronous work is enough, and `in_flight` checks that.
"""

import re
from collections.abc import Callable

import numpy as np

from .. import source_lines
from ..arrays import Array
from ..errors import Race
from ..in_flight import WORD_BYTES, word_rows
from ..machine import Machine
from ..memory import Access
from ..parser import Instruction
from ..values import Value

# These match the names of statements, and of LLVM's intrinsics too.
_PROXY_FENCE = re.compile(r"fence\.proxy\.async(\.global|\.shared(?:::|_)(?:cta|cluster))?")
_TENSOR_MAP_FENCE = re.compile(
    r"fence\.proxy\.tensormap(::|_)generic(\.(acquire|release))?(\.(cta|gpu|sys))?"
)
_VERBS = {"read": "read", "write": "written"}


def _report(machine: Machine, fault: str, *sides: tuple[str, Instruction | None]) -> None:
    """Only the first is reported, since one missing fence shows at every turn of its loop."""
    handler, machine.on_missing_fence = machine.on_missing_fence, None
    if handler:
        lines = (f"\n  {who}{source_lines.describe(machine.llir, instruction)}" for who, instruction in sides)
        handler(Race(fault + "".join(lines)))


class Proxies:
    """A machine's unit. Generic accesses are numbered, and each word keeps its last write's and read's.

    A fence in any thread counts for its whole program: Triton puts it on either side of the barrier.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine, self._last = machine, dict[str, Array]()
        self._instructions: list[Instruction | None] = [None]
        self._fenced = np.zeros(machine.threads.programs, np.int32)  # the last access before each's fence
        machine.shared.observers.append(self._observe)

    def watch(self, *kinds: str) -> None:
        """Keep the generic accesses of these kinds, since the kernel has an instruction that they concern."""
        for kind in set(kinds) - self._last.keys():
            self._last[kind] = np.zeros(self._machine.shared.region.size // WORD_BYTES, np.int32)

    def fence(self, guard: Array | None) -> None:
        threads = self._machine.threads
        arrived = threads.guarded(guard).reshape(threads.programs, -1).any(axis=1)
        self._fenced[arrived] = len(self._instructions) - 1

    def _observe(self, access: Access, _: Array) -> None:
        kind = "read" if access.kind == "read" else "write"
        if access.proxy == "generic" and kind in self._last:
            self._mark(kind, access, len(self._instructions))
            self._instructions.append(self._machine.instruction)
        elif access.proxy == "exempt" and kind == "write" and kind in self._last:
            self._mark(kind, access, 0)
        elif access.proxy == "async" and self._fenced.min() < len(self._instructions) - 1:
            for earlier in ("write",) if kind == "read" else ("write", "read"):
                self._check(access, earlier)

    def _mark(self, kind: str, access: Access, number: int) -> None:
        rows = word_rows(self._last[kind], access.width)
        rows[access.offsets // WORD_BYTES] = np.full(rows.itemsize // 4, number, np.int32).view(rows.dtype)

    def _check(self, access: Access, earlier: str) -> None:
        machine, shared = self._machine, self._machine.shared
        numbers = word_rows(self._last[earlier], access.width)[access.offsets // WORD_BYTES].view(np.int32)
        numbers = numbers.reshape(len(access.offsets), -1)
        if (unfenced := numbers > self._fenced[machine.threads.program[access.threads], None]).any():
            row, word = np.argwhere(unfenced)[0]
            place = shared.describe(shared.region, access.offsets[row] + word * WORD_BYTES)
            who = machine.threads.describe(access.threads[row])
            _report(
                machine,
                f"no `fence.proxy.async` between a {earlier} of {place} and an asynchronous {access.kind}",
                (f"{_VERBS[earlier]} through the generic proxy", self._instructions[numbers[row, word]]),
                (f"{_VERBS[access.kind]} by {who}", machine.instruction),
            )


class TensorMapFences:
    """A machine's unit. TMA caches maps, so one that the kernel writes must be acquired before its use."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._unfenced = machine, dict[int, Instruction | None]()

    def write(self, addresses: Array) -> None:
        self._unfenced |= dict.fromkeys(addresses.tolist(), self._machine.instruction)

    def acquire(self, guard: Array | None, address: Array) -> None:
        threads = self._machine.threads
        for each in np.unique(threads.spread(address)[threads.guarded(guard)]).tolist():
            self._unfenced.pop(each, None)

    def use(self, threads: Array, addresses: Array) -> None:
        machine = self._machine
        if stale := self._unfenced.keys() & addresses.tolist():
            address = min(stale)
            _report(
                machine,
                "no `fence.proxy.tensormap::generic.acquire` before the use of the tensor map at "
                + machine.device.space.describe(address),
                ("written", self._unfenced[address]),
                (
                    f"used by {machine.threads.describe(threads[addresses == address][0])}",
                    machine.instruction,
                ),
            )


class RegisterFences:
    """A machine's unit. A warp needs `wgmma.fence` between writing a register and a `wgmma` that reads it.

    LLVM IR does not say when a register is written, so a fence counts up to the next commit. After that, a
    `wgmma` may take only what an earlier one took or gave. An operand is known by its first register.
    """

    def __init__(self, machine: Machine) -> None:
        self._machine, threads = machine, machine.threads
        self._is_fenced = np.zeros(threads.count, bool)
        self._settled: dict[tuple[int, int], Array] = {}  # by instruction and operand

    def fence(self, guard: Array | None) -> None:
        self._is_fenced |= self._machine.threads.guarded(guard)

    def commit(self, guard: Array | None) -> None:
        self._is_fenced &= ~self._machine.threads.guarded(guard)

    def multiply(self, guard: Array | None, result: Array, sums: Array, *factor: Array) -> None:
        machine = self._machine
        if (exposed := machine.threads.guarded(guard) & ~self._is_fenced).any():
            for operand in (sums, *factor):
                if not any((operand == known)[exposed].all() for known in self._settled.values()):
                    who = f"read by {machine.threads.describe(int(exposed.argmax()))}"
                    fault = "no `wgmma.fence` between a write of registers and their `wgmma`"
                    _report(machine, fault, (who, machine.instruction))
        for place, register in enumerate((result, *factor)):
            # A view would keep all the operand's registers alive.
            self._settled[id(machine.instruction), place] = machine.threads.spread(register).copy()


def find(machine: Machine, name: str, acquires: bool) -> Callable[..., Value] | None:
    """Return a fence, as a function of the guard and of its operands."""
    if name == "wgmma.fence.sync.aligned":
        return machine.unit(RegisterFences).fence
    if match := _PROXY_FENCE.fullmatch(name):
        return (lambda _: None) if match[1] == ".global" else machine.unit(Proxies).fence
    if not _TENSOR_MAP_FENCE.fullmatch(name):
        return None
    maps = machine.unit(TensorMapFences)
    return (lambda guard, address, *_: maps.acquire(guard, address)) if acquires else lambda _: None
