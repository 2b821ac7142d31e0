"""When finished code's loops fetch ahead, and on which grids."""

import math

from . import versions
from .estimate import Estimate
from .outcomes import Candidate

_SHARE = 0.9
"""Fetching ahead must leave no more of the time than this, since the model lets it hide a wait in full."""
_LONE_SHARE = 0.95
"""The same for a lone block. The model lets its warps hide each other's waits, but barriers prevent that."""
_RARE_SLOWDOWN = 0.05
"""What the old loop may lose on a full GPU, where only overlapping arrays and short loops still run it."""


def blocks_that_gain(fetching: Estimate, waiting: Estimate) -> float:
    """Return the most resident blocks at which fetching ahead pays. It is infinite on a full GPU."""
    times = zip(fetching.prediction.full_gpu, waiting.prediction.full_gpu, strict=False)
    for blocks, (ours, theirs) in enumerate(times):
        if ours.cycles > (_SHARE if blocks else _LONE_SHARE) * theirs.cycles:
            return blocks
    return math.inf


def choose(limited: Candidate, always: Candidate, waiting: Candidate) -> Candidate | None:
    """Take the code that fetches ahead only on the grids that gain, if it costs the others nothing.

    If its registers cost them a resident block, fetching ahead may make up for that on those grids too.
    """
    if not (limited.estimate.fits and (registers := limited.assemble())):
        return None
    if _adds_no_spills(limited, waiting) and versions.spares(limited, waiting):
        return limited
    if not ((own := waiting.assemble()) and versions.spares(limited, waiting, _RARE_SLOWDOWN)):
        return None
    full_gpu = waiting.estimate_with(own).full_gpu.cycles
    # The two have nearly the same registers, so `always` is assembled only if it is likely to ship.
    if always.estimate_with(registers).full_gpu.cycles > full_gpu or not (registers := always.assemble()):
        return None
    makes_up = always.estimate_with(registers).full_gpu.cycles <= full_gpu
    is_harmless = _adds_no_spills(always, waiting) and versions.spares(always, waiting, _RARE_SLOWDOWN)
    return always if makes_up and is_harmless else None


def _adds_no_spills(fetching: Candidate, waiting: Candidate) -> bool:
    """A spill inside the loop would wait behind the fetches, which the model does not know."""
    registers = fetching.assemble()
    if registers and registers.spills:
        own = waiting.assemble()
        return bool(own and registers.spills <= own.spills)
    return bool(registers)
