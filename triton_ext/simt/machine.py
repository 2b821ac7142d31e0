"""The state of one launch: every thread of every program, and the memories."""

from collections.abc import Mapping, Sequence

from .arrays import Array
from .compiler import Program
from .counters import Counts
from .errors import UnknownInstruction
from .memory import GlobalMemory, Memory, SharedMemory
from .threads import Threads
from .values import SHARED_SPACE


class Machine:
    def __init__(
        self,
        program: Program,
        grid: Sequence[int],
        arrays: Mapping[str, Array],
        races: dict[str, str] | None = None,
    ) -> None:
        self.counts = Counts()
        self.threads = Threads(grid, program.num_warps, program.warp_size)
        self.shared = SharedMemory(self.threads, self.counts, program.shared_bytes)
        self.device = GlobalMemory(self.threads, self.counts, arrays, races)

    def memory(self, space: int) -> Memory:
        if space not in (1, SHARED_SPACE):
            raise UnknownInstruction(f"address space {space}")
        return self.shared if space == SHARED_SPACE else self.device

    def count_shuffle(self) -> None:
        self.counts.shuffles += self.threads.active_warps

    def barrier(self, *_: Array) -> None:
        """End an interval of the race check. The interpreter brings whole programs here together."""
        arrived = self.threads.active.reshape(self.threads.programs, -1).any(axis=1)
        self.threads.barriers_passed += arrived
        self.counts.barriers += int(arrived.sum())
