"""`triton-ext estimate` on programs as users write them."""

import importlib.util
import json

import pytest

from support.commands import triton_ext
from triton_ext.hooks.untraced import PACKAGE
from triton_ext.trials import recorded

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")

KERNEL = """\
import os, sys, torch, triton, triton.language as tl
@triton.autotune([triton.Config({"BLOCK": block}) for block in (32, 1024)], key=[])
@triton.jit(do_not_specialize=["seed"])
def shift(x, count, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, at < count) + seed, at < count)
def launch(x, seed=0):
    shift[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, x.numel(), seed)
launch(x := torch.zeros(1 << 26, device="cuda"))
"""
NEXT_LINE = KERNEL.count("\n") + 1

TRAINING = """\
import copy, resource, torch
from torch import nn
model = nn.Sequential(nn.Embedding(1 << 17, 8192), nn.Linear(8192, 1 << 15)).to("cuda")
average, optimizer = copy.deepcopy(model), torch.optim.AdamW(model.parameters())
@torch.compile
def loss_of(logits, labels):
    return nn.functional.cross_entropy(logits, labels)
data = torch.utils.data.DataLoader(torch.randint(1 << 15, (3 * 4096,)), 4096, pin_memory=True)
for tokens in data:
    tokens = tokens.cuda(non_blocking=True)
    with torch.autocast("cuda", torch.bfloat16):
        heads = model[0](tokens).view(1, 64, 4096, 128)
        mixed = nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        assert "Flash" in mixed.grad_fn.name()
        loss = loss_of(model[1](mixed.reshape(4096, 8192)), tokens)
    loss.backward()
    optimizer.step()
    assert torch.isfinite(loss)
    print(f"loss {loss.item():.1f}")
assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 3 << 20
"""

HABITS = """\
from torch import distributed, nn
from torch.distributed.fsdp import fully_shard
from torch.nn.attention.flex_attention import create_block_mask
def network():
    return nn.Sequential(nn.Linear(512, 512), nn.RMSNorm(512), nn.SiLU(), nn.Dropout(), nn.Mish()).cuda()
rows = torch.randn(64, 512, device="cuda")
assert "device='cuda:0'" in str(rows) and str(rows.sum()) == "tensor(1., device='cuda:0')"
rows.record_stream(torch.cuda.Stream())
nn.init.trunc_normal_(torch.empty(512, 512), a=0.5, b=1)
assert (torch.arange(1 << 20).float() / 2 + 1)[4] == 3
assert torch.cuda.get_device_properties().memory_clock_rate

distributed.init_process_group("nccl", rank=0, world_size=8)
for model in nn.parallel.DistributedDataParallel(network(), [0]), fully_shard(network()):
    with torch.profiler.profile():
        model(rows).sum().backward()
assert model[0].weight.grad.to_local().shape == (64, 512)

model, scaler = network(), torch.amp.GradScaler()
optimizer = torch.optim.SGD(model.parameters(), momentum=0.9, fused=True)
scaler.scale(model(rows).sum()).backward(); scaler.step(optimizer); scaler.update()
assert scaler.get_scale() == 1 << 16
nn.LSTM(512, 8).cuda()(rows[:3])[0].sum().backward()
assert torch.fake_quantize_per_tensor_affine(rows, 0.1, 0, 0, 255).shape == rows.shape
causal = create_block_mask(lambda b, h, query, key: query >= key, None, None, 2048, 2048)
assert causal.full_kv_num_blocks.tolist() == [[[*range(16)]]]

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    launch(x)
for _ in range(4):
    graph.replay()
if not os.fork():
    launch(x[:100]); os._exit(0)
os.wait()

def recomputed(rows):
    drop = lambda rows: nn.functional.dropout(rows).sin()
    return torch.utils.checkpoint.checkpoint(drop, rows, use_reentrant=False)
torch.compile(recomputed)(rows.requires_grad_()).sum().backward()
"""


@pytest.fixture
def estimate(tmp_path):
    def call(program, *options, status=0, target="cuda:90"):
        (tmp_path / "train.py").write_text(program)
        given = "--target", target, "--jobs", 1, "--json", "found.json", *options
        result = triton_ext(tmp_path, "estimate", *given, "train.py")
        assert result.returncode == status, result.stdout + result.stderr
        found = status < 2 and json.loads((tmp_path / "found.json").read_text())
        assert f'File "{PACKAGE}' not in result.stderr.partition("Traceback")[2]
        return found, result.stdout if found else result.stderr

    return call


