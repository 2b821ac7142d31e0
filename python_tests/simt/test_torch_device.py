"""Programs written for `cuda`, on the virtual GPU."""

import gc
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import triton
import triton.language as tl

from triton_ext.core.errors import TritonExtError
from triton_ext.simt import virtual_gpu

torch = pytest.importorskip("torch")


@pytest.fixture
def gpu():
    with virtual_gpu("cuda:90") as session:
        yield session


@triton.jit
def double(pointer):
    at = pointer + tl.arange(0, 4)
    tl.store(at, 2 * tl.load(at))


def saved(tensor):
    torch.save(tensor, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


def under_default_device():
    with torch.device("cuda"):
        return torch.ones(4)


WAYS_THERE = {
    "name": lambda: torch.ones(4, device="cuda"),
    "object": lambda: torch.ones(4, device=torch.device("cuda", 0)),
    "number": lambda: torch.ones(4, device=torch.cuda.current_device()),
    "cuda": lambda: torch.ones(4).cuda(0, non_blocking=True),
    "to": lambda: torch.ones(4, dtype=torch.int8).to("cuda:0", torch.float32),
    "pinned": lambda: torch.ones(4, pin_memory=True).pin_memory().to(device="cuda"),
    "module": lambda: torch.nn.LayerNorm(4).to("cuda").cuda().weight.data,
    "default": under_default_device,
    "load": lambda: torch.load(saved(torch.ones(4)), map_location="cuda"),
    "old type": lambda: torch.ones(4, dtype=torch.int8).type(torch.cuda.FloatTensor),
    "thread": lambda: ThreadPoolExecutor(1).submit(torch.ones, 4, device="cuda").result(),
}


@pytest.mark.parametrize("way", WAYS_THERE)
def test_a_tensor_reaches_the_gpu(gpu, way):
    x = WAYS_THERE[way]()
    assert x.is_cuda
    with torch.cuda.device(x.device):
        double[(1,)](x)
    assert x.tolist() == [2] * 4 and gpu.launches == 1


def test_a_move_copies_only_between_host_and_gpu(gpu):
    host = torch.ones(4)
    there = host.cuda()
    snapshots = there.cpu(), there.to("cpu")
    assert there.cuda() is there.to("cuda") is there.to(there.device) is there
    double[(1,)](there)
    assert [x.sum().item() for x in (host, *snapshots, there)] == [4, 4, 4, 8]
    leaf = torch.ones(4, device="cuda", requires_grad=True)
    assert leaf.cuda() is leaf


@pytest.mark.parametrize("to_host", [torch.nn.Module.cpu, lambda model: model.to("cpu")], ids=["cpu", "to"])
def test_a_model_leaves_a_snapshot_on_the_host(gpu, to_host):
    model = torch.nn.LayerNorm(4).cuda()
    address = model.weight.data_ptr()
    assert model.to(model.bias.device).to(model.bias).to("cuda").weight.data_ptr() == address
    snapshot = to_host(model).state_dict()
    double[(1,)](model.cuda().weight)
    assert snapshot["weight"].tolist() == [1] * 4


def given_to_a_kernel():
    double[(1,)](x := torch.ones(4))
    return x


def under_a_lasting_default_device(_):
    torch.set_default_device("cuda")
    try:
        return torch.ones(4)
    finally:
        torch.set_default_device(None)


RESIDENTS = {
    "default": under_a_lasting_default_device,
    "loaded": lambda there: torch.load(saved(there), map_location={"cpu": "cuda:0"}),
    "like": lambda there: torch.zeros_like(there),
    "computed": lambda there: torch.cat([there, there]).max(0).values + 1,
    "by its device": lambda there: torch.ones(4, device=there.device),
    "by the driver's": lambda _: torch.ones(4, device=triton.runtime.driver.active.get_active_torch_device()),
    "gradient": lambda there: torch.autograd.grad(there.requires_grad_().square().sum(), there)[0],
    "argument": lambda _: given_to_a_kernel(),
}


@pytest.mark.parametrize("way", RESIDENTS)
def test_what_is_on_the_gpu_is_copied_only_when_it_leaves(gpu, way):
    x = RESIDENTS[way](torch.ones(4, device="cuda"))
    assert x.to("cuda") is x.to(x.device) is torch.as_tensor(x, device="cuda") is x
    assert x.data_ptr() not in (x.to("cpu").data_ptr(), x.to(torch.device("cpu")).data_ptr())


def test_what_is_on_the_host_is_copied_however_it_is_sent(gpu):
    there = torch.ones(4, device="cuda")
    host = torch.ones(4).copy_(there)
    for sent in (host.to(there.device), host.to(there), torch.as_tensor(host.numpy(), device="cuda")):
        assert sent.data_ptr() != host.data_ptr()


def test_a_custom_op_runs_its_kernel_for_the_gpu(gpu):
    @torch.library.custom_op("virtual::twice", mutates_args=(), device_types="cuda")
    def twice(x: torch.Tensor) -> torch.Tensor:
        double[(1,)](result := torch.empty(4, device="cuda").copy_(x))
        return result

    twice.register_kernel("cpu")(lambda x: -x)
    assert twice(torch.ones(4, device="cuda")).tolist() == [2] * 4


def test_a_thread_serves_one_gpu_after_another():
    with ThreadPoolExecutor(1) as thread:
        for target in ("cuda:80", "cuda:90"):
            with virtual_gpu(target):
                assert thread.submit(torch.ones, 4, device="cuda").result().is_cuda


def test_backward_reaches_the_gpu(gpu):
    class Double(torch.autograd.Function):
        forward = staticmethod(lambda _, x: 2 * x)

        @staticmethod
        def backward(_, gradient):
            assert gradient.is_cuda and torch.cuda.is_available()
            double[(1,)](result := torch.empty(4, device="cuda").copy_(gradient))
            return result

    x = torch.ones(4, device="cuda", requires_grad=True)
    Double.apply(x).sum().backward()
    assert x.grad.tolist() == torch.autograd.grad(Double.apply(x).sum(), x)[0].tolist() == [2] * 4


@pytest.mark.parametrize(
    ("target", "capability", "lanes"), [("cuda:89", (8, 9), 32), ("hip:gfx942", (9, 4), 64)]
)
def test_questions_are_answered_for_the_target(target, capability, lanes):
    with virtual_gpu(target):
        assert torch.cuda.is_available() and torch.cuda.device_count() == 1
        assert torch.accelerator.current_accelerator().type == "cuda"
        assert torch.cuda.get_device_capability() == capability
        assert torch.cuda.get_device_properties(0).warp_size == lanes
        assert (bool(torch.version.cuda), bool(torch.version.hip)) == (lanes == 32, lanes == 64)


def test_streams_and_events_work_and_graphs_are_refused(gpu):
    start, stream = torch.cuda.Event(enable_timing=True), torch.cuda.Stream()
    start.record()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream), torch.cuda.nvtx.range("work"):
        double[(1,)](torch.ones(4, device="cuda"))
    assert start.elapsed_time(stream.record_event()) > 0
    with pytest.raises(TritonExtError, match="CUDA graphs"):
        torch.cuda.CUDAGraph()


