"""Calls lib/Sass/Multiprocessor.h, which runs one multiprocessor cycle by cycle."""

import ctypes
import enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..core import library

# These two, and STEP, repeat that header.
Pipe = enum.IntEnum("Pipe", "FULL_RATE HALF_RATE MULTIPLIER SPECIAL LOAD_STORE", start=0)
Kind = enum.IntEnum("Kind", "PLAIN LOAD STORE BARRIER ASYNC_LOAD COMMIT WAIT", start=0)
SCHEDULING = ("stall", "write_scoreboard", "read_scoreboard", "wait_mask")
STEP = np.dtype(
    [(name, np.intc) for name in (*SCHEDULING, "pipe", "kind", "pending_groups")]
    + [(name, np.single) for name in ("pipe_cycles", "latency", "dram_bytes", "l2_bytes")]
)
Steps: TypeAlias = NDArray[Any]
"""An array of STEP: the instructions that one warp issues."""


def replay(steps: Steps, warps: int, resident: int, blocks: int, dram_rate: float, l2_rate: float) -> float:
    """Return the cycles that `blocks` of `warps` take, `resident` at a time. Rates are in bytes a cycle."""
    function = library.load().triton_ext_replay
    function.argtypes = [np.ctypeslib.ndpointer(STEP, flags="C"), *[ctypes.c_int] * 4, *[ctypes.c_double] * 2]
    function.restype = ctypes.c_double
    return float(function(steps, len(steps), warps, resident, blocks, dram_rate, l2_rate))
