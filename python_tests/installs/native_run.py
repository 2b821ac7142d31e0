"""Compiles kernels through the Python hook and through the native plugin, and prints their layouts."""

import json
import os
import re
from unittest import mock

import numpy as np
import pytest
from triton._C.libtriton import passes

import triton_ext
from examples.kernels.suite import CASES
from ir.test_ops import through_assembly
from support.stage_passes import watch
from triton_ext import simt
from triton_ext.compiler import policy
from triton_ext.compiler.baseline import Baseline
from triton_ext.compiler.outcomes import Start, Strategy
from triton_ext.simt.compiler import TARGETS


def layouts(kernel, arguments, target, **options):
    """The routes put barriers by different references, so this leaves them out."""
    return re.sub(r".*barrier.*\n", "", simt.compile_kernel(kernel, arguments, target, **options).ttgir)


def natively(options):
    def add_native(manager, *_):
        passes.plugin.add_assign_layouts(manager, [*next(options), "disjoint"])

    return mock.patch.object(passes.ttgpuir, "add_remove_layout_conversions", add_native)


def first_attempt(baseline, attempt):
    """The native route is the pass alone, with no rewrites before it and no guard after."""
    strategy = Strategy(Start.TTIR_WITHOUT_STOCK)
    return policy.Selection(strategy, attempt(strategy))


def all_three(case, target):
    problem = case.build()

    def compiled():
        return layouts(problem.kernel, problem.arguments, target, num_warps=case.num_warps)

    with triton_ext.enabled(), pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(policy, "select", first_attempt)
        # The native route stands in for each of Triton's calls.
        monkeypatch.setattr(Baseline, "takes_one_call", False)
        calls = watch(monkeypatch)
        hook = compiled()
    # The hook's options for each call depend on the passes that follow it.
    matches = (re.match(r"assign-layouts\{(.*?)\}", pipeline) for pipeline, _ in calls)
    with natively(match[1].split() for match in matches if match):
        native = compiled()
    return {"stock": compiled(), "hook": hook, "native": native}


def with_an_op_that_has_no_rule():
    x = np.zeros(1024, np.int32)
    kernel = through_assembly, dict(x=x, out=x, TEXT="mov.u32 $0, %laneid;", PURE=True), "cuda:90"
    with natively(iter(list, None)):
        native = layouts(*kernel)
    with triton_ext.enabled():
        hook = layouts(*kernel)
    return {"stock": layouts(*kernel), "hook": hook, "native": native}


if __name__ == "__main__":
    os.environ["TRITON_EXT_DISJOINT"] = "."
    one_for_each_kernel = {case.build().kernel: case for case in CASES}.values()
    cases = list(one_for_each_kernel)[::4]
    results = {f"{case.name} {target}": all_three(case, target) for case in cases for target in TARGETS}
    print(json.dumps(results | {"assembly": with_an_op_that_has_no_rule()}))
