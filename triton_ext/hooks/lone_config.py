"""Times the two compilers' code for a kernel with one config, for Triton's autotuner and for inductor's.

Stock would have launched such a kernel once, so the timing must leave no trace. It runs on copies.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..core import interruptions
from ..launches import rounds
from ..launches.memory import unobserved

_ROUNDS, _SECONDS = 30, 0.05
Launcher = Callable[[Sequence[Any]], object]


def milliseconds(ours: Launcher, stock: Launcher, values: Sequence[Any]) -> tuple[float, float] | None:
    """Return our time and stock's, or None if they cannot be had, as when the copies find no room."""
    try:
        with unobserved():
            calls = [rounds.Call(stock, values), rounds.Call(ours, values)]
            # During a capture, the program's other threads could not draw random numbers or wait for the GPU.
            timed = rounds.time_calls(calls, _ROUNDS, seconds=_SECONDS, captures=False)
            found = rounds.compare(*(each.cold for each in timed))
    except Exception:
        interruptions.reraise()
        # An error of our kernel's own is raised again as the program launches it.
        return None
    return found.ours / 1e3, found.stock / 1e3
