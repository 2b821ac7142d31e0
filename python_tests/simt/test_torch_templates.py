"""Inductor's Triton templates on the virtual GPU: `max-autotune`, and flex attention."""

import pytest

import triton_ext
from triton_ext.simt import virtual_gpu

torch = pytest.importorskip("torch")
TARGETS = ["cuda:90", pytest.param("hip:gfx942", marks=pytest.mark.once)]


@pytest.fixture(autouse=True)
def own_caches_and_no_cpp_compiler(monkeypatch):
    from torch._inductor import config, utils

    monkeypatch.setenv("TRITON_EXT_STRICT", "1")
    with utils.fresh_cache(), config.patch({"cpp.cxx": (None, "/no/compiler")}), triton_ext.enabled():
        yield


def with_code(call):
    """Also return the code that inductor generated."""
    result, graphs = torch._inductor.utils.run_and_get_code(call)
    return result, "".join(graphs)


@pytest.mark.parametrize("target", TARGETS)
def test_max_autotune_picks_a_template_of_the_vendors(target):
    with virtual_gpu(target), torch.no_grad():
        layer = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.GELU()).cuda().half()
        x = torch.randn(16, 16, device="cuda", dtype=torch.half)
        found, code = with_code(lambda: torch.compile(layer, mode="max-autotune")(x))
        torch.testing.assert_close(found.double(), layer.double()(x.double()), atol=3e-3, rtol=0)
    assert "def triton_tem_" in code and "extern_kernels." not in code
    assert ("matrix_instr_nonkdim" in code) == target.startswith("hip")


@pytest.mark.once
def test_a_mode_that_asks_for_cuda_graphs_runs_without_them():
    with virtual_gpu("cuda:90") as session:
        function = torch.compile(lambda x: x + 1, mode="reduce-overhead")
        for step in range(3):
            torch.compiler.cudagraph_mark_step_begin()
            assert function(torch.full((2,), step, device="cuda")).tolist() == [step + 1] * 2
    assert session.launches == 3


@pytest.mark.parametrize("target", TARGETS)
def test_flex_attention_agrees_with_float64_forward_and_backward(target):
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    def results(attend, dtype):
        leaves = [x.to(dtype, copy=True).requires_grad_() for x in inputs]
        output = attend(*leaves)
        return output, *torch.autograd.grad(output, leaves, weights.to(dtype))

    def flex(q, k, v):
        return flex_attention(q, k, v, lambda score, b, h, i, j: score + slopes[h] * (j - i), mask)

    def plain(q, k, v):
        ahead = torch.arange(160) - torch.arange(160)[:, None]
        scores = q @ k.mT / 4 + slopes[:, None, None] * ahead
        return scores.masked_fill(ahead > 0, -torch.inf).softmax(-1) @ v

    with virtual_gpu(target):
        torch.manual_seed(0)
        *inputs, weights = torch.randn(4, 1, 2, 160, 16, device="cuda").half()
        slopes = torch.tensor([0.01, 0.1], device="cuda")
        mask = create_block_mask(lambda b, h, i, j: i >= j, None, None, 160, 160, device="cuda")
        found, code = with_code(lambda: results(torch.compile(flex, fullgraph=True), torch.half))
        expected = results(plain, torch.double)
    assert code.count("def triton_tem_") == 2
    torch.testing.assert_close(found, expected, atol=5e-3, rtol=0, check_dtype=False)
