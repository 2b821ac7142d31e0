"""The *executor*: runs the LLVM IR that Triton emits for CUDA and ROCm on the CPU (docs/virtual-gpu.md).

`compiler` makes a program, `parser` reads it, `decode` gives each instruction a function, and `interpreter`
runs those on a `machine`. This is the one folder that needs NumPy.
"""

from .arrays import BF16
from .compiler import TARGETS, Program, compile_kernel
from .counters import Counts
from .driver.context import virtual_gpu
from .errors import (
    BadAccess,
    DeviceAssertion,
    ExecutionError,
    LaunchTooLarge,
    Race,
    RaceWarning,
    UnknownInstruction,
)
from .launcher import execute, launch

__all__ = [
    "BF16",
    "TARGETS",
    "BadAccess",
    "Counts",
    "DeviceAssertion",
    "ExecutionError",
    "LaunchTooLarge",
    "Program",
    "Race",
    "RaceWarning",
    "UnknownInstruction",
    "compile_kernel",
    "execute",
    "launch",
    "virtual_gpu",
]
