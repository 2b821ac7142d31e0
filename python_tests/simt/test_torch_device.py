"""Programs written for `cuda`, on the virtual GPU."""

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


def given_to_a_kernel():
    double[(1,)](x := torch.ones(4))
    return x


RESIDENTS = {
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


def test_all_is_undone():
    def state():
        owners = torch.cuda, torch.cuda.Stream, torch.Tensor, torch.version, torch.autocast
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
