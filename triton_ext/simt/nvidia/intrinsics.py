"""NVIDIA's intrinsics."""

import re
from functools import partial

from ..errors import UnknownInstruction
from ..machine import Machine
from ..ordering import FULL_FENCE
from ..parser import Instruction
from ..values import Operation
from . import clusters, scalars, transfers, warps

_IDLE = re.compile(r"membar\.cta|nanosleep|griddepcontrol\.(wait|launch\.dependents)")


def _in_warp(machine: Machine, name: str) -> Operation | None:
    threads = machine.threads
    if name == "bar.warp.sync":
        return partial(warps.require_members, threads)
    if match := re.fullmatch(r"shfl\.sync\.(bfly|up|down|idx)\.[if]32(p?)", name):
        mode, kept = match[1], slice(None) if match[2] else 0
        return lambda *operands: warps.shuffle(machine, mode, *operands)[kept]
    if match := re.fullmatch(r"redux\.sync\.(add|and|or|xor|u?min|u?max)", name):
        return partial(warps.warp_reduction, machine, match[1])
    if re.fullmatch(r"vote\.(ballot|all|any|uni)\.sync", name):
        return lambda members, predicate: warps.vote(threads, name.split(".")[1], predicate, members)
    if re.fullmatch(r"match\.any\.sync\.i(32|64)", name):
        return lambda members, value: warps.match_values(threads, "any", value, members)[0]
    if re.fullmatch(r"match\.all\.sync\.i(32|64)p", name):
        return lambda members, value: warps.match_values(threads, "all", value, members)
    return partial(warps.elect, threads) if name == "elect.sync" else None


def intrinsic(machine: Machine, name: str, instruction: Instruction) -> Operation:
    """Return the function for `llvm.nvvm.<name>`."""
    if re.fullmatch(r"barrier\.cta\.sync(\.aligned)?\.all", name):
        return machine.barrier
    if name in ("membar.gl", "membar.sys"):
        return partial(machine.device.fence, FULL_FENCE)
    if _IDLE.fullmatch(name):
        return lambda *_: None
    if function := (
        warps.special_register(machine.threads, name.removeprefix("read.ptx.sreg."))
        or clusters.intrinsic(machine, name)
        or _in_warp(machine, name)
        or transfers.intrinsic(machine, name, instruction)
        or scalars.intrinsic(name, instruction.type)
    ):
        return function
    raise UnknownInstruction(f"llvm.nvvm.{name}")
