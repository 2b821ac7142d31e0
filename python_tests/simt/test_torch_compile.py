"""torch.compile on the virtual GPU."""

import importlib.util
import subprocess
import sys
from collections import Counter

import pytest
import triton
import triton.language as tl

import triton_ext
from triton_ext.simt import virtual_gpu

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def own_caches_and_no_cpp_compiler():
    from torch._inductor import config, utils

    with utils.fresh_cache(), config.patch({"cpp.cxx": (None, "/no/compiler")}):
        yield


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
def test_training_steps_match_eager(target):
    from conformance import training

    result = training.compare("tiny_resnet", target)
    assert not result.faults("assigned")
    assert result.welford_kernels


@pytest.mark.once
@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
@pytest.mark.parametrize(
    ("function", "dtype", "helper"),
    [
        (lambda x: x.sum(), torch.float32, "x_grid_barrier"),
        (lambda x: x.cumsum(0), torch.float32, "exclusive_scan_decoupled_lookback("),
        (lambda x: x.cumsum(0), torch.int64, "exclusive_scan_decoupled_lookback_64"),
    ],
    ids=["cooperative reduction", "split scan", "split scan of 64 bits"],
)
def test_inductors_programs_that_wait_for_each_other_do_not_race(function, dtype, helper, target):
    from torch._inductor import config, utils

    torch._dynamo.reset()
    settings = {"triton.force_cooperative_reductions": helper == "x_grid_barrier"}
    with virtual_gpu(target), config.patch(settings):
        x = (torch.arange(40_000, device="cuda") % 7).to(dtype)
        found, (code,) = utils.run_and_get_code(torch.compile(function), x)
        assert helper in code
        assert torch.equal(found, function(x))


def test_each_fault_of_a_training_step_is_named():
    from conformance.training import Result

    result = Result({"the loss": float("nan"), "a gradient": 0.01, "a mean": 1e-6}, 0, Counter(stock=2), 0, 1)
    assert result.faults("assigned") == [
        "the loss is off by nan",
        "a gradient is off by 0.01",
        "0 launches of 2 kernels",
        "1 of inductor's templates did not run",
        "2 kernels are stock",
    ]


@triton.jit
def double(source, result):
    at = tl.arange(0, 4)
    tl.store(result + at, 2 * tl.load(source + at))


def test_a_function_that_names_cuda_compiles_whole():
    def function(x):
        assert x.is_cuda and torch.cuda.is_available()
        with torch.cuda.device(x.device):
            double[(1,)](x, twice := torch.empty(4, device="cuda"))
        total = (
            twice + torch.ones(4).cuda() + torch.ones(4).to("cuda") + torch.cuda.get_device_capability()[0]
        )
        return total.unflatten(0, (2, 2))

    with virtual_gpu("cuda:80") as session:
        assert (
            torch.compile(function, fullgraph=True)(torch.ones(4, device="cuda")).tolist() == [[12, 12]] * 2
        )
    assert session.launches == 2


def test_a_foreach_kernel_with_a_branch_for_each_tensor_compiles(monkeypatch):
    monkeypatch.setenv("TRITON_EXT_STRICT", "1")
    with virtual_gpu("cuda:90") as session, triton_ext.enabled():
        tensors = [torch.ones(2 + size, device="cuda") for size in range(70)]
        halves = torch.compile(lambda tensors: torch._foreach_mul(tensors, 0.5))(tensors)
        assert [half.tolist() for half in halves] == [[0.5] * len(tensor) for tensor in tensors]
    assert session.launches == 1


def test_a_long_sum_is_split_and_no_cache_serves_another_target(monkeypatch):
    def total(x):
        return x.sum()

    def launch_metadata(kernel, *_):
        launched.append((kernel.metadata.target.arch, getattr(kernel.metadata, "triton_ext", "stock")))

    monkeypatch.setattr(triton.compiler.CompiledKernel, "launch_metadata", launch_metadata)
    compiled, counters = torch.compile(total), torch._dynamo.utils.counters
    turns = [
        ("cuda:80", 80, False, 0),
        ("cuda:90", 90, False, 0),
        ("cuda:80", 80, True, 0),
        ("cuda:80", 80, False, 1),
    ]
    for target, arch, plugin, hits in turns:
        launched = []
        counters.clear()
        with virtual_gpu(target), triton_ext.enabled(plugin):
            assert compiled(torch.ones(20_000, device="cuda")) == 20_000
        assert launched == [(arch, "assigned" if plugin else "stock")] * 2
        assert counters["inductor"]["fxgraph_cache_hit"] == hits
    assert torch._inductor.config.cpu_backend == "cpp"


@pytest.mark.once
def test_a_transformers_model_trains():
    pytest.importorskip("transformers")
    from conformance import training

    assert not training.compare("transformers_llama", "cuda:90").faults("assigned")


@pytest.mark.once
def test_torchvision_and_timm_load_on_the_virtual_gpu(tmp_path):
    """Torchvision compares its CUDA version with torch's as it loads, so this takes a new process."""
    if not importlib.util.find_spec("timm"):
        pytest.skip("needs timm")
    (script := tmp_path / "step.py").write_text("""
import timm, torch, torchvision
torch.manual_seed(0)
model = timm.create_model("test_resnet", num_classes=2).to("cuda")
optimizer, scaler = torch.optim.AdamW(model.parameters(), fused=True), torch.amp.GradScaler(init_scale=4)
images, labels, losses = torch.randn(2, 3, 64, 64, device="cuda"), torch.arange(2, device="cuda"), []
for _ in range(2):
    with torch.autocast("cuda"):
        losses.append(torch.nn.functional.cross_entropy(model(images), labels))
    scaler.scale(losses[-1]).backward()
    scaler.step(optimizer)
    scaler.update()
assert losses[1] < losses[0]
""")
    subprocess.run([sys.executable, "-m", "triton_ext", "run", "--target", "cuda:90", script], check=True)


@pytest.mark.once
def test_a_missing_library_is_named(monkeypatch, capsys):
    from conformance import training

    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(SystemExit, match="2"):
        training.main(["--model", "timm_convnext"])
    assert "timm_convnext needs timm, which is not installed" in capsys.readouterr().err


@pytest.mark.once
def test_conformance_uses_the_virtual_gpu_that_is_on():
    from conformance import gpus

    assert gpus.default_targets("cuda:90") == ["cuda:90"]
    with virtual_gpu("hip:gfx950") as session:
        assert gpus.default_targets("cuda:90") == ["hip:gfx950"]
        with gpus.running_on("hip:gfx950", "warn") as used:
            assert used is session and session.races == "warn"
        assert session.races == "raise"
