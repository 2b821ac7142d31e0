"""What the tables of AMD's intrinsics are made of."""

from collections.abc import Callable

from ..parser import Instruction
from ..values import Operation

Rules = dict[str, Callable[..., Operation]]
"""From a pattern for a name to a function of the machine, the instruction and the pattern's groups."""


def immediates(instruction: Instruction, start: int) -> list[int]:
    """Return the operands from `start` on, which LLVM requires to be constants."""
    return [int(operand.value[0]) for operand in instruction.operands[start:]]
