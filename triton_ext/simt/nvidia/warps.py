"""What the lanes of a warp do together, and the special registers that tell a thread where it is."""

import re
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from .. import arithmetic, values
from ..arrays import Array
from ..errors import ExecutionError
from ..generic_intrinsics import clock
from ..machine import Machine
from ..threads import Threads
from ..values import WORD, Operation
from .forms import PREDICATE, Form

_ALL = 0xFFFFFFFF
# Programs may land on any multiprocessor, and each modelled GPU has at least this many.
_MULTIPROCESSORS = 108
_SPECIAL: dict[str, Callable[[Threads], Array | int]] = {
    "laneid": lambda threads: threads.lane,
    "warpid": lambda threads: threads.in_program // 32,
    "warpsize": lambda _: 32,
    "smid": lambda threads: threads.in_grid % _MULTIPROCESSORS,
    "ntid.x": lambda threads: threads.num_warps * 32,
    "lanemask.eq": lambda threads: 1 << threads.lane,
    "lanemask.lt": lambda threads: (1 << threads.lane) - 1,
    "lanemask.le": lambda threads: (2 << threads.lane) - 1,
    "lanemask.gt": lambda threads: _ALL - ((2 << threads.lane) - 1),
    "lanemask.ge": lambda threads: _ALL - ((1 << threads.lane) - 1),
    **dict.fromkeys(("cluster.ctarank", "cluster.ctaid.x"), lambda threads: threads.rank),
    **dict.fromkeys(("cluster.nctarank", "cluster.nctaid.x"), lambda threads: threads.cluster_size),
    "clock": lambda _: clock(),
    "globaltimer.lo": lambda _: clock(),
    "globaltimer.hi": lambda _: clock() >> 32,
}


def special_register(threads: Threads, name: str) -> Callable[[], Array] | None:
    name = name.replace("_", ".")
    if match := re.fullmatch(r"(tid|n?ctaid|n?clusterid)\.([xyz])", name):
        readers = {"tid": threads.thread_id, "ctaid": threads.program_id, "nctaid": threads.grid_size}
        readers |= {"clusterid": threads.cluster_id, "nclusterid": threads.cluster_count}
        return partial(readers[match[1]], match[2])
    if match := re.fullmatch(r"(n)tid\.[yz]|cluster\.(n?)ctaid\.[yz]", name):
        return lambda: np.array([bool(match[1] or match[2])], np.uint32)
    if name in ("clock64", "globaltimer"):
        return clock
    return (lambda: np.atleast_1d(_SPECIAL[name](threads)).astype(np.uint32)) if name in _SPECIAL else None


def require_members(threads: Threads, members: Array | int = _ALL) -> None:
    """Each lane must be in its own mask, and all the others of that mask must be here with it."""
    if np.all(members == _ALL):
        lanes = threads.by_warp(threads.active)
        absent = lanes.any(axis=1) != lanes.all(axis=1)
    else:
        missing = members & ~threads.ballot(threads.active) != 0
        absent = threads.active & (missing | (members >> threads.lane & 1 == 0))
    if absent.any():
        raise ExecutionError("only some lanes of a warp reach this instruction")


def shuffle(
    machine: Machine, mode: str, members: Array, value: Array, operand: Array, control: Array
) -> list[Array]:
    """Return the value, and whether its lane was in range."""
    threads, lane = machine.threads, machine.threads.lane
    require_members(threads, members)
    machine.count_shuffle()
    operand, segment = operand & 31, control >> 8 & 31
    limit = lane & segment | control & 31 & ~segment
    if mode == "idx":
        source = lane & segment | operand & ~segment
    else:
        source = lane ^ operand if mode == "bfly" else lane - operand if mode == "up" else lane + operand
    valid = source >= limit if mode == "up" else source <= limit
    source = np.where(valid, source, lane)
    found = threads.from_lane(value, source)
    if (members != _ALL).any():
        found = np.where(members >> source & 1, found, values.poison(WORD).view(found.dtype))
    return [found, valid]


def _each_lane(threads: Threads, value: Array) -> list[Array]:
    return [np.repeat(column, 32) for column in threads.by_warp(value).T]


def warp_reduction(machine: Machine, name: str, value: Array, members: Array) -> Array:
    threads, combine = machine.threads, arithmetic.atomic_operation(name, WORD)
    require_members(threads, members)
    machine.count_shuffle()
    if (members == _ALL).all():
        return np.repeat(reduce(combine, threads.by_warp(value).T), 32)
    for lane, other in enumerate(_each_lane(threads, value)):
        value = np.where((members >> lane & 1 == 1) & (threads.lane != lane), combine(value, other), value)
    return value


def vote(threads: Threads, mode: str, predicate: Array, members: Array) -> Array:
    require_members(threads, members)
    ayes = threads.ballot(predicate).astype(np.uint32) & members
    outcomes = {
        "ballot": ayes,
        "any": ayes != 0,
        "all": ayes == members,
        "uni": (ayes == 0) | (ayes == members),
    }
    outcome: Array = outcomes[mode]
    return outcome


def match_values(threads: Threads, mode: str, value: Array, members: Array) -> list[Array]:
    require_members(threads, members)
    bits = [
        (value == other).astype(np.uint32) << lane for lane, other in enumerate(_each_lane(threads, value))
    ]
    same = reduce(np.bitwise_or, bits) & members
    return [same] if mode == "any" else [same * (same == members), same == members]


def elect(threads: Threads, members: Array) -> list[Array]:
    require_members(threads, members)
    leader = np.bitwise_count(~members & members - 1).astype(np.uint32)
    return [leader, threads.lane == leader]


def _synchronise_program(machine: Machine, *_: Array) -> None:
    if (machine.threads.whole_programs(machine.threads.active) != machine.threads.active).any():
        raise ExecutionError("only some threads of a program reach a barrier")
    machine.barrier()


def form(machine: Machine, name: str) -> Form | None:
    """Return the PTX instruction, which acts in the threads that are active."""
    threads = machine.threads
    if match := re.fullmatch(r"shfl\.sync\.(bfly|up|down|idx)\.b32", name):
        move: Operation = partial(shuffle, machine, match[1])
        return Form(lambda value, lane, control, members: move(members, value, lane, control), [WORD] * 4)
    if match := re.fullmatch(r"redux\.sync\.(?:(and|or|xor)\.b|(add)\.[us]|(min|max)\.([us]))32", name):
        return Form(partial(warp_reduction, machine, match[1] or match[2] or match[4] + match[3]), [WORD] * 2)
    if match := re.fullmatch(r"vote\.sync\.(?:(all|any|uni)\.pred|ballot\.b32)", name):
        return Form(partial(vote, threads, match[1] or "ballot"), [PREDICATE, WORD])
    if match := re.fullmatch(r"match\.(any|all)\.sync\.b(32|64)", name):
        return Form(partial(match_values, threads, match[1]), [values.integer(int(match[2])), WORD])
    if re.fullmatch(r"bar(rier)?\.sync(\.aligned)?", name):
        return Form(partial(_synchronise_program, machine), [WORD])
    return {
        "elect.sync": Form(partial(elect, threads), [WORD]),
        "bar.warp.sync": Form(partial(require_members, threads), [WORD]),
        "activemask.b32": Form(lambda: threads.ballot(threads.active).astype(np.uint32), []),
    }.get(name)
