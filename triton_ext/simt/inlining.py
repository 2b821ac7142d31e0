"""Makes a kernel one function, so that its calls need no stack and its barriers stay in plain sight."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .amd.staggering import with_one_barrier
from .arrays import Array
from .errors import UnknownInstruction
from .parser import Function, Instruction, Module, Operand
from .reflection import specialised


class Kernel(NamedTuple):
    name: str
    function: Function
    constants: Array


def _renamed(function: Function, suffix: str) -> Function:
    def operand(old: Operand) -> Operand:
        return Operand(old.type, old.value + suffix) if isinstance(old.value, str) else old

    def instruction(old: Instruction) -> Instruction:
        operands, labels = list(map(operand, old.operands)), [label + suffix for label in old.labels]
        return replace(old, result=old.result and old.result + suffix, operands=operands, labels=labels)

    blocks = {label + suffix: list(map(instruction, block)) for label, block in function.blocks.items()}
    return Function(list(map(operand, function.parameters)), blocks)


def _splice(call: Instruction, callee: Function, after: str, blocks: dict[str, list[Instruction]]) -> None:
    """Continue the last of `blocks` with the callee's, and open a block `after` with its result."""
    before = blocks[next(reversed(blocks))]
    for parameter, argument in zip(callee.parameters, call.operands, strict=True):
        before.append(Instruction(call.text, parameter.value, "freeze", operands=[argument]))
    before.append(Instruction(call.text, None, "br", labels=[next(iter(callee.blocks))]))
    result = Instruction(call.text, call.result, "phi")
    for label, block in callee.blocks.items():
        if block[-1].opcode == "ret":
            result.operands += block[-1].operands
            result.labels.append(label)
            block[-1] = Instruction(block[-1].text, None, "br", labels=[after])
    blocks |= callee.blocks | {after: [result] if call.result else []}


def _inlined(module: Module, name: str, callers: tuple[str, ...], numbers: Iterator[int]) -> Function:
    if name in callers:
        raise UnknownInstruction(f"a recursive call of {name}")
    function, ends = specialised(module, module.function(name)), {}
    blocks: dict[str, list[Instruction]] = {}
    for label, block in function.blocks.items():
        blocks[label], ends[label] = [], label
        for instruction in block:
            if instruction.opcode == "call" and module.defines(instruction.detail):
                suffix = f" {next(numbers)}"
                callee = _renamed(_inlined(module, instruction.detail, (*callers, name), numbers), suffix)
                ends[label] = f"after{suffix}"
                _splice(instruction, callee, ends[label], blocks)
            else:
                blocks[ends[label]].append(instruction)
    for phi in itertools.chain(*function.blocks.values()):
        if phi.opcode == "phi":
            phi.labels = [ends[label] for label in phi.labels]
    return Function(function.parameters, blocks)


@functools.lru_cache(maxsize=64)
def read_kernel(llir: str) -> Kernel:
    module = Module(llir)
    name = module.kernel_name()
    function = with_one_barrier(_inlined(module, name, (), itertools.count()))
    return Kernel(name, function, np.frombuffer(module.constants, np.uint8))
