"""Whole models through torch.compile with the plugin on, against eager: outputs and gradients."""

import copy
import json

import pytest

import triton_ext

torch = pytest.importorskip("torch", reason="the GPU suite needs torch")
nn = torch.nn


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def conv_net():
    """Its last batch norms see 4 x 4 pixels, channels last, which gives the welford kernels."""
    layers = []
    for narrow, wide in ((3, 32), (32, 64), (64, 64)):
        layers += [nn.Conv2d(narrow, wide, 3, 2, 1, bias=False), nn.BatchNorm2d(wide), nn.SiLU()]
        layers.append(Residual(nn.Conv2d(wide, wide, 3, 1, 1, bias=False), nn.BatchNorm2d(wide), nn.SiLU()))
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10), nn.LogSoftmax(1))
    return model, torch.randn(128, 3, 32, 32).to(memory_format=torch.channels_last)


def language_model():
    block = nn.TransformerEncoderLayer(128, 4, 512, 0.0, "gelu", batch_first=True, norm_first=True)
    layers = [nn.Embedding(1000, 128), block, copy.deepcopy(block), nn.RMSNorm(128), nn.Linear(128, 1000)]
    return nn.Sequential(*layers, nn.LogSoftmax(-1)), torch.randint(1000, (8, 64))


def group_norm_net():
    layers = [nn.Conv2d(8, 64, 1), nn.GroupNorm(8, 64), nn.GELU(), nn.AvgPool2d(2), nn.Softmax(1)]
    return nn.Sequential(*layers), torch.randn(16, 8, 16, 16)


MODELS = [conv_net, language_model, group_norm_net]


def training_step(model, call, batch):
    output = call(batch)
    weights = torch.linspace(-1, 1, output.numel(), device=output.device).view(output.shape)
    (output * weights).sum().backward()
    gradients = {f"gradient of {name}": value.grad for name, value in model.named_parameters()}
    return {"output": output.detach(), **gradients, **dict(model.named_buffers())}


def compare_with_eager(build, device, **options):
    torch.manual_seed(0)
    torch.compiler.reset()
    eager, batch = (part.to(device) for part in build())
    twin = copy.deepcopy(eager)
    # TF32 convolutions would differ from run to run by more than a wrong layout might.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        expected = training_step(eager, eager, batch)
        actual = training_step(twin, torch.compile(twin, **options), batch)
    for name, wanted in expected.items():
        tolerance = 2e-3 * wanted.abs().max().item() + 1e-5
        torch.testing.assert_close(actual[name], wanted, rtol=0, atol=tolerance, msg=f"{name}: {{}}".format)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="torch finds no CUDA or ROCm GPU")
@pytest.mark.parametrize("backend", ["inductor", "triton_ext"], ids=["switch", "backend"])
@pytest.mark.parametrize("build", MODELS)
def test_model_matches_eager(build, backend, tmp_path, monkeypatch):
    from torch._inductor.utils import clear_caches

    monkeypatch.setenv("TRITON_EXT_STRICT", "1")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    clear_caches()
    with triton_ext.enabled(backend == "inductor"):
        compare_with_eager(build, "cuda", backend=backend)
    kernels = [json.loads(path.read_text()) for path in tmp_path.glob("triton/*/triton_*.json")]
    assert {kernel.get("triton_ext") for kernel in kernels} == {"assigned"}


@pytest.mark.once
@pytest.mark.parametrize("build", MODELS)
def test_the_comparison_holds_on_the_cpu_with_inductors_decompositions(build):
    compare_with_eager(build, "cpu", backend="aot_eager_decomp_partition")


@pytest.mark.once
def test_the_comparison_notices_a_wrong_output():
    def slightly_off(graph, _):
        return lambda *inputs: [output * 1.01 for output in graph(*inputs)]

    with pytest.raises(AssertionError, match="output"):
        compare_with_eager(group_norm_net, "cpu", backend=slightly_off)
