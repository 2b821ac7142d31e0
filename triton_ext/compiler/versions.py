"""When a kernel gets a fast version, ahead of the general code that would ship otherwise."""

from ..host.assembly import Registers
from . import guard
from .estimate import Estimate
from .outcomes import Candidate

_CLEAR_GAIN = 0.8
"""The `share` that is worth another copy of a kernel, which may never run."""
_CLEAR_GAIN_WHEN_FULL = 0.9
"""Its share on a full GPU alone. Code that is at the speed of memory is not worth twice the compile."""


def may_pay(general: Estimate) -> bool:
    """Code that spills is slow to assemble, and what it spills would change with the other version's."""
    return general.prediction.registers <= general.prediction.register_limit


def share(joined: Candidate, grid: int, slower: Candidate) -> float:
    """Return the product of its shares of the other's time, on a small grid and on a full GPU."""
    fast, slow = joined.estimate, slower.estimate
    small = fast.cycles_on(grid, fast.at_best) / slow.cycles_on(grid, slow.at_best)
    return small * fast.at_best.cycles / slow.at_best.cycles


def promises(joined: Candidate, slower: Candidate, grid: int) -> bool:
    full = joined.estimate.at_best.cycles / slower.estimate.at_best.cycles
    return share(joined, grid, slower) < _CLEAR_GAIN and full < _CLEAR_GAIN_WHEN_FULL


def pays(joined: Candidate, general: Candidate, grid: int) -> bool:
    """Whether the fast version beats `general` by the guard's rule, and does not slow it down."""
    return guard.weigh(joined, general.estimate, lambda: general, grid).is_won and spares(joined, general)


def worth_assembling(free: Candidate, held: Candidate, general: Candidate) -> tuple[Candidate, ...]:
    """Take a joined kernel without and with a limit on its registers, and return them by preference.

    The limit costs nothing unless it spills. Without it, the kernel then takes more registers than it allows.
    """
    if not ((registers := held.assemble()) and registers.spills):
        return held, free
    roomier = general.estimate_with(Registers(registers.used + 1, spills=0))
    return (
        (free, held) if keeps_pace(roomier.full_gpu.cycles, _by_real_registers(general, general)) else (held,)
    )


def is_leaner(joined: Candidate, other: Candidate) -> bool:
    return round(joined.estimate.prediction.registers) < round(other.estimate.prediction.registers)


def spills(candidate: Candidate) -> bool:
    return bool((registers := candidate.assemble()) and registers.spills)


def resident_blocks(candidate: Candidate) -> int:
    return int(_by_real_registers(candidate, candidate).full_gpu.blocks)


def spares(joined: Candidate, general: Candidate) -> bool:
    """Whether `general` is as fast with the registers and shared memory of the joined kernel as alone."""
    return keeps_pace(cycles_behind(joined, general), _by_real_registers(general, general))


def cycles_behind(joined: Candidate, general: Candidate) -> float:
    """Return the time of `general` on a full GPU, with the resident blocks of the joined kernel."""
    return _by_real_registers(general, joined).with_blocks(resident_blocks(joined)).cycles


def keeps_pace(cycles: float, alone: Estimate) -> bool:
    return cycles <= (1 + guard.MARGIN) * alone.full_gpu.cycles


def costs_blocks(joined: Candidate, general: Candidate) -> bool:
    return resident_blocks(joined) < resident_blocks(general)


def _by_real_registers(candidate: Candidate, assembled: Candidate) -> Estimate:
    registers = assembled.assemble()
    return candidate.estimate_with(registers) if registers else candidate.estimate
