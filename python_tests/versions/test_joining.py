"""What the guard, the checker and the reports make of a kernel with several versions."""

import re

import pytest
import triton
import triton.language as tl

import triton_ext
from support.buffer_kernels import compile_with_report
from triton_ext import TritonExtError, host
from triton_ext.core import library
from triton_ext.measure import machine_code
from triton_ext.report import wording
from triton_ext.simt.compiler import specialise
from versions.kernels import scale_channels, sum_planes
from versions.test_sizes import ALIGNMENT, DIVISIONS, channels, planes

pytestmark = pytest.mark.once


def compiled(kernel, arguments, **options):
    return triton.compile(specialise(kernel, arguments, "cuda:90"), host.gpu_target("cuda:90"), options)


def marked(kernel, arguments):
    text = host.generic_form(host.parse(compiled(kernel, arguments).asm["ttir"], host.new_context()))
    return library.Module(library.Context(host.RELEASE), text, is_ttir=True).run("mark-ops{threads=128}")[0]


def test_the_guard_takes_the_versions_and_the_report_names_them():
    _, report = compile_with_report(scale_channels, channels(), "cuda:90")
    assert report["rewrites"] == [{"name": name, "tested": True} for name in (DIVISIONS, ALIGNMENT)]
    assert "32 bits" in (lines := wording.rewrites(report))[0] and "fast version" in lines[-1]
    ours, stock = (report["layouts"]["predictions"][side] for side in ("ours", "stock"))
    assert ours["one_wave"]["cycles"] < stock["one_wave"]["cycles"]


def test_the_general_version_keeps_its_resident_blocks():
    with triton_ext.enabled():
        ours = compiled(sum_planes, planes(), num_warps=2)
    stock = compiled(sum_planes, planes(), num_warps=2)
    assert ours.metadata.triton_ext_rewrites
    (limit,) = map(int, re.findall(r"\.maxnreg (\d+)", ours.asm["ptx"]))
    assert machine_code.measure(ours)["registers"] <= limit < machine_code.measure(stock)["registers"] + 16


def test_a_users_own_limit_on_registers_stays():
    with triton_ext.enabled():
        ours = compiled(sum_planes, planes(), num_warps=2, maxnreg=96)
    assert ours.metadata.triton_ext_rewrites and ours.metadata.maxnreg == 96
    assert re.findall(r"\.maxnreg (\d+)", ours.asm["ptx"]) == ["96"]


@pytest.mark.parametrize(
    ("kernel", "arguments", "right", "wrong"),
    [
        (scale_channels, channels(), "arith.divui", "arith.remui"),
        (scale_channels, channels(tl.int32), "arith.shrsi", "arith.shli"),
        (sum_planes, planes(), "arith.divui", "arith.remui"),
    ],
)
def test_the_checker_runs_a_fast_version_on_arguments_that_pass_its_test(kernel, arguments, right, wrong):
    before = marked(kernel, arguments)
    after = before.run(f"{DIVISIONS},{ALIGNMENT}")[0].text
    assert library.check(before.text, after, is_ttir=True) is None
    assert "which the original does not" in library.check(before.text, after.replace(right, wrong), True)


def test_a_join_refuses_what_does_not_fit():
    general, other = marked(scale_channels, channels()), marked(sum_planes, planes())
    fast = general.run(DIVISIONS)[0]
    for module, reference, message in (
        (fast, None, "a second module is needed"),
        (general, general, "has no test"),
        (fast, library.Module(fast.context, other.text, is_ttir=True), "differ in their attributes"),
    ):
        with pytest.raises(TritonExtError, match=message):
            module.run("join-versions", reference)
