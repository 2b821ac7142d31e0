"""Runs one generated kernel on the executor and in NumPy, and compares every array."""

import linecache
import types

import numpy as np
import simt
import triton
import triton.language as tl
from simt.modes import layouts

from examples.kernels.arrays import BF16, map_arrays, widen
from fuzz import numpy_language
from fuzz.generator import generate
from fuzz.host import constructs_to_avoid


def _define(source, jit, language):
    # Triton reads a function's source back through `inspect`, which looks here first.
    filename = "<generated kernel>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    names = {"__name__": "generated", "triton": types.SimpleNamespace(jit=jit), "tl": language}
    exec(compile(source, filename, "exec"), names)
    return names["kernel"]


def run_in_numpy(kernel):
    def pointer(array):
        is_float = array.dtype == BF16 or array.dtype.kind == "f"
        return numpy_language.Pointer(widen(array).astype(np.float32) if is_float else array.copy())

    arguments = map_arrays(kernel.arguments, pointer)
    for program in range(kernel.programs):
        language = types.SimpleNamespace(
            **vars(numpy_language), program_id=lambda _, at=program: np.int32(at)
        )
        with np.errstate(over="ignore"):
            _define(kernel.source, lambda function: function, language)(**arguments)
    return {name: value.array for name, value in arguments.items() if not isinstance(value, int)}


def compile_generated(kernel, seed, target, mode):
    function = _define(kernel.source, triton.jit, tl)
    # ROCm takes another path, with branches for masks, when an array may exceed 2 GB.
    options = {"num_warps": kernel.num_warps, "buffer_ops": seed % 3 != 0}
    with layouts(mode, seed):
        return simt.compile_kernel(function, kernel.arguments, target, **options)


def check(kernel, program):
    arguments = map_arrays(kernel.arguments, np.copy)
    simt.execute(program, (kernel.programs,), arguments)
    for name, expected in run_in_numpy(kernel).items():
        np.testing.assert_array_equal(widen(arguments[name]), expected, err_msg=f"array {name}")


def kernel_of(seed, target, mode):
    return generate(seed, constructs_to_avoid(target, mode))


def run_seed(seed, target, mode):
    kernel = kernel_of(seed, target, mode)
    check(kernel, compile_generated(kernel, seed, target, mode))
