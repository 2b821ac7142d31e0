"""Answers libdevice's questions about the target, and drops the code for the other answers.

Triton leaves that to the backend. Until then, most steps of a libdevice function are branches.
"""

from . import arithmetic, values
from .errors import UnknownInstruction
from .parser import Function, Instruction, Module, Operand

_Blocks = dict[str, list[Instruction]]
_FLAGS = {"__CUDA_FTZ": "nvvm-reflect-ftz", "__CUDA_PREC_SQRT": "nvvm-reflect-prec-sqrt"}
# libdevice tells no later GPUs apart.
_ARCHITECTURE = 800


def _answer(module: Module, call: Instruction) -> int:
    start = int(call.operands[0].value[0]) - values.CONSTANTS_ADDRESS
    question = module.constants[start : module.constants.index(0, start)].decode()
    if question == "__CUDA_ARCH":
        return _ARCHITECTURE
    if question not in _FLAGS:
        raise UnknownInstruction(f"__nvvm_reflect of {question}")
    return module.flags.get(_FLAGS[question], 0)


def _substitute(blocks: _Blocks, known: dict[str | None, Operand]) -> None:
    """Put what is known of some results in their place."""

    def resolved(operand: Operand) -> Operand:
        while isinstance(operand.value, str) and operand.value in known:
            operand = known[operand.value]
        return operand

    for block in blocks.values():
        block[:] = [instruction for instruction in block if instruction.result not in known]
        for instruction in block:
            instruction.operands = list(map(resolved, instruction.operands))


def _decided(instruction: Instruction) -> Operand | None:
    operands = instruction.operands
    if not operands or isinstance(operands[0].value, str) or operands[0].type.members:
        return None
    if instruction.opcode == "select":
        return operands[1 if operands[0].value[0] else 2]
    if instruction.opcode == "icmp" and not isinstance(operands[1].value, str):
        compare = arithmetic.integer_comparison(instruction.detail, operands[0].type)
        return Operand(values.integer(1), compare(operands[0].value, operands[1].value))
    return None


def _predecessors(blocks: _Blocks) -> dict[str, list[str]]:
    """Settle the branches on constants. Only the blocks that can still be reached have an entry."""
    found: dict[str, list[str]] = {next(iter(blocks)): []}
    pending = list(found)
    while pending:
        last = blocks[label := pending.pop()][-1]
        if last.opcode == "br" and last.operands and not isinstance(last.operands[0].value, str):
            last.labels, last.operands = [last.labels[0 if last.operands[0].value[0] else 1]], []
        for target in last.labels:
            pending += [target] * (target not in found)
            found.setdefault(target, []).append(label)
    return found


def _straightened(blocks: _Blocks) -> _Blocks:
    """Drop dead blocks, and join each to the one before where that is the only way on and the only way in."""
    predecessors, kept, homes, known = _predecessors(blocks), {}, {}, {}
    for label in filter(predecessors.__contains__, blocks):
        sources = predecessors[label]
        if len(sources) != 1 or len(blocks[sources[0]][-1].labels) != 1:
            kept[label] = list(blocks[label])
    for label, block in kept.items():
        homes[end := label] = label
        while block[-1].labels and (following := block[-1].labels[0]) not in kept:
            block.pop()
            for instruction in blocks[following]:
                block.append(instruction)
                if instruction.opcode == "phi":
                    known[instruction.result] = instruction.operands[instruction.labels.index(end)]
            homes[end := following] = label
    for label, block in kept.items():
        for phi in block:
            if phi.opcode == "phi" and phi.result not in known:
                live = [at for at, source in enumerate(phi.labels) if source in predecessors[label]]
                phi.operands = [phi.operands[at] for at in live]
                phi.labels = [homes[phi.labels[at]] for at in live]
    _substitute(kept, known)
    return kept


def specialised(module: Module, function: Function) -> Function:
    steps = [step for block in function.blocks.values() for step in block]
    known = {
        step.result: Operand(step.type, values.constant(step.type, _answer(module, step)))
        for step in steps
        if step.opcode == "call" and step.detail == "__nvvm_reflect"
    }
    if not known:
        return function
    while known:
        _substitute(function.blocks, known)
        steps = [step for block in function.blocks.values() for step in block]
        known = {step.result: value for step in steps if (value := _decided(step))}
    return Function(function.parameters, _straightened(function.blocks))
