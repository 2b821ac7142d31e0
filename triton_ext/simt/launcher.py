"""Launches a kernel on NumPy arrays, which are updated in place."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .compiler import Arguments, Program, compile_kernel
from .counters import Counts
from .grid import Launch
from .interpreter import STEP_LIMIT
from .machine import Machine
from .memory import Access, Conflict
from .regions import Region

# Arrays lie this many address bits apart, so that no 32-bit offset leads from one into another.
_ARRAY_SHIFT = 40


def execute(
    program: Program,
    grid: Sequence[int],
    arguments: Arguments,
    step_limit: int = STEP_LIMIT,
    races: dict[str, str] | None = None,
    *,
    offsets: Mapping[str, int] | None = None,
    accesses: list[Access] | None = None,
) -> Counts:
    """Run a compiled program and return its counts.

    Given a dictionary as `races`, a race of warps or lanes on global memory does not end the run: the first
    on each array is described there, under the array's last name. `offsets` moves the named pointers that
    many bytes into their arrays, so that two arguments can overlap. A list given as `accesses` gets every
    access to global memory.
    """
    arrays = {id(value): (name, value) for name, value in arguments.items() if isinstance(value, np.ndarray)}
    regions = {
        key: Region(name, slot << _ARRAY_SHIFT, array.flatten().view(np.uint8))
        for slot, (key, (name, array)) in enumerate(arrays.items(), 1)
    }
    given = [arguments[name] for name in program.parameters]
    numbers = [
        regions[id(value)].address + (offsets or {}).get(name, 0) if id(value) in regions else value
        for name, value in zip(program.parameters, given, strict=True)
    ]

    def note(conflict: Conflict) -> None:
        if races is None or conflict.actors not in ("lanes", "warps"):
            raise conflict.error()
        races.setdefault(conflict.region.name, str(conflict.error()))

    def prepare(machine: Machine) -> None:
        machine.device.on_race = note
        if accesses is not None:
            # All programs run in one batch, so a second machine means that the launch has started over.
            accesses.clear()
            machine.device.observers.append(lambda access, _: accesses.append(access))

    launch = Launch(program, grid, numbers, regions.values(), math.prod(grid), True, step_limit)
    launch.run(prepare)
    for key, (_, array) in arrays.items():
        array[...] = regions[key].data.view(array.dtype).reshape(array.shape)
    return launch.counts


def launch(kernel: Any, grid: Sequence[int], arguments: Arguments, target: str, **options: Any) -> Counts:
    """Compile `kernel` for `target`, run it, and return its counts. `arguments` holds the constexprs too."""
    return execute(compile_kernel(kernel, arguments, target, **options), grid, arguments)
