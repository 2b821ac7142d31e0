"""The pass and the checker share one guess at where barriers are. This holds it to the emitted code."""

import pytest

import triton_ext
from cases import compile_case
from fuzz import trial
from lowering.emitted_barriers import compare
from triton_ext import host, simt

MATMULS = ["dot_bias_dot_loop", "matmul_add_tile", "nearest_histogram"]


@pytest.mark.parametrize("target", simt.TARGETS)
def test_in_generated_kernels_with_random_layouts(target):
    compared = 0
    for seed in range(8):
        kernel = trial.kernel_of(seed, target, "random", kinds=())
        ttgir = trial.compile_generated(kernel, seed, target, "random").ttgir
        found = compare(ttgir, target, num_warps=kernel.num_warps)
        assert found.missing == found.unexpected == []
        compared += found.compared
    assert compared > 20


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942", "hip:gfx1100"])
@pytest.mark.parametrize("name", MATMULS)
def test_around_the_buffers_of_stocks_matmuls(name, target):
    with triton_ext.enabled(False):
        kernel = compile_case(name, target)
    ttgir = host.parse(kernel.asm["ttgir"], host.new_context()).str_nodebug()
    found = compare(ttgir, target, num_warps=kernel.metadata.num_warps)
    assert found.missing == found.unexpected == [] and found.compared
