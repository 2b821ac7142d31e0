"""The state of the programs that run together: their threads, and the memories."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .. import targets
from . import values
from .arrays import Array
from .compiler import Program
from .counters import Counts
from .errors import ExecutionError, Race, UnknownInstruction
from .memory import Memory
from .parser import Instruction
from .regions import AddressSpace
from .spaces import GlobalMemory, LocalMemory, SharedMemory
from .threads import Threads

_Unit = TypeVar("_Unit")


def _refuse(race: Race) -> None:
    raise race


class Machine:
    def __init__(
        self, program: Program, threads: Threads, space: AddressSpace, counts: Counts, counts_traffic: bool
    ) -> None:
        self.target, self.threads, self.counts = targets.parse(program.target), threads, counts
        self.shared = SharedMemory(threads, counts if counts_traffic else None, program.shared_bytes)
        self.device = GlobalMemory(threads, counts if counts_traffic else None, space)
        self.local = LocalMemory(threads)
        self.instruction: Instruction | None = None  # the one that is running
        self.llir = program.llir
        self.printed: list[str] = []
        self.on_missing_fence: Callable[[Race], None] | None = _refuse
        self._units: dict[Any, Any] = {}

    def unit(self, kind: Callable[..., _Unit], *arguments: str) -> _Unit:
        """Return this machine's one `kind(machine, *arguments)`: state that only some kernels need."""
        if (kind, arguments) not in self._units:
            self._units[kind, arguments] = kind(self, *arguments)
        unit: _Unit = self._units[kind, arguments]
        return unit

    def resolve(self, space: int, address: Array) -> tuple[Memory, Array]:
        """Return the memory that the active threads' pointers lead into, and their addresses there."""
        if space == values.GENERIC_SPACE:
            windows = np.unique(self.threads.spread(address)[self.threads.active] & values.WINDOW_BITS)
            if len(windows) > 1:
                raise UnknownInstruction("generic pointers into several memories at once")
            if windows[0] == values.SHARED_WINDOW:
                return self.shared, address - values.SHARED_WINDOW
            return self.local if windows[0] == values.LOCAL_WINDOW else self.device, address
        if space in (values.GLOBAL_SPACE, values.CONSTANT_SPACE):
            return self.device, address
        if space not in (values.SHARED_SPACE, values.LOCAL_SPACE):
            raise UnknownInstruction(f"address space {space}")
        return self.shared if space == values.SHARED_SPACE else self.local, address

    def count_shuffle(self) -> None:
        self.counts.shuffles += self.threads.active_warps

    def cluster_barrier(self) -> None:
        threads = self.threads
        by_cluster = threads.active.reshape(threads.programs // threads.cluster_size, -1)
        if (by_cluster.any(axis=1) != by_cluster.all(axis=1)).any():
            raise ExecutionError("only some blocks of a cluster reach a barrier")
        self.shared.cluster_barriers_passed += threads.active
        self.device.order.cluster_barrier(np.flatnonzero(threads.active))
        self.barrier()

    def barrier(self, *_: Array) -> None:
        """End an interval of the race check. The interpreter brings whole programs here together."""
        arrived = self.threads.active.reshape(self.threads.programs, -1).any(axis=1)
        self.threads.barriers_passed += arrived
        self.counts.barriers += int(arrived.sum())
