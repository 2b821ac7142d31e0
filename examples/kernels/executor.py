"""Runs cases of the shared kernel suite on the executor."""

import numpy as np

from simt.compiler import TRITON_RELEASE
from simt.launcher import launch


def run_case(case, target):
    """Launch a case, check its outputs against the reference, and return the counts."""
    problem = case.build()
    arguments = problem.map_arrays(np.copy)
    counts = launch(problem.kernel, problem.grid(arguments), arguments, target, num_warps=case.num_warps)
    problem.check(arguments, problem.expected())
    return counts


def stock_is_wrong(case, target):
    """Before 3.8, ROCm gives the old value of an atomic to only one of an element's replicas."""
    return case.builder.__name__ == "take_tickets" and target.startswith("hip") and TRITON_RELEASE < (3, 8)
