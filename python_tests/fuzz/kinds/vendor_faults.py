"""The statements that other kernels leave out or disguise, because stock miscompiles some of them."""

from contextlib import nullcontext

from fuzz import accesses, computations, dots
from fuzz.host import MISCOMPILED
from fuzz.kinds.uses import fallible, follow


def miscompiled(draft):
    avoid, known = draft.avoid, len(draft.scope)
    with fallible(draft) if avoid & MISCOMPILED else nullcontext():
        draft.avoid = avoid - MISCOMPILED
        draft.random.choice((accesses.atomic, computations.histogram, dots.scaled_dot))(draft)
        draft.avoid = avoid
        for result in draft.scope[known:]:
            follow(draft, result)
