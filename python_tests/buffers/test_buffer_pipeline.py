"""The buffer passes run in the pipeline only where Triton's allocation gains by them."""

import pytest

import triton_ext
from support.buffer_kernels import (
    ALLOC,
    FREE,
    LOAD,
    STORE,
    allocator_for,
    compile_with_report,
    matmul,
    matmul_arguments,
    module_of,
)
from support.stage_passes import parsed
from triton_ext import host
from triton_ext.compiler import buffers
from triton_ext.host.allocation import Totals
from triton_ext.simt.compiler import compile_kernel

SECOND = [
    "%b = ttg.local_alloc %y : (!values) -> !buffer",
    "%z = ttg.local_load %b : !buffer -> !values",
    "tt.store %at, %z : !pointers",
]


def trim(lines, allocator):
    """Do what the end of the ttgir stage does, and return the findings and the final module."""
    module = parsed(host.generic_form(host.parse(module_of(*lines), host.new_context())))
    module, findings = buffers.trim(module, allocator)
    return findings, module.text


def test_an_unread_buffer_goes():
    allocator = allocator_for("cuda:90")
    unread = "%unread = ttg.local_alloc : () -> !buffer"
    lines = [unread, ALLOC, STORE, LOAD, SECOND[2].replace("%z", "%y"), FREE.replace("%a", "%unread")]
    findings, module = trim(lines, allocator)
    assert findings["purge-buffers"]["shared_before"] == 1024
    assert findings["purge-buffers"]["share_saved"] == 0.5
    assert allocator.totals(module).shared_bytes == 512


def test_a_late_dealloc_moves():
    allocator = allocator_for("cuda:90")
    findings, module = trim([ALLOC, STORE, LOAD, *SECOND, FREE], allocator)
    assert findings["place-deallocs"]["shared_before"] == 1024
    assert allocator.totals(module).shared_bytes == 512


def test_triton_is_not_asked_when_nothing_can_be_gained():
    findings, module = trim([ALLOC, STORE, LOAD, FREE, *SECOND], allocator=None)
    assert findings == {}
    assert module.count("ttg.local_dealloc") == 1


class Answers:
    """An allocator that gives these totals in turn."""

    def __init__(self, *shared_bytes):
        self._totals = iter(shared_bytes)

    def totals(self, _):
        return Totals(next(self._totals), 0)


@pytest.mark.parametrize(
    ("lines", "answers", "name", "trace"),
    [
        ([ALLOC, STORE], (512, 640), "purge-buffers", "ttg.local_store"),
        ([ALLOC, STORE, LOAD, *SECOND, FREE], (1024, 1024), "place-deallocs", "ttg.local_dealloc"),
        ([ALLOC, STORE, LOAD, *SECOND, FREE], (992, 976), "place-deallocs", "ttg.local_dealloc"),
    ],
)
def test_a_result_that_does_not_pay_is_dropped(lines, answers, name, trace):
    findings, module = trim(lines, Answers(*answers))
    assert not findings[name]["kept"]
    assert module.count(trace) == 1


def test_a_few_freed_bytes_count_if_the_kernel_then_fits():
    findings, _ = trim([ALLOC, STORE, LOAD, *SECOND, FREE], Answers((227 << 10) + 16, 227 << 10))
    assert findings["place-deallocs"]["kept"]


def test_hopper_warp_specialization_leaves_mbarriers_to_purge():
    arguments = matmul_arguments(specialize=True)
    with triton_ext.enabled(False):
        stock = compile_kernel(matmul, arguments, "cuda:90")
    program, report = compile_with_report(matmul, arguments, "cuda:90")
    purge = report["buffer_passes"]["purge-buffers"]
    assert purge["shared_before"] >= purge["shared_after"] == program.shared_bytes
    assert program.ttgir.count("ttg.local_alloc") < stock.ttgir.count("ttg.local_alloc")
    assert program.ttgir.count("ttng.wait_barrier") == stock.ttgir.count("ttng.wait_barrier")