def test_seeds_repeat(gpu):
    torch.cuda.manual_seed(3)
    first = torch.rand(4, device="cuda")
    generator = torch.Generator(device="cuda").manual_seed(3)
    assert isinstance(generator, torch.Generator)
    assert first.equal(torch.rand(4, device="cuda", generator=generator))


def test_a_step_in_mixed_precision(gpu):
    model, scaler = torch.nn.Linear(4, 4).cuda(), torch.amp.GradScaler(init_scale=4)
    before = model.bias.clone()
    with torch.autocast("cuda"):
        assert torch.is_autocast_enabled()
        output = model(torch.ones(4, device="cuda"))
    assert output.dtype == torch.float16 and not torch.is_autocast_enabled()
    scaler.scale(output.float().sum()).backward()
    assert model.bias.grad.tolist() == [4] * 4
    scaler.step(torch.optim.AdamW(model.parameters()))
    assert (model.bias < before).all()


@pytest.mark.parametrize("kind", ["foreach", "fused", "capturable"])
def test_each_kind_of_optimizer_steps(gpu, kind):
    (weight := torch.zeros(2, device="cuda", requires_grad=True)).sum().backward()
    assert torch.nn.utils.clip_grad_norm_(weight, 1).item() == pytest.approx(2**0.5)
    torch.optim.AdamW([weight], lr=0.5, **{kind: True}).step()
    assert weight.tolist() == pytest.approx([-0.5] * 2, rel=1e-4)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("workers", [0, 1])
