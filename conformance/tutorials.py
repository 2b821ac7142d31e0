"""Triton's tutorials at small sizes, as pytest tests. TRITON_TUTORIALS names their folder."""

import ast
import dis
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import pytest
import torch
import triton
from torch.testing import assert_close


def _globals(code: CodeType, *opcodes: str) -> set[str]:
    nested = (_globals(inner, "LOAD_GLOBAL") for inner in code.co_consts if isinstance(inner, CodeType))
    own = {step.argval for step in dis.get_instructions(code) if step.opname in opcodes}
    return own.union(*nested) if "LOAD_GLOBAL" in opcodes else own


def load(number: int, name: str) -> Any:
    """Run only the statements that `name` needs: a tutorial also runs large problems and benchmarks."""
    (path,) = Path(os.environ["TRITON_TUTORIALS"]).glob(f"{number:02}-*.py")
    tree = ast.parse(path.read_text(encoding="utf-8"))
    statements = [compile(ast.Module([node], []), path, "exec") for node in tree.body]
    needed: set[str] = set()
    found = {name}
    while not found <= needed:
        needed |= found
        kept = [code for code in statements if _globals(code, "STORE_NAME") & needed]
        found = set().union(*(_globals(code, "LOAD_NAME", "LOAD_GLOBAL") for code in kept))
    module = sys.modules[f"tutorial_{number}"] = ModuleType(f"tutorial_{number}")
    for code in kept:
        exec(code, vars(module))
    return getattr(module, name)


@pytest.fixture(params=[0, -1], ids=["first_config", "last_config"])
def tuned(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """Only the winner's results are seen, so each configuration gets a test of its own."""
    tuner = triton.runtime.Autotuner
    prune = tuner.prune_configs
    monkeypatch.setattr(tuner, "prune_configs", lambda *arguments: [prune(*arguments)[request.param]])
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8))
    yield


def halves(*shape: int) -> Any:
    return (torch.rand(shape) - 0.5).half()


def assert_product(found: Any, left: Any, right: Any) -> None:
    assert_close(found.float(), left.float() @ right.float(), atol=1e-2, rtol=1e-2)


@pytest.mark.parametrize("number", [1, 11])
def test_vector_add(number: int) -> None:
    if number == 11 and not load(number, "supports_pdl")():
        pytest.skip("dependent launches need Hopper")
    x, y = torch.rand(2, 5000)
    assert_close(load(number, "add")(x, y), x + y)


@pytest.mark.parametrize("shape", [(1500, 100), (23, 781)])
def test_softmax(shape: tuple[int, int]) -> None:
    x = torch.randn(shape)
    assert_close(load(2, "softmax")(x), x.softmax(1))


@pytest.mark.parametrize("activation", ["", "leaky_relu"])
def test_matmul(tuned: None, activation: str) -> None:
    a, b = halves(200, 272), halves(272, 144)
    expected = torch.nn.functional.leaky_relu(a.float() @ b.float(), 0.01 if activation else 1)
    assert_close(load(3, "matmul")(a, b, activation).float(), expected, atol=1e-2, rtol=1e-2)


def test_dropout() -> None:
    x, kept = torch.rand(5000) + 1, (torch.rand(5000) > 0.25).int()
    assert_close(load(4, "dropout")(x, kept, 0.25), x * kept / 0.75)
    first, again, other = (load(4, "seeded_dropout")(x, 0.25, seed) for seed in (1, 1, 2))
    assert_close(first, x * (first != 0) / 0.75)
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert 0.22 < (first == 0).float().mean() < 0.28


@pytest.mark.parametrize("shape", [(300, 200), (19, 2048)])
def test_layer_norm(shape: tuple[int, int]) -> None:
    """The tutorial's own reference is in fp16, where torch's gradients on a CPU are too rough."""
    inputs, upstream = (halves(*shape), *halves(2, shape[1])), halves(*shape)

    def step(layer_norm: Any, dtype: Any) -> list[Any]:
        x, weight, bias = leaves = [tensor.to(dtype).clone().requires_grad_() for tensor in inputs]
        y = layer_norm(x, shape[1:], weight, bias, 1e-5)
        return [found.float() for found in (y, *torch.autograd.grad(y, leaves, upstream.to(dtype)))]

    expected = step(torch.nn.functional.layer_norm, torch.float32)
    assert_close(step(load(5, "layer_norm"), torch.float16), expected, atol=2e-2, rtol=1e-2)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("mode", "provider"), [("bwd", "triton-fp16"), ("fwd", "triton-fp8")])
def test_attention(causal: bool, mode: str, provider: str) -> None:
    load(6, "test_op")(1, 1, 256, 64, causal, False, mode, provider)


def test_extern_function() -> None:
    x, y = torch.rand(2, 3000)
    load(7, "asin_kernel")[(3,)](x, y, len(x), BLOCK_SIZE=1024)
    assert_close(y, x.asin())


@pytest.mark.parametrize("name", ["group_gemm_fn", "group_gemm_tma_fn"])
def test_grouped_gemm(tuned: None, name: str) -> None:
    if "tma" in name and not load(8, "supports_tma")():
        pytest.skip("needs TMA")
    lefts, rights = [halves(256, 128), halves(128, 256)], [halves(128, 256), halves(256, 256)]
    found = load(8, name)(lefts, [right.T.contiguous() for right in rights] if "tma" in name else rights)
    for product in zip(found, lefts, rights, strict=True):
        assert_product(*product)


@pytest.mark.parametrize("variant", ["", "_persistent", "_tma", "_tma_persistent", "_descriptor_persistent"])
def test_persistent_matmul(tuned: None, variant: str) -> None:
    a, b = halves(256, 256), halves(256, 256)
    if variant in ("", "_persistent"):
        assert_product(load(9, f"matmul{variant}")(a, b.T), a, b.T)
    elif load(9, "supports_tma")():
        assert_product(load(9, f"matmul{variant}")(a, b, False), a, b.T)
    else:
        pytest.skip("needs TMA")
