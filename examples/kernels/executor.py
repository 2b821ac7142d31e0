"""Runs cases of the shared kernel suite on the CPU executor."""

import numpy as np

from examples.kernels.suite import Case
from triton_ext import host, simt


def run_case(case: Case, target: str) -> simt.Counts:
    """Launch a case, check its outputs against the reference, and return the counts."""
    problem = case.build()
    arguments = problem.map_arrays(np.copy)
    counts = simt.launch(problem.kernel, problem.grid(arguments), arguments, target, num_warps=case.num_warps)
    problem.check(arguments, problem.expected())
    return counts


def stock_is_wrong(case: Case, target: str) -> bool:
    """Before 3.8, ROCm gives the old value of an atomic to only one of an element's replicas."""
    return case.builder.__name__ == "take_tickets" and target.startswith("hip") and host.RELEASE < 308
