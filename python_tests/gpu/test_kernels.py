"""Real launches with the plugin on, against PyTorch and against stock Triton."""

import pytest

from examples.kernels.suite import CASES


@pytest.fixture(scope="module")
def backend():
    torch = pytest.importorskip("torch", reason="the GPU suite needs torch")
    # ROCm builds of torch answer to `cuda` too.
    if not torch.cuda.is_available():
        pytest.skip("torch finds no CUDA or ROCm GPU")
    return "hip" if torch.version.hip else "cuda"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_kernel_matches_torch_and_stock(case, backend):
    from gpu.comparison import compare

    compare(case, backend)
