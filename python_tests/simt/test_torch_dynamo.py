"""Dynamo traces the program on the virtual GPU, and never the code that stands in for a GPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import triton
import triton.language as tl

import triton_ext
from triton_ext.simt import virtual_gpu

torch = pytest.importorskip("torch")
PACKAGE = Path(triton_ext.__file__).parent


@pytest.fixture(autouse=True)
def nothing_of_ours_is_traced(monkeypatch):
    """Each frame that dynamo compiles and each call that it inlines has a translator."""
    from torch._dynamo.symbolic_convert import InstructionTranslatorBase

    traced, run = set(), InstructionTranslatorBase.run

    def note(translator):
        traced.add((Path(translator.f_code.co_filename), translator.f_code.co_name))
        return run(translator)

    monkeypatch.setattr(InstructionTranslatorBase, "run", note)
    torch.compiler.reset()
    yield
    assert Path(__file__) in {file for file, _ in traced}
    assert not {(file, name) for file, name in traced if file.is_relative_to(PACKAGE)}


@pytest.fixture
def gpu():
    with virtual_gpu("cuda:90") as session:
        yield session


def compiled(function, **options):
    return torch.compile(function, backend="aot_eager", **options)


def numbers():
    return torch.arange(4.0, device="cuda")


def summarise(x):
    """Dynamo gives up on this frame, and then meets each frame below it on its own."""
    for _ in range(1):
        torch._dynamo.graph_break()
    return [x.sum().item(), x.max().item(), x.mean().item()]


SUMMARY = [6, 3, 1.5]


@triton.jit
def double(pointer):
    at = pointer + tl.arange(0, 4)
    tl.store(at, 2 * tl.load(at))


def after_a_break(x):
    x = x * 2
    torch._dynamo.graph_break()
    return summarise(x.cpu().cuda() / 2)


def around_a_launch(x):
    for _ in range(1):
        torch._dynamo.graph_break()
        double[(1,)](x)
    return summarise(x / 2)


def under_a_default_device(x):
    with torch.device("cuda"):
        return summarise(x * torch.ones(4))


def with_streams_and_events(x):
    start, stream = torch.cuda.Event(enable_timing=True), torch.cuda.Stream()
    start.record()
    with torch.cuda.stream(stream):
        x = x + 1
    torch.cuda.current_stream().wait_stream(stream)
    return summarise(x - 1)


def with_seeds_and_statistics(x):
    torch.cuda.manual_seed(1)
    noise = torch.rand(4, device="cuda") - torch.rand(4, generator=torch.Generator("cuda").manual_seed(1))
    return summarise((x + noise) * (torch.cuda.memory_allocated() > 0))


def in_backward(x):
    found = []
    x.requires_grad_().register_hook(lambda gradient: found.extend(summarise(gradient)))
    (x * x / 2).sum().backward()
    return found


PROGRAMS = [
    summarise,
    after_a_break,
    around_a_launch,
    under_a_default_device,
    with_streams_and_events,
    with_seeds_and_statistics,
    in_backward,
    pytest.param(lambda x: compiled(after_a_break)(x), id="nested"),
    pytest.param(lambda x: ThreadPoolExecutor(1).submit(compiled(summarise), x).result(), id="thread"),
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_ops_are_not_mixed_up(gpu, program):
    assert compiled(program)(numbers()) == SUMMARY


@pytest.mark.parametrize("setting", ["compiled_autograd", "dont_skip_tracing"])
def test_no_setting_lets_dynamo_in(gpu, setting):
    with torch._dynamo.config.patch({setting: True}):
        assert compiled(in_backward)(numbers()) == SUMMARY


def test_a_thread_that_outlives_its_gpu_is_safe():
    with ThreadPoolExecutor(1) as thread:
        with virtual_gpu("cuda:90"):
            x = thread.submit(numbers).result()
        assert thread.submit(compiled(summarise), x).result() == SUMMARY


def test_a_move_to_the_host_copies(gpu):
    def function(x):
        snapshots = x.cpu(), x.to("cpu"), x.to(device="cpu"), x.to(x.device)
        x.zero_()
        return [snapshot.sum() for snapshot in snapshots]

    assert compiled(function, fullgraph=True)(numbers()) == [6, 6, 6, 0]


class Negating(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        return -result if function is torch.ones else result


def test_the_programs_own_modes_apply_above_and_below_ours():
    def function(x):
        return x + torch.ones(4, device="cuda")

    with virtual_gpu("cuda:90"), Negating():
        above = compiled(function, fullgraph=True)(numbers())
    with Negating(), virtual_gpu("cuda:90"):
        below = compiled(function, fullgraph=True)(numbers())
    assert above.tolist() == below.tolist() == [-1, 0, 1, 2]


@pytest.mark.parametrize(("target", "lanes"), [("cuda:90", 32), ("hip:gfx942", 64)])
def test_questions_and_autocasting_keep_a_graph_whole(target, lanes):
    def function(x):
        torch.cuda.synchronize()
        with torch.get_device_module(x.device).device(x.device.index), torch.autocast("cuda"):
            return x[None] @ x[:, None] + torch.cuda.get_device_properties(x.device).warp_size

    with virtual_gpu(target):
        result = compiled(function, fullgraph=True)(numbers())
    assert (result.item(), result.dtype) == (14 + lanes, torch.float16)
