"""The regression suite with the plugin on, for both vendors, on the executor."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.kernels import scans
from examples.kernels.arrays import widen
from examples.kernels.executor import run_case, stock_is_wrong
from examples.kernels.ordering import first_largest
from examples.kernels.suite import CASES, TENSOR_CORE_CASES
from examples.modes import layouts
from triton_ext import simt
from triton_ext.host import gpu_target
from triton_ext.simt.compiler import specialise

for_both_vendors = pytest.mark.parametrize("target", simt.TARGETS)


def for_each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def skip_if_no_layout_helps(case, target):
    if stock_is_wrong(case, target):
        pytest.skip("this Triton lowers the atomic wrongly in every layout, with or without the plugin")


@for_both_vendors
@for_each(CASES)
def test_cheapest_layouts_match_the_reference(case, target):
    skip_if_no_layout_helps(case, target)
    with layouts("cheapest"):
        assert run_case(case, target).instructions > 0


@for_both_vendors
@for_each(CASES[::3])
def test_random_layouts_match_the_reference(case, target):
    skip_if_no_layout_helps(case, target)
    with layouts("random", seed=CASES.index(case)):
        assert run_case(case, target).instructions > 0


@for_both_vendors
@for_each(TENSOR_CORE_CASES)
def test_tensor_core_kernels_compile_to_machine_code(case, target, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    problem = case.build()
    source = specialise(problem.kernel, problem.arguments, target)
    with layouts("cheapest"):
        compiled = triton.compile(source, gpu_target(target), {"num_warps": case.num_warps})
    assert "mma" in compiled.asm["ptx"] if target.startswith("cuda") else "v_mfma" in compiled.asm["amdgcn"]


@triton.jit
def payload_of_largest_key(keys, payloads, out, SIZE: tl.constexpr):
    row, col = tl.arange(0, SIZE)[:, None], tl.arange(0, SIZE)[None, :]
    pairs = tl.load(keys + row * SIZE + col), tl.load(payloads + row + col * SIZE)
    tl.store(out, tl.reduce(pairs, None, first_largest)[1])


@for_both_vendors
@pytest.mark.parametrize("mode", ["stock", "cheapest", "random"])
def test_only_stock_parts_keys_from_payloads_when_reducing_all_axes(mode, target):
    keys = np.zeros((32, 32), np.float32)
    keys[3, 17] = 1
    payloads = np.arange(1024, dtype=np.int32).reshape(32, 32)
    arguments = dict(keys=keys, payloads=payloads, out=np.zeros(1, np.int32), SIZE=32)
    with layouts(mode):
        simt.launch(payload_of_largest_key, (1,), arguments, target)
    assert (arguments["out"][0] == payloads.T[3, 17]) == (mode != "stock")


@pytest.mark.parametrize("name", ["x", "peaks", "indices"])
def test_the_comparison_rejects_one_wrong_element(name):
    problem = scans.cummax(4, 8, "fp32")
    expected = problem.expected()
    actual = problem.map_arrays(widen) | {key: value.copy() for key, value in expected.items()}
    problem.check(actual, expected)
    actual[name][3, 7] += 1
    with pytest.raises(AssertionError, match=name):
        problem.check(actual, expected)
