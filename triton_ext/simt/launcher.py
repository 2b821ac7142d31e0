"""Launches a kernel on NumPy arrays, which are updated in place."""

import numpy as np

from simt import values
from simt.compiler import compile_kernel
from simt.interpreter import STEP_LIMIT, Interpreter
from simt.machine import Machine
from simt.parser import parse_kernel


def execute(program, grid, arguments, step_limit=STEP_LIMIT, races=None):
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


def launch(kernel, grid, arguments, target, **options):
    """Compile `kernel` for `target`, run it, and return its counts. `arguments` holds the constexprs too."""
    return execute(compile_kernel(kernel, arguments, target, **options), grid, arguments)
