"""`verify`, `bench` and `calibrate` with a real GPU's memory and clock."""

import json

import pytest
import triton

from support.commands import triton_ext

torch = pytest.importorskip("torch", reason="the GPU suite needs torch")

PROGRAM = """
import torch
from gpu.test_models import conv_net, training_step
from trials.kernels import column_sums

model, batch = (part.cuda() for part in conv_net())
training_step(model, torch.compile(model), batch)
tile, sums = torch.randn(64, 64, device="cuda"), torch.zeros(64, device="cuda")
column_sums[(1,)](tile, sums, 64)
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    column_sums[(1,)](tile, sums, 64)
graph.replay()
torch.testing.assert_close(sums, 2 * tile.sum(0))
"""
STEPS = """compiled = torch.compile(model)
for _ in range(10):
    training_step(model, compiled, batch)"""


@pytest.fixture
def command(tmp_path):
    if not torch.cuda.is_available() or hasattr(triton.runtime.driver.active, "session"):
        pytest.skip("this needs a real GPU, which a child process finds too")
    (tmp_path / "program.py").write_text(PROGRAM)

    def call(*arguments):
        result = triton_ext(tmp_path, *arguments)
        assert result.returncode == 0 and "skipped" not in result.stdout, result.stdout + result.stderr
        return json.loads((tmp_path / "found.json").read_text())

    return call


def test_verify_passes_a_training_step(command):
    rows = command("verify", "--json", "found.json", "program.py")["kernels"]
    assert len(rows) > 10 and "within rounding" in {row["verdict"] for row in rows}


@pytest.mark.timed
def test_bench_times_each_kernel_and_a_step(command, tmp_path):
    looped = PROGRAM.replace("training_step(model, torch.compile(model), batch)", STEPS)
    (tmp_path / "program.py").write_text(looped)
    found = command("bench", "-o", "found.json", "--rounds", 2, "program.py")
    rows, steps = found["kernels"], [found["program"][side]["step"] for side in ("off", "on")]
    assert len(rows) > 10 and all(0.5 < row[side]["us"] < 1e4 for row in rows for side in ("stock", "ours"))
    # A compile takes seconds.
    assert all(step["count"] >= 5 and 50 < step["us"] < 2e5 for step in steps)


@pytest.mark.timed
def test_calibrate_finds_every_figure_plausible(command):
    figures = command("calibrate", "-o", "found.json")["figures"]
    assert not {name: figure["note"] for name, figure in figures.items() if "note" in figure}
