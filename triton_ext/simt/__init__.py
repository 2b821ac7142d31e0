"""Runs the LLVM IR that Triton emits for CUDA and ROCm on the CPU: see docs/testing.md."""

from simt.compiler import TARGETS, Program, compile_kernel
from simt.counters import Counts
from simt.errors import BadAccess, ExecutionError, Race, UnknownInstruction
from simt.launcher import execute, launch

__all__ = [
    "TARGETS",
    "BadAccess",
    "Counts",
    "ExecutionError",
    "Program",
    "Race",
    "UnknownInstruction",
    "compile_kernel",
    "execute",
    "launch",
]
