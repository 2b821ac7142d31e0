"""Compiles kernels through the Python hook and through the native plugin, and prints both machine codes."""

import json
import re
from unittest import mock

import triton
from simt.compiler import TARGETS, gpu_target, specialise
from triton._C.libtriton import passes

import triton_ext
from examples.kernels.suite import CASES
from triton_ext import library


def machine_code(case, target):
    problem = case.build()
    source = specialise(problem.kernel, problem.arguments, target)
    code = triton.compile(source, gpu_target(target), {"num_warps": case.num_warps}).asm
    return code["ptx" if "ptx" in code else "amdgcn"]


def all_three(case, target):
    with triton_ext.enabled(), mock.patch.object(library, "run", wraps=library.run) as calls:
        hook = machine_code(case, target)
    # The hook's options for each call depend on the passes that follow it.
    matches = (re.match(r"assign-layouts\{(.*?)\}", call.args[1]) for call in calls.call_args_list)
    options = [match[1].split() for match in matches if match]

    def add_native(manager, *_):
        passes.plugin.add_assign_layouts(manager, options.pop(0))

    with mock.patch.object(passes.ttgpuir, "add_remove_layout_conversions", add_native):
        native = machine_code(case, target)
    assert not options
    return {"stock": machine_code(case, target), "hook": hook, "native": native}


if __name__ == "__main__":
    one_for_each_kernel = {case.build().kernel: case for case in CASES}.values()
    cases = list(one_for_each_kernel)[::4]
    print(
        json.dumps({f"{case.name} {target}": all_three(case, target) for case in cases for target in TARGETS})
    )