@pytest.mark.parametrize("target", ["cuda:90", pytest.param("hip:gfx942", marks=pytest.mark.once)])
def test_a_model_of_many_gibibytes_trains_forward_and_backward(estimate, target, tmp_path):
    found, said = estimate(TRAINING, "--html", "page.html", target=target)
    assert found["format_version"] == 1 and found["whole"] and said.count("loss 1.0\n") == 3
    assert {kernel["launches"] for kernel in found["kernels"]} == {3}
    # The forward pass reads the logits in bf16, and the backward pass also writes their gradient.
    logits = 2 * 4096 << 15
    assert {round(kernel["floor_bytes"] / logits, 1) for kernel in found["kernels"][:2]} == {2, 1}
    total = found["total"]
    assert total["floor_us"] < total["ours_us"] < total["stock_us"] < 4 * total["floor_us"]
    assert "Prediction for Triton's kernels alone" in said and "placeholders, first at" in said
    assert max(map(len, said.splitlines())) <= 120
    assert found["kernels"][0]["kernel"] in (tmp_path / "page.html").read_text()


def test_the_habits_of_training_scripts_need_no_driver(estimate):
    found, _ = estimate(KERNEL + HABITS)
    assert [each["launches"] for each in found["kernels"] if each["kernel"] == "shift"] == [5]
    assert any("backward" in each["kernel"] for each in found["kernels"])


def test_hand_written_launches_count_by_their_sizes_and_are_saved(estimate, tmp_path):
    program = "for seed in range(5): launch(x, seed)\nlaunch(x[: 1 << 20]); launch(x[:0])\n"
    found, _ = estimate(KERNEL + program, "--save", "saved")
    whole, part = found["kernels"]
    assert [(each["launches"], each["floor_bytes"]) for each in (whole, part)] == [(6, 8 << 26), (1, 8 << 20)]
    assert whole["stock"]["config"] == "BLOCK=1024" and whole["stock"]["bound"] == "memory"
    saved = [recorded.load(tmp_path / "saved" / name) for name in whole["saved"]]
    assert sorted(launch.grid[0] for launch in saved) == [1 << 16, 1 << 21]
    assert "train.py" in saved[0].ttir


@pytest.mark.once
def test_short_arrays_keep_their_values_until_a_kernel_writes_them(estimate):
    program = """\
lengths = torch.tensor([3, 0, 4], device="cuda")
ends = torch.zeros(4, dtype=torch.int64, device="cuda")
ends[1:] = lengths.cumsum(0)
assert ends.tolist() == [0, 3, 3, 7] and lengths.nonzero().shape == (2, 1)
assert x.view(-1, 4)[:3][lengths > 0].shape == (2, 4)
assert not x.isnan().any() and torch.allclose(x, x) and x.sum().item() == 1
launch(lengths)
lengths.nonzero()
"""
    found, said = estimate(KERNEL + program, status=1)
    assert f"train.py:{NEXT_LINE + 7}, where it needs real data" in found["notes"][-1]
    assert f"train.py:{NEXT_LINE + 5}." in found["notes"][0]
    assert not found["whole"] and "so far" in said and len(found["kernels"]) == 2


@pytest.mark.once
@pytest.mark.parametrize(
    ("program", "status", "words"),
    [
        ("while True: launch(x)", 0, f"stopped at {{}}:{NEXT_LINE - 2}, after 300 launches"),
        ("x.view(int(x.sum()) + 1, -1) + x", 1, f"It had last read a placeholder at {{}}:{NEXT_LINE},"),
        ("sys.exit('no data')", 1, f"exited at {{}}:{NEXT_LINE} with 'no data'"),
        ("import signal; signal.raise_signal(signal.SIGINT)", 1, f"interrupted at {{}}:{NEXT_LINE}."),
        ("import ctypes; ctypes.string_at(x.data_ptr(), 1)", 1, "killed by SIGSEGV"),
    ],
)
def test_a_program_that_never_ends_or_ends_badly_gives_the_estimate_so_far(
    estimate, program, status, words, tmp_path
):
    found, _ = estimate(KERNEL + program, "--stop-after", 300, status=status)
    assert words.format(tmp_path / "train.py") in found["notes"][-1] and found["total"]["stock_us"] > 0


@pytest.mark.once
@pytest.mark.parametrize(
    "loss", ["open('old.pt', 'r+b')", "os.remove('old.pt')", "os.replace('log', 'old.pt')"]
)
def test_no_file_of_a_real_run_is_lost_and_no_checkpoint_is_made(estimate, loss, tmp_path):
    for name in ("old.pt", "log"):
        (tmp_path / name).write_text("real")
    saving = "for name in 'old.pt', 'new.pt': torch.save(x, name); torch.save(x, open(name, 'wb'))"
    found, _ = estimate(f"{KERNEL}{saving}; open('log', 'a').close()\n{loss}\n", status=1)
    assert any(note.startswith("old.pt is as it was") for note in found["notes"])
    assert "New files may hold placeholders. The first is new.pt." in found["notes"]
    assert f"train.py:{NEXT_LINE + 1}, before it could replace or delete old.pt" in found["notes"][-1]
    assert (tmp_path / "old.pt").read_text() == "real" and not (tmp_path / "new.pt").exists()


@pytest.mark.once
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "launched no Triton kernel"),
        (("--target", "h100"), "unknown target"),
        (("--html", "."), "plain file"),
    ],
)
def test_no_launch_and_bad_options_are_named(estimate, options, words):
    assert words in estimate("pass", *options, status=2)[1]
