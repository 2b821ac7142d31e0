"""LLVM's own intrinsics. Those with one type for their operands and result are in `arithmetic`."""

import operator
import re
import time

import numpy as np

from . import arithmetic, rounding, values
from .arrays import Array
from .errors import DeviceAssertion, UnknownInstruction
from .machine import Machine
from .parser import Instruction
from .values import Operation, Type, per_element, signed, to_real, wrap

_HINTS = ("assume", "lifetime.", "experimental.noalias.", "donothing", "sideeffect", "prefetch")
_NAME = re.compile(r"llvm\.([\w.]+?)(\.(v\d+)?(i|f|bf|p)\d+)*")
_TO_LONG = {"lrint": "rn", "llrint": "rn", "lround": "rna", "llround": "rna"}


def clock() -> Array:
    """Every timer of the GPU reads the host's nanoseconds."""
    return np.array([time.perf_counter_ns()], np.uint64)


def trap(machine: Machine) -> None:
    raise DeviceAssertion(f"a trap in {machine.threads.describe(int(machine.threads.active.argmax()))}")


def _with_overflow(name: str, type: Type) -> Operation:
    """The name is one such as sadd or umul."""
    compute = getattr(operator, name[1:])

    def exact(value: Array) -> Array:
        return (signed(value, type.bits) if name[0] == "s" else value).astype(object)

    return lambda a, b: [result := wrap(compute(a, b), type), compute(exact(a), exact(b)) != exact(result)]


def _split_exponent(fraction: Type, exponent: Type) -> Operation:
    def split(value: Array) -> list[Array]:
        significand, power = np.frexp(to_real(value, fraction))
        return [values.from_real(significand, fraction), wrap(power, exponent)]

    return split


def _pair(function: Operation, type: Type) -> Operation:
    """Extend a function that gives two scalars to a struct of two vectors."""
    if not type.members[0].members:
        return function
    return lambda *operands: list(map(list, zip(*map(function, *operands), strict=True)))


def _fill_memory(machine: Machine, name: str, instruction: Instruction) -> Operation:
    target, source, length, _ = instruction.operands
    if isinstance(length.value, str):
        raise UnknownInstruction(f"{name} of a length that varies")
    block = values.vector(int(length.value[0]), values.integer(8))

    def fill(address: Array, origin: Array, *_: Array) -> None:
        content = [origin] * block.size
        if name != "memset":
            memory, origin = machine.resolve(source.type.space, origin)
            content = memory.load(origin, block, 1)
        memory, address = machine.resolve(target.type.space, address)
        memory.store(address, content, block, 1)

    return fill


def _scalar_function(name: str, source: Type, target: Type) -> Operation:
    if name == "is.fpclass":
        return lambda value, classes: arithmetic.float_class(to_real(value, source), classes)
    if name in ("fptosi.sat", "fptoui.sat"):
        return arithmetic.conversion(name, source, target)
    if name in ("scmp", "ucmp"):
        less = arithmetic.integer_comparison(name[0] + "lt", source)
        return lambda a, b: wrap(less(b, a).astype(int) - less(a, b), target)
    if name in _TO_LONG:
        integral = rounding.TO_INTEGRAL[_TO_LONG[name]]
        return lambda value: rounding.to_integer(integral(to_real(value, source)), target, True)
    if name == "convert.from.fp16":
        return lambda bits: values.from_real(bits.view(np.float16), target)
    if name == "expect":
        return lambda value, _: value
    return arithmetic.operation(name, target)


def intrinsic(machine: Machine, instruction: Instruction) -> Operation:
    if not (match := _NAME.fullmatch(instruction.detail)):
        raise UnknownInstruction(f"a call of {instruction.detail}")
    name, type = match[1], instruction.type
    if name.startswith(_HINTS):
        return lambda *_: None
    if name == "trap":
        return lambda: trap(machine)
    if name in ("readcyclecounter", "readsteadycounter"):
        return clock
    if name in ("memcpy", "memmove", "memset"):
        return _fill_memory(machine, name, instruction)
    if not instruction.operands or type == values.VOID:
        raise UnknownInstruction(instruction.detail)
    source = instruction.operands[0].type.scalar
    if name.endswith(".with.overflow"):
        return _pair(_with_overflow(name.partition(".")[0], source), type)
    if name == "frexp":
        return _pair(_split_exponent(source, type.members[1].scalar), type)
    if name.startswith("vector.reduce."):
        return arithmetic.vector_reduction(name.removeprefix("vector.reduce."), type)
    return per_element(_scalar_function(name, source, type.scalar), type)
