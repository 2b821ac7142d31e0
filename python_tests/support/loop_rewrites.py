"""Tells which loop rewrites are in the code that a kernel gets."""

import contextlib
from unittest import mock

from triton_ext.compiler import policy, recipes

REWRITES = "branch", "peel", "retile", "keep-row", "shared-memory", "warps"
BRANCH, PEEL, RETILE, KEEP_ROW, SHARED_MEMORY, WARPS = REWRITES
TESTED = "tested"
CHAINS = "sum", "extreme", "arg-extreme", "welford", "softmax"


@contextlib.contextmanager
def shipped():
    """Yield a set that gains each of REWRITES that the driver selects, and each of CHAINS that it folds.

    It also gains the names of the other rewrites of TTIR, and TESTED if there is a run-time test.
    """
    names, select = set(), policy.select

    def watched(baseline, attempt):
        selection = select(baseline, attempt)
        if not isinstance(selection, policy.Selection):
            return selection
        for step in selection.candidate.steps:
            names.update({step["name"]} - {recipes.RESTRUCTURE_LOOPS, recipes.KEEP_ROWS})
            names.update([TESTED] * step["tested"])
        if loops := selection.candidate.loops:
            found = {
                BRANCH: loops["branches"],
                PEEL: loops["peeled"],
                **dict.fromkeys(loops["chains"], True),
                RETILE: loops["retiled"],
                KEEP_ROW: loops["keeps_row"],
                SHARED_MEMORY: loops["in_shared_memory"],
                WARPS: loops["warps_after"] != loops["warps_before"],
            }
            names.update(filter(found.get, found))
        return selection

    with mock.patch.object(policy, "select", watched):
        yield names
