"""Compares the barriers that the library expects of finished TTGIR with those that Triton emits."""

import re
from typing import NamedTuple

import triton

from triton_ext import host
from triton_ext.core import library

_BARRIER = r"nvvm\.barrier|nvvm\.bar0|rocdl\.(?:s\.)?barrier|amdgcn\.s\.barrier"
# These wait for the block in every layout, and so in stock's code as in ours.
_ALWAYS_THERE = r"tt\.assert|amdg\.cond_barrier|rocdl\.|ttng\.|amdg\.memory_counter_wait"


class Mismatches(NamedTuple):
    missing: list[str]
    """Ops that were sure to have a barrier, and have none."""
    unexpected: list[str]
    compared: int


def _emitted_lines(module, target, options):
    """Return the lines that have a barrier, and those that have any access of shared memory."""
    backend, stages = triton.compiler.make_backend(target), {}
    parsed = backend.parse_options(options)
    backend.add_stages(stages, parsed, triton.backends.compiler.Language.TRITON)
    # The stage leaves the module in the LLVM dialect, where each op still has its line.
    stages["llir"](module, {"target": target, **vars(parsed)})
    text = str(module)
    lines = dict(re.findall(r'^(#loc\d*) = loc\("[^"]*":(\d+):', text, re.M))
    return (
        {
            int(lines[name])
            for name in re.findall(rf"(?:{op}).* loc\((#loc\d*)\)$", text, re.M)
            if name in lines
        }
        for op in (_BARRIER, "!llvm.ptr<3>")
    )


def compare(ttgir, target, **options):
    """Takes TTGIR without locations, so that each op gets its line for one."""
    source = ["", *ttgir.splitlines()]
    module = host.parse(ttgir, host.new_context())
    expected = library.run(host.generic_form(module), "list-barriers", host.RELEASE).report["list-barriers"]
    sure = {int(entry["source"].split(":")[-2]): entry["sure"] for entry in expected}
    emitted, with_scratch = _emitted_lines(module, host.gpu_target(target), options)

    def is_covered(line):
        # Where a buffer's reader is sure of one, any op since the buffer was filled may have it.
        if line not in emitted and re.search("local_load|warp_group_dot|async_wait", source[line]):
            return any(_no_access_between(source, line, other) for other in emitted)
        # Where two versions end alike, Triton merges their blocks, and only one of them keeps its lines.
        is_merged = (
            "triton_ext.versions" in ttgir and "convert_layout" in source[line] and line not in with_scratch
        )
        return line in emitted or is_merged

    return Mismatches(
        [source[line] for line in sure if sure[line] and not is_covered(line)],
        [source[line] for line in emitted - sure.keys() if not re.search(_ALWAYS_THERE, source[line])],
        len(emitted),
    )


def _no_access_between(source, first, second):
    between = source[min(first, second) : max(first, second)]
    return not re.search(r"(tt\.|buffer_)(load|store|atomic)|scf\.|async_copy", "".join(between))
