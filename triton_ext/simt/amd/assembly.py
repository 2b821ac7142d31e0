"""The inline assembly in Triton's LLVM IR for ROCm."""

from ..machine import Machine
from ..nvidia import ptx
from ..parser import Instruction
from ..values import Operation


def inline_assembly(machine: Machine, instruction: Instruction) -> Operation:
    if instruction.detail[0].startswith("s_waitcnt "):
        return lambda: None
    return ptx.inline_assembly(machine, instruction)
