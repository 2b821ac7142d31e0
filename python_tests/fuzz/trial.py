"""Runs one generated kernel on the executor, in NumPy and under stock, for the verdict."""

import contextlib
import functools
import linecache
import os
import types
from unittest import mock

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import BF16, map_arrays, widen
from examples.modes import layouts
from fuzz import numpy_language, traces
from fuzz.generator import generate
from fuzz.host import constructs_to_avoid
from fuzz.isolation import isolated
from fuzz.kinds import kinds_of
from fuzz.verdict import Run, judge
from triton_ext import simt

STOCK_SECONDS = 10


def _define(source, jit, language):
    # Triton reads a function's source back through `inspect`, which looks here first.
    filename = "<generated kernel>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    names = {"__name__": "generated", "triton": types.SimpleNamespace(jit=jit), "tl": language}
    exec(compile(source, filename, "exec"), names)
    return next(value for name, value in names.items() if name.endswith("kernel"))


def run_in_numpy(kernel):
    def pointer(array):
        is_float = array.dtype == BF16 or array.dtype.kind == "f"
        return numpy_language.Pointer(widen(array).astype(np.float32) if is_float else array.copy())

    arguments = map_arrays(kernel.arguments, pointer)
    arguments |= {name: arguments[name] + count for name, count in kernel.terms.offsets.items()}
    for program in range(kernel.programs):
        language = types.SimpleNamespace(
            **vars(numpy_language), program_id=lambda _, at=program: np.int32(at)
        )
        with np.errstate(all="ignore"):
            _define(kernel.reference or kernel.source, lambda function: function, language)(**arguments)
    return {name: value.array for name, value in arguments.items() if not isinstance(value, int)}


@contextlib.contextmanager
def jitted(kernel, seed, mode):
    """Give the kernel's function, under the settings that it is to be compiled with."""
    declared = {"TRITON_EXT_DISJOINT": "."} if kernel.terms.is_generated else {}
    with layouts(mode, seed), mock.patch.dict(os.environ, declared):
        yield _define(kernel.source, triton.jit, tl)


def compile_generated(kernel, seed, target, mode):
    # ROCm takes another path, with branches for masks, when an array may exceed 2 GB.
    options = {"num_warps": kernel.num_warps, "buffer_ops": seed % 3 != 0}
    with jitted(kernel, seed, mode) as function:
        return simt.compile_kernel(function, kernel.arguments, target, **options)


def run_on_executor(kernel, program):
    arguments, races, accesses, error = map_arrays(kernel.arguments, np.copy), {}, [], None
    offsets = {name: count * arguments[name].itemsize for name, count in kernel.terms.offsets.items()}
    try:
        simt.execute(program, (kernel.programs,), arguments, races=races, offsets=offsets, accesses=accesses)
    except simt.UnknownInstruction:
        raise
    except simt.ExecutionError as raised:
        error = raised
    arrays = {name: widen(value) for name, value in arguments.items() if not isinstance(value, int)}
    races = traces.collisions(accesses, kernel.terms.colliding) | races
    return Run(program, arrays, races, traces.bytes_read(accesses, kernel.terms.volatile), error)


def check(kernel, program, compile_stock=lambda: None):
    """Raise if the program is wrong. Return what excuses it, or None if it needs no excuse.

    `compile_stock` returns stock's program, or None if there is none. It is called only if that matters.
    """
    ours = run_on_executor(kernel, program)

    @functools.cache
    def stock():
        reference = compile_stock()
        return ours if reference is program else reference and run_on_executor(kernel, reference)

    return judge(kernel, ours, stock, lambda: run_in_numpy(kernel))


def kernel_of(seed, target, mode, kinds=None):
    """`kinds` are the seed's own unless given. With none, a seed's kernel does not depend on `fuzz.kinds`."""
    return generate(seed, constructs_to_avoid(target, mode), kinds_of(seed) if kinds is None else kinds)


def compile_stock(kernel, seed, target):
    return isolated(lambda: compile_generated(kernel, seed, target, "stock"), STOCK_SECONDS)


def run_trial(kernel, seed, target, mode):
    """Raise if the kernel fails, and return its excuse if it needs one."""
    stock = functools.cache(lambda: compile_stock(kernel, seed, target))
    program = stock() if mode == "stock" else compile_generated(kernel, seed, target, mode)
    assert program, "stock gives no code"
    return check(kernel, program, stock)


def run_seed(seed, target, mode, kinds=None):
    return run_trial(kernel_of(seed, target, mode, kinds), seed, target, mode)
