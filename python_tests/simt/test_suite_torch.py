"""The GPU suite's own code, run on CPU tensors with the executor in place of the GPU."""

import numpy as np
import pytest

from examples.kernels.suite import CASES
from triton_ext import simt

pytest.importorskip("torch")

from examples.kernels.device import GUARD_BYTES, Guarded
from gpu import torch_references
from gpu.comparison import compare

pytestmark = pytest.mark.once


def launch_on_executor(kernel, grid, arguments, num_warps):
    views = {id(value): value.read() for value in arguments.values() if isinstance(value, Guarded)}
    arrays = {name: views.get(id(value), value) for name, value in arguments.items()}
    simt.launch(kernel, grid, arrays, "cuda:90", num_warps=num_warps)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_torch_and_numpy_references_agree(case):
    problem = case.build()
    from_torch, from_numpy = torch_references.expected(case, problem), problem.expected()
    assert from_torch.keys() == from_numpy.keys()
    for name, expected in from_numpy.items():
        np.testing.assert_allclose(from_torch[name].ravel(), expected.ravel(), 1e-5, 1e-5, err_msg=name)


@pytest.mark.parametrize("case", CASES[::13], ids=lambda case: case.name)
def test_the_gpu_comparison_passes_right_launches_only(case):
    compare(case, "cuda", "cpu", launch_on_executor)
    with pytest.raises(AssertionError, match=r"Mismatched elements|nan location"):
        compare(case, "cuda", "cpu", lambda *_: None)


@pytest.mark.parametrize("position", [GUARD_BYTES - 1, -GUARD_BYTES])
def test_the_gpu_comparison_notices_a_byte_beside_an_output(position):
    def overrun(kernel, grid, arguments, num_warps):
        launch_on_executor(kernel, grid, arguments, num_warps)
        arguments["y"].storage[position] = 0

    with pytest.raises(AssertionError, match=r"guard bytes of \['y'\]"):
        compare(CASES[0], "cuda", "cpu", overrun)
