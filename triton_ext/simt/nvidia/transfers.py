"""Asynchronous copies, and the instructions that commit and await all asynchronous work."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from ... import host
from ..arrays import Array
from ..errors import ExecutionError, UnknownInstruction
from ..in_flight import Groups
from ..machine import Machine
from ..parser import Instruction
from ..values import WORD, Operation
from . import fences, matrix_moves, mbarriers, tensor_copies, tensor_maps
from .statements import Registers, Statement, Step, address_in, read

# These match the names of statements, and of LLVM's intrinsics too.
_GROUP_ACTION = re.compile(
    r"(cp\.async|cp\.async\.bulk|wgmma)\.(commit[._]group|wait[._]group|wait[._]all)(\.read|\.sync\.aligned)?"
)


def _copy(machine: Machine, statement: Statement) -> Step | None:
    """`cp.async` may read only the first bytes of its source, or none. The rest become zeros."""
    target, source, (width,), *rest = statement.without_policy
    if width not in ("4", "8", "16", "0x4", "0x8", "0x10") or len(rest) > 1:
        return None
    threads, groups, size = machine.threads, machine.unit(Groups, "cp.async"), int(width, 0)

    def copy(registers: Registers, guard: Array | None) -> None:
        if rest and rest[0][0] in registers and registers[rest[0][0]].dtype == bool:
            raise UnknownInstruction("cp.async with a predicate in place of a size")
        active = np.flatnonzero(threads.guarded(guard))
        to, origin = (threads.spread(address_in(registers, words))[active] for words in (target, source))
        counts = threads.spread(read(registers, rest[0][0] if rest else width, WORD))[active]
        if (counts > size).any():
            raise ExecutionError(f"a copy of {size} bytes reads {counts.max()}")
        rows = np.zeros((len(active), size), np.uint8)
        for count in np.flatnonzero(np.bincount(counts)[1:]) + 1:
            part = counts == count
            rows[part, :count] = machine.device.read_rows(active[part], origin[part], int(count), size)
        machine.shared.write_rows(active, to, rows, size, "generic" if host.FENCES_ASYNC_COPIES else "exempt")
        groups.issue("write", active, to, size)

    return copy


def _ordering(machine: Machine, name: str) -> Callable[[int, Array | None], None] | None:
    """Return a commit or a wait, as a function of how many groups may stay pending and of the guard."""
    if not (match := _GROUP_ACTION.fullmatch(name)):
        return None
    groups, action = machine.unit(Groups, match[1]), match[2]

    def act(pending: int, guard: Array | None) -> None:
        if action.startswith("commit") or action.endswith("all"):
            groups.commit(guard)
            if match[1] == "wgmma":
                machine.unit(fences.RegisterFences).commit(guard)
        if action.startswith("wait"):
            groups.wait(pending, guard)

    return act


def decode(machine: Machine, statement: Statement) -> Step | None:
    name = statement.name
    if name in ("cp.async.shared.global", "cp.async.shared::cta.global"):
        return _copy(machine, statement)
    if act := _ordering(machine, name):
        pending = int(statement.operands[0][0], 0) if "wait_group" in name else 0
        return lambda _, guard: act(pending, guard)
    if fence := fences.find(machine, name, "acquire" in statement.hints):
        places = statement.operands[:1]
        return lambda registers, guard: fence(guard, *(address_in(registers, words) for words in places))
    units = matrix_moves, mbarriers, tensor_copies, tensor_maps
    return next(filter(None, (unit.decode(machine, statement) for unit in units)), None)


def intrinsic(machine: Machine, name: str, instruction: Instruction) -> Operation | None:
    if act := _ordering(machine, name):
        pending = int(instruction.operands[0].value[0]) if re.search("wait.group", name) else 0
        return lambda *_: act(pending, None)
    if fence := fences.find(machine, name, ".acquire" in name):
        return partial(fence, None)
    return matrix_moves.intrinsic(machine, name)
