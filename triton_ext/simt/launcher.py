"""Launches a kernel on NumPy arrays, which are updated in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import values
from .compiler import Arguments, Program, compile_kernel
from .counters import Counts
from .interpreter import STEP_LIMIT, Interpreter
from .machine import Machine
from .parser import parse_kernel


def execute(
    program: Program,
    grid: Sequence[int],
    arguments: Arguments,
    step_limit: int = STEP_LIMIT,
    races: dict[str, str] | None = None,
) -> Counts:
    """Run a compiled program and return its counts.

    Given a dictionary as `races`, a race of warps on global memory does not end the run: the first on each
    array is described there, under the array's last name.
    """
    arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
    machine = Machine(program, grid, arrays, races)
    numbers = [
        machine.device.address_of(arrays[name]) if name in arrays else arguments[name]
        for name in program.parameters
    ]
    with np.errstate(all="ignore"):
        function = parse_kernel(program.llir)
        # Triton appends pointers to scratch memory, which stay null.
        numbers += [0] * (len(function.parameters) - len(numbers))
        registers = {
            name: values.constant(type, number)
            for (type, name), number in zip(function.parameters, numbers, strict=True)
        }
        Interpreter(function, machine).run(registers, step_limit)
    machine.device.write_back()
    return machine.counts


def launch(kernel: Any, grid: Sequence[int], arguments: Arguments, target: str, **options: Any) -> Counts:
    """Compile `kernel` for `target`, run it, and return its counts. `arguments` holds the constexprs too."""
    return execute(compile_kernel(kernel, arguments, target, **options), grid, arguments)
