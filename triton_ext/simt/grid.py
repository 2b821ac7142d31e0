"""Runs a launch's grid from the start, a batch of programs at a time."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from . import source_lines, values
from .compiler import Program
from .counters import Counts
from .errors import ExecutionError, RunAgain
from .inlining import read_kernel
from .interpreter import STEP_LIMIT, Interpreter
from .machine import Machine
from .regions import AddressSpace, Region
from .threads import Threads

# Enough to hide Python's cost per instruction, and few enough that the live values fit a processor's cache.
_BATCH_THREADS = 1 << 15


def _check_block_size(program: Program) -> None:
    """As the drivers do: CUDA's takes only the size that the code was compiled for, and HIP's none larger."""
    threads = program.num_warps * program.warp_size
    found = re.search(r'"(?:nvvm\.reqntid"="|amdgpu-flat-work-group-size"="(\d+),)(\d+)"', program.llir)
    if found and not int(found[1] or found[2]) <= threads <= int(found[2]):
        raise ExecutionError(f"the kernel is compiled for blocks of {found[2]} threads, not of {threads}")


@dataclass
class Launch:
    """`numbers` has a value for each of the kernel's parameters: the address, for an array."""

    program: Program
    grid: Sequence[int]
    numbers: Sequence[float]
    arrays: Iterable[Region]
    resident_programs: int = 1  # at least this many run together, and so may wait for each other
    counts_traffic: bool = False
    step_limit: int = STEP_LIMIT
    on_progress: Callable[[int], object] = lambda finished_programs: None
    counts: Counts = field(init=False)
    printed: list[str] = field(init=False)

    def __post_init__(self) -> None:
        _check_block_size(self.program)
        self.kernel = read_kernel(self.program.llir)
        constants = Region("the kernel's constants", values.CONSTANTS_ADDRESS, self.kernel.constants)
        self.space = AddressSpace([*self.arrays, constants])

    def run(self, prepare: Callable[[Machine], object]) -> None:
        """Leave the results in the regions, uncommitted. `prepare` sees each batch's machine first."""
        cluster, size = self.program.num_ctas, self.program.num_warps * self.program.warp_size
        programs = math.prod(self.grid) * cluster
        batch = max(_BATCH_THREADS // size // cluster, self.resident_programs) * cluster
        while True:
            self.space.reset()
            self.counts, self.printed = Counts(), []
            try:
                for start in range(0, programs, batch):
                    self._run_batch(range(start, min(start + batch, programs)), prepare)
            except RunAgain:
                continue
            return

    def _run_batch(self, programs: range, prepare: Callable[[Machine], object]) -> None:
        cluster = self.program.num_ctas
        grid = (self.grid[0] * cluster, *self.grid[1:])
        threads = Threads(grid, programs, self.program.num_warps, self.program.warp_size, cluster)
        machine = Machine(self.program, threads, self.space, self.counts, self.counts_traffic)
        machine.printed, parameters = self.printed, self.kernel.function.parameters
        prepare(machine)
        # Triton appends pointers to scratch memory, which may stay null.
        numbers = [*self.numbers, *[0] * (len(parameters) - len(self.numbers))]
        try:
            with np.errstate(all="ignore"):
                registers = {
                    name: values.constant(type, number)
                    for (type, name), number in zip(parameters, numbers, strict=True)
                }
                interpreter = Interpreter(self.kernel.function, machine)
                interpreter.run(
                    registers, self.step_limit, lambda: self.on_progress(programs.start // cluster)
                )
        except ExecutionError as error:
            where = source_lines.describe(self.program.llir, machine.instruction)
            where = "" if str(error).endswith(where) else where
            raise type(error)(f"kernel `{self.kernel.name}`: {error}{where}") from None

    def commit(self) -> None:
        for region in self.arrays:
            region.commit()