def test_a_loader_pins_its_batches(gpu, workers):
    (batch,) = torch.utils.data.DataLoader([1, 2], 2, pin_memory=True, num_workers=workers)
    assert batch.is_pinned() and not batch.cuda().is_pinned() and batch.tolist() == [1, 2]


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_checkpointing_repeats_dropout(gpu, is_reentrant):
    from torch.utils.checkpoint import checkpoint

    x = torch.ones(64, device="cuda", requires_grad=True)
    (kept := checkpoint(torch.nn.Dropout(), x, use_reentrant=is_reentrant)).sum().backward()
    assert x.grad.equal(kept)


def test_attention_runs_whichever_kernel_is_asked_for(gpu):
    from torch.nn.attention import SDPBackend, sdpa_kernel

    x = torch.ones(1, 1, 2, 8, device="cuda")
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        assert torch.nn.functional.scaled_dot_product_attention(x, x, x).allclose(x)


def test_memory_statistics_count_what_is_on_the_gpu(gpu):
    gc.collect()
    torch.cuda.reset_peak_memory_stats()
    before, host = torch.cuda.memory_allocated(), torch.ones(1000)
    there = host.cuda()[:10]
    assert torch.cuda.memory_stats()["allocated_bytes.all.current"] == before + 4000
    del there
    assert (torch.cuda.memory_allocated(), torch.accelerator.max_memory_allocated()) == (
        before,
        before + 4000,
    )


def test_the_module_of_a_device_is_found_by_object_and_by_name(gpu):
    device = torch.ones(1, device="cuda").device
    assert torch.get_device_module(device) is torch.get_device_module() is torch.cuda
    with getattr(torch, device.type).device(device.index), torch.accelerator.device_index(0):
        assert torch.get_device_module(device.type).get_device_name() == "NVIDIA H100"


def test_a_build_for_the_target_keeps_its_version(monkeypatch):
    monkeypatch.setattr(torch.version, "cuda", "13.7")
    with virtual_gpu("cuda:90"):
        assert torch.version.cuda == "13.7"


def test_a_call_without_a_stand_in_says_so(gpu):
    with pytest.raises(TritonExtError, match="needs a real GPU's driver"):
        torch.cuda.cudart()


def test_all_is_undone():
    def state():
        owners = torch.cpu, torch.cuda, torch.cuda.Stream, torch.Tensor, torch.version, torch.autocast
        return [dict(vars(owner)) for owner in owners], torch.Generator, torch._C._len_torch_function_stack()

    before, name = state(), torch.cuda.is_available() and torch.cuda.get_device_name()
    with virtual_gpu("hip:gfx942"):
        from torch.cuda import get_device_name, is_available
    assert state() == before
    assert (is_available() and get_device_name()) == name


def test_torch_is_loaded_only_by_the_program():
    program = """
import sys
from triton_ext.simt import virtual_gpu
with virtual_gpu("cuda:80"):
    assert "torch" not in sys.modules
    import torch
    assert torch.ones(1, device="cuda").is_cuda
assert not torch.ones(1).is_cuda
"""
    subprocess.run([sys.executable, "-c", program], check=True)
