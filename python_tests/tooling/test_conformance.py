"""The harness for Triton's own tests puts the blame where it belongs."""

import subprocess
import sys
from pathlib import Path

import pytest

from conformance import outcomes
from conformance.outcomes import ASSEMBLY, GAP, WRONG, Outcome

PLANTED = """
import os, pytest, triton_ext

def test_passes(): pass
def test_skips(): pytest.skip()
def test_always_fails(): assert False
def test_wrong(): assert not triton_ext.is_enabled()
def test_text():
    ptx = "ld.v2" if triton_ext.is_enabled() else "ld.v4"
    assert "v4" in ptx
def test_crashes():
    if triton_ext.is_enabled():
        os.kill(os.getpid(), 9)
def test_never_ends():
    while True: pass
def test_stalls():
    while triton_ext.is_enabled(): pass
"""


@pytest.mark.parametrize(
    ("ours", "stock", "expected"),
    [
        ("failed", "passed", WRONG),
        ("failed", "assembly", WRONG),
        ("failed", "gap", WRONG),
        ("race", "passed", WRONG),
        ("crashed", "failed", WRONG),
        ("gap", "passed", WRONG),
        ("gap", "gap", GAP),
        ("assembly", "passed", ASSEMBLY),
        ("failed", "failed", "fails under stock too"),
        ("race", "race", "passed, with a race under stock too"),
    ],
)
def test_verdicts(ours, stock, expected):
    assert outcomes.verdict(Outcome(ours), Outcome(stock)) == expected


@pytest.mark.once
def test_planted_faults_are_sorted_and_a_crash_costs_one_test(tmp_path):
    pytest.importorskip("torch")
    from conformance.triton_tests import FILES

    folder, log = tmp_path / "python/test/unit/language", tmp_path / "log"
    folder.mkdir(parents=True)
    for name in FILES:
        (folder / f"test_{name}.py").write_text(PLANTED * (name == "core"))
    options = ["--match", "test_core", "--jobs", "1", "--seconds", "1", "--log", log]
    command = [sys.executable, "-m", "conformance.triton_tests", tmp_path, *options]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == 1
    found = {
        test.partition("::test_")[2]: outcomes.verdict(**sides) for test, sides in outcomes.read(log).items()
    }
    assert found == {
        "passes": "passed",
        "skips": "skipped",
        "always_fails": "fails under stock too",
        "wrong": WRONG,
        "text": ASSEMBLY,
        "crashes": WRONG,
        "never_ends": GAP,
        "stalls": WRONG,
    }
