"""The benchmark of planted faults, on one kernel."""

import json
import subprocess
import sys

import pytest

from support.commands import environment

pytest.importorskip("torch")
pytestmark = pytest.mark.once

PROGRAM = """
import torch, triton, triton.language as tl

@triton.jit
def norm(x, y, n):
    at = tl.arange(0, 256)
    row = tl.load(x + at, at < n, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / n + 1e-3)
    tl.store(y + at, tl.maximum(row * scale + 1.5, -float("inf")), at < n)

torch.manual_seed(0)
norm[(1,)](torch.randn(200, device="cuda").bfloat16(), torch.empty(200, device="cuda"), 200)
"""


def test_faults_are_measured_against_float64_and_caught(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    options = "--target", "cuda:90", "--faults", "8", "--json", "out.json", "program.py"
    command = [sys.executable, "-m", "conformance.faults", *options]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert "in 1 kernels" in done.stdout and "FALSE ALARM" not in done.stdout, done.stdout + done.stderr
    outcomes = json.loads((tmp_path / "out.json").read_text())["outcomes"]
    assert {each["edit"] for each in outcomes if not each["is_fault"]} == {"ours", "fused", "other warps"}
    # A finite effect shows that float64 gave stock an error of its own, and a small one that it was right.
    assert {each["verdict"] for each in outcomes if 100 < (each["effect"] or 0) < 1e12} == {"different"}


def test_a_miss_and_a_false_alarm_each_fail_the_run():
    from conformance.faults.__main__ import summarise
    from conformance.faults.trial import Outcome

    caught = Outcome("k", "bias", True, 100, "different", 9)
    missed, harmless = (caught._replace(effect=each, verdict="within rounding") for each in (100, 2))
    runs = [caught, harmless], [caught, missed], [caught, caught._replace(is_fault=False)], []
    assert [summarise(each) for each in runs] == [0, 1, 1, 1]
