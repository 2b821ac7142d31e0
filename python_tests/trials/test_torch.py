"""The commands, the option and the autotuning with torch.compile, on the virtual GPU."""

import importlib.util
import json
import re
import subprocess
import sys

import pytest

from support.commands import environment, triton_ext

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")


@pytest.fixture
def command(tmp_path):
    def call(name, *arguments, status=0, **variables):
        caches = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor"), "TRITON_EXT": "1"}
        result = triton_ext(tmp_path, name, "--target", "cuda:90", *arguments, **caches, **variables)
        assert result.returncode == status and "Traceback" not in result.stderr, result.stderr
        return result.stdout

    return call


@pytest.fixture
def scenes(command):
    """Gives whose code each scene launched last, and how many launches it made."""

    def call(slow_side, *names, **variables):
        lines = command("run", "-m", "trials.compiled", slow_side, *names, **variables).splitlines()
        return {name: (side, int(launches)) for name, side, launches in map(str.split, lines)}

    return call


def test_a_launch_and_a_config_name_their_side_inside_a_graph(scenes):
    found = scenes("neither", "asks_for_stock", "config_asks_for_stock", "asks_for_ours")
    assert list(found.values()) == [("stock", 1), ("stock", 1), ("assigned", 1)]


@pytest.mark.parametrize(("slow", "fast"), [("stock", "assigned"), ("assigned", "stock")])
def test_inductor_times_both_sides_and_keeps_the_faster(scenes, slow, fast):
    names = "generated", "lone", "tuned", "descending"
    first = scenes(slow, *names, TRITON_EXT_AUTOTUNE="1")
    assert {side for side, _ in first.values()} == {fast}
    assert (first["lone"][1], first["tuned"][1]) == (2 + 1, 4 + 1)
    # Another clock changes nothing, since nothing is timed again.
    assert scenes(fast, *names, TRITON_EXT_AUTOTUNE="1") == dict.fromkeys(names, (fast, 1))


@pytest.mark.once
def test_a_fresh_process_gets_the_winners_of_a_graph(command, scenes):
    names = "generated", "lone"
    assert scenes("neither", *names) == dict.fromkeys(names, ("assigned", 1))
    command("bench", "--reruns", 0, "-m", "trials.compiled", "assigned", *names)
    chosen = scenes("neither", *names, TRITON_EXT_CHOICES="triton-ext-choices.json")
    assert chosen == dict.fromkeys(names, ("skipped", 1))


@pytest.mark.once
def test_inductor_times_no_stock_variant_in_a_capture_and_saves_no_winner(scenes):
    assert scenes("assigned", "captured", TRITON_EXT_AUTOTUNE="1") == {"captured": ("assigned", 1)}
    assert scenes("assigned", "lone", TRITON_EXT_AUTOTUNE="1") == {"lone": ("stock", 3)}


STEPS = """
import torch
from trials.kernels import add_one

@torch.compile
def step(tile):
    torch._dynamo.graph_break()
    return tile.softmax(0)

tile = torch.randn(32, 32, device="cuda")
for _ in range(6):
    add_one[(1,)](step(tile), tile, 128)
    add_one[(1,)](tile, tile, 128)
"""


@pytest.mark.once
def test_bench_finds_the_steps_of_a_compiled_model(command, tmp_path):
    (tmp_path / "program.py").write_text(STEPS)
    assert "3 steps, between the calls of compiled graph 1." in command("bench", "program.py")


def test_verify_leaves_no_winner_in_the_caches(command, scenes):
    command("verify", "-m", "trials.compiled", "assigned", "generated", TRITON_EXT_AUTOTUNE="1")
    assert scenes("assigned", "generated", TRITON_EXT_AUTOTUNE="1")["generated"][0] == "stock"


WATCHED = """
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from trials.kernels import column_sums

class Refusing(TorchDispatchMode):
    def __torch_dispatch__(self, op, *_, **__):
        print("saw", op)
        raise SystemExit(3)

tile, sums = torch.randn(64, 64), torch.zeros(64)
with Refusing():
    column_sums[(1,)](tile, sums, 64)
"""


def test_a_programs_dispatch_mode_sees_none_of_the_copies(command, tmp_path):
    (tmp_path / "program.py").write_text(WATCHED)
    assert "1 within rounding" in command("verify", "program.py")


AFTER_A_GRAPH_BREAK = """
import triton_ext
triton_ext.enable()
import torch
from triton_ext.trials.numbers import BF16

def launch(raw):
    return BF16.values(raw)

graphs, launch = [], torch.compiler.disable(launch, recursive=False)
step = torch.compile(lambda raw: launch(raw + 1), backend=lambda graph, _: graphs.append(graph) or graph)
print(step(torch.tensor([0x3F7F], dtype=torch.int16)).item(), len(graphs))
"""


def test_dynamo_compiles_nothing_of_ours_even_without_a_virtual_gpu():
    command = [sys.executable, "-c", AFTER_A_GRAPH_BREAK]
    assert subprocess.check_output(command, env=environment(), text=True).split() == ["1.0", "1"]


TRAINING = """
import sys
from conformance import training
from support.planting import plant

plant(sys.argv[1])
sys.exit(training.main(["--model", "tiny_resnet", "--target", "cuda:90"]))
"""


def test_verify_names_the_one_wrong_kernel_of_a_training_step(command, tmp_path):
    (tmp_path / "train.py").write_text(TRAINING)
    planted = r"^triton_poi_fused\w*relu_\d$"
    command("verify", "--json", "rows.json", "--reproducers", "saved", "train.py", planted, status=1)
    rows = json.loads((tmp_path / "rows.json").read_text())["kernels"]
    wrong = {row["kernel"] for row in rows if row["verdict"] not in ("identical", "within rounding")}
    assert wrong == {row["kernel"] for row in rows if re.search(planted, row["kernel"])} and len(rows) > 10


RANKS = """
import os, sys
import torch.distributed as ranks
from trials.kernels import sum_columns

ranks.init_process_group("gloo", sys.argv[1], rank=int(os.environ["RANK"]), world_size=2)
sum_columns()
ranks.barrier()
"""


@pytest.mark.once
def test_each_rank_verifies_its_own_launches(tmp_path):
    (tmp_path / "program.py").write_text(RANKS)
    verify = "-m", "triton_ext", "verify", "--target", "cuda:90", "--json", "rows.json", "program.py"
    processes = [
        subprocess.Popen(
            [sys.executable, *verify, f"file://{tmp_path}/meeting"],
            cwd=tmp_path,
            env=environment(RANK=str(rank), GLOO_SOCKET_IFNAME="lo"),
        )
        for rank in range(2)
    ]
    assert [process.wait(300) for process in processes] == [0, 0]
    for name in ("rows.json", "rows.rank1.json"):
        assert json.loads((tmp_path / name).read_text())["kernels"][0]["verdict"] == "within rounding"
