"""Finds the function for each of AMD's intrinsics, and has those that say who a thread is."""

import re
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from .. import arithmetic
from ..errors import UnknownInstruction
from ..machine import Machine
from ..parser import Instruction
from ..values import Operation
from . import conversions, lanes, matrices, numbers, runtime, transfers
from .rules import Rules

# These wait, or steer the scheduler, within one wave.
_WAVE_LOCAL = r"s\.(?:waitcnt|setprio|sleep|nop)|(?:wave|sched|sched\.group)\.barrier|iglp\.opt"
_TYPE_SUFFIXES = r"(?:\.(?:v\d+)?(?:i|b?f|p)\d+)*"


def _count_lanes_below(machine: Machine, instruction: Instruction, half: str) -> Operation:
    below = ((1 << np.clip(machine.threads.lane - 32 * (half == "hi"), 0, 32)) - 1).astype(np.uint32)
    count = arithmetic.operation("ctpop", instruction.type)
    return lambda mask, start: count(mask & below) + start


_RULES: Rules = {
    r"workitem\.id\.([xyz])": lambda machine, _, axis: partial(machine.threads.thread_id, axis),
    r"workgroup\.id\.([xyz])": lambda machine, _, axis: partial(machine.threads.program_id, axis),
    r"mbcnt\.(lo|hi)": _count_lanes_below,
    r"s\.barrier": lambda machine, _: machine.barrier,
    _WAVE_LOCAL: lambda *_: lambda *_: None,
    **conversions.RULES,
    **lanes.RULES,
    **matrices.RULES,
    **numbers.RULES,
    **runtime.RULES,
    **transfers.RULES,
}


@cache
def _find(name: str) -> tuple[Callable[..., Operation], tuple[str, ...]]:
    for pattern, build in _RULES.items():
        if match := re.fullmatch(f"(?:{pattern}){_TYPE_SUFFIXES}", name):
            return build, match.groups("")
    raise UnknownInstruction(f"llvm.amdgcn.{name}")


def intrinsic(machine: Machine, name: str, instruction: Instruction) -> Operation:
    """Return the function for `llvm.amdgcn.<name>`."""
    build, groups = _find(name)
    return build(machine, instruction, *groups)
