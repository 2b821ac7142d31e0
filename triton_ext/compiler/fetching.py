"""When finished code's loops fetch ahead, and on which grids; and when they drop their barriers."""

import math

from ..host.assembly import Registers
from . import guard, versions
from .estimate import Estimate
from .outcomes import Candidate

_CLEAR_GAIN = 0.05
"""What a lone block must gain, for another copy of its loop to be worth compiling."""
_UNSEEN_REGISTERS = 20
"""What fetching ahead usually adds to the registers at most, beyond the estimate."""
_FIRST_TEST_INSTRUCTIONS = 15
"""What every launch pays to test a loop's length and the grid."""


def affords_test(old: Candidate) -> bool:
    """Whether a full GPU keeps its pace with the first test, even if the loops run only once."""
    tested, untested = (old.estimate_shortest(more).at_best for more in (_FIRST_TEST_INSTRUCTIONS, 0))
    return tested.cycles <= (1 + guard.MARGIN) * untested.cycles


def blocks_that_gain(fetching: Estimate, waiting: Estimate) -> float:
    """Return the most resident blocks at which fetching ahead pays. It is infinite on a full GPU."""
    times = zip(fetching.prediction.full_gpu, waiting.prediction.full_gpu, strict=False)
    for blocks, (ours, theirs) in enumerate(times):
        if ours.cycles > (1 - (guard.MARGIN if blocks else _CLEAR_GAIN)) * theirs.cycles:
            return blocks
    return math.inf


def pays(fetching: Candidate, waiting: Candidate, more_spills: int = 0) -> bool:
    """Whether both loops keep the pace of `waiting` on a full GPU, by real registers and shared memory.

    `waiting` is assembled only if that is in doubt against as few registers as it is likely to have.
    """
    if not (fetching.estimate.fits and (registers := fetching.assemble())):
        return False
    cycles = max(fetching.estimate_with(registers).full_gpu.cycles, versions.cycles_behind(fetching, waiting))

    def holds_against(own: Registers | None) -> bool:
        # A spill in the loop would wait behind the fetches, which the model does not know.
        if not own or registers.spills > own.spills + more_spills:
            return False
        return versions.keeps_pace(cycles, waiting.estimate_with(own))

    added = max(fetching.estimate.prediction.registers - waiting.estimate.prediction.registers, 0)
    by_estimate = guard.FEWEST_REGISTERS * waiting.estimate.prediction.registers
    fewest = Registers(max(int(min(registers.used - added - _UNSEEN_REGISTERS, by_estimate)), 1), spills=0)
    return holds_against(fewest) or holds_against(waiting.assemble())


def pays_limited(held: Candidate, free: Candidate, waiting: Candidate) -> bool:
    """The same for `held`, which is `free` with a limit on its registers, if the target has one."""
    limited, unlimited = held.assemble(), free.assemble()
    if not (limited and unlimited and limited.used < unlimited.used):
        return False
    is_worth_spills = not limited.spills or _gains_alone(held.estimate_with(limited), waiting.estimate)
    return is_worth_spills and pays(held, waiting, guard.FEW_SPILLS)


def _gains_alone(new: Estimate, old: Estimate) -> bool:
    return new.prediction.one_wave.cycles < (1 - _CLEAR_GAIN) * old.prediction.one_wave.cycles


def dropping_pays(ours: Candidate, ordered: Candidate) -> bool:
    """Whether loops without barriers make up for their test and their registers."""
    gains = _gains_alone(ours.estimate, ordered.estimate)
    return gains and affords_test(ordered) and versions.pays(ours, ordered, grid=0)
