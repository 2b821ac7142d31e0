"""Lets the waves of a program meet at different barriers, as they do in Triton's ping-pong schedule.

AMD's barrier counts waves, wherever each is. Half of them pass one more before a loop, and so run a stage
behind the rest. The interpreter brings a program together at one place, so here every barrier becomes a
jump to a single one, after which each thread goes back to where it was.
"""

from .. import values
from ..parser import Function, Instruction, Operand

_MEETING, _ORIGIN = "the barrier", "the way back"


def _is_barrier(instruction: Instruction) -> bool:
    return instruction.opcode == "call" and instruction.detail == "llvm.amdgcn.s.barrier"


def with_one_barrier(function: Function) -> Function:
    """Leave alone a function with no sign of the schedule: a block that is nothing but a barrier."""
    lone = [block[0] for block in function.blocks.values() if len(block) == 2 and _is_barrier(block[0])]
    if not lone:
        return function
    origin = Instruction(lone[0].text, _ORIGIN, "phi")
    back = Instruction(lone[0].text, None, "switch", operands=[Operand(values.WORD, _ORIGIN)])
    blocks: dict[str, list[Instruction]] = {}
    ends = {}
    for label, block in function.blocks.items():
        blocks[label], ends[label] = [], label
        for instruction in block:
            if not _is_barrier(instruction):
                blocks[ends[label]].append(instruction)
                continue
            blocks[ends[label]].append(Instruction(instruction.text, None, "br", labels=[_MEETING]))
            origin.operands.append(Operand(values.WORD, values.constant(values.WORD, len(origin.labels))))
            origin.labels.append(ends[label])
            ends[label] = f"after barrier {len(origin.labels)}"
            blocks[ends[label]] = []
            back.labels.append(ends[label])
    back.operands += origin.operands[1:]  # the first is the default
    for block in blocks.values():
        for phi in block:
            if phi.opcode == "phi":
                phi.labels = [ends[label] for label in phi.labels]
    return Function(function.parameters, blocks | {_MEETING: [origin, lone[0], back]})
