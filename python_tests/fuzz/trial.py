"""Runs one generated kernel on the executor, and judges its numbers by NumPy and its races by stock."""

import functools
import linecache
import types
from typing import NamedTuple

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import BF16, map_arrays, widen
from fuzz import numpy_language
from fuzz.generator import generate
from fuzz.host import constructs_to_avoid, reduces_wrongly, reorders_one_operand
from fuzz.isolation import isolated
from triton_ext import simt
from triton_ext.measure.modes import layouts

STOCK_SECONDS = 10


class Run(NamedTuple):
    arrays: dict
    races: dict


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


def run_on_executor(kernel, program):
    arguments, races = map_arrays(kernel.arguments, np.copy), {}
    simt.execute(program, (kernel.programs,), arguments, races=races)
    return Run({name: widen(value) for name, value in arguments.items() if not isinstance(value, int)}, races)


def _differences(found, expected):
    """Describe each array that differs."""
    descriptions = {}
    for name, array in expected.items():
        if (wrong := np.flatnonzero(found[name] != array)).size:
            first = f"element {wrong[0]} is {found[name][wrong[0]]}, not {array[wrong[0]]}"
            descriptions[name] = f"{wrong.size} wrong in `{name}`; {first}"
    return descriptions


def check(kernel, program, compile_stock=lambda: None):
    """Raise if the program is wrong. Return what excuses it, or None if it needs no excuse.

    `compile_stock` returns stock's program, or None if there is none. It is called only if that matters.
    """
    ours = run_on_executor(kernel, program)

    @functools.cache
    def stock():
        reference = compile_stock()
        return reference and run_on_executor(kernel, reference)

    for name, race in ours.races.items():
        if name not in kernel.unordered:
            raise simt.Race(race)
        if not stock() or name not in stock().races:
            raise simt.Race(f"{race}; stock {'does not' if stock() else 'gives no code'}")
    if kernel.judged_by_stock and not stock():
        return "stock gives no numbers"
    expected = stock().arrays if kernel.judged_by_stock else run_in_numpy(kernel)
    # Threads run in lockstep, so even code that races has NumPy's numbers, unless accesses were moved.
    if wrong := _differences(ours.arrays, expected):
        comparable = kernel.unordered and not kernel.stock_may_err and stock()
        if comparable and wrong.keys() <= _differences(stock().arrays, expected).keys():
            return "stock moves accesses too"
        if kernel.judged_by_stock and reduces_wrongly(compile_stock().ttgir):
            return "stock reduces wrongly"
        if kernel.judged_by_stock and reorders_one_operand(compile_stock().ttgir):
            return "stock parts keys from payloads"
        raise AssertionError(
            f"{next(iter(wrong.values()))} as in {'stock' if kernel.judged_by_stock else 'NumPy'}"
        )
    return "stock races too" if ours.races else None


def kernel_of(seed, target, mode):
    return generate(seed, constructs_to_avoid(target, mode))


def compile_stock(kernel, seed, target):
    return isolated(lambda: compile_generated(kernel, seed, target, "stock"), STOCK_SECONDS)


def run_trial(kernel, seed, target, mode):
    """Raise if the kernel fails, and return its excuse if it needs one."""
    stock = functools.cache(lambda: compile_stock(kernel, seed, target))
    program = stock() if mode == "stock" else compile_generated(kernel, seed, target, mode)
    assert program, "stock gives no code"
    return check(kernel, program, stock)


def run_seed(seed, target, mode):
    return run_trial(kernel_of(seed, target, mode), seed, target, mode)
