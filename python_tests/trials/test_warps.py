"""`verify` and `bench` on a kernel to which the plugin gives other warps than stock has."""

import json
import textwrap

import pytest

from support.commands import environment, triton_ext
from trials.conftest import HEAD
from trials.test_bench import CHOICES, bench, run

pytestmark = pytest.mark.once

PROGRAM = """
from support.looped_kernels import *
from triton_ext.simt.compiler import specialise
from triton_ext.simt.driver import launches

set_clock("assigned")
run, seen = launches.Launcher._run, set()
launches.Launcher._run = lambda self, *args: seen.add(self._metadata.num_warps) or run(self, *args)
given = arguments()
kernel = triton.compile(specialise(triton_red_centre, given, "cuda:90"), options={"num_warps": 1})
kernel[ROWS, 1, 1](Tensor(given["source"]), Tensor(given["result"]), COLUMNS, given["BLOCK"])
assert_centred(given)
print("ran", whose(kernel), "with", kernel.metadata.num_warps > 1, "stock's count", 1 in seen)
"""
DECLARED = {"TRITON_EXT_DISJOINT": "."}


def verify(folder, what, **variables):
    options = "--target", "cuda:90", "--json", "rows.json", "--reproducers", "saved"
    result = triton_ext(folder, "verify", *options, what, **variables)
    (row,) = json.loads((folder / "rows.json").read_text())["kernels"]
    return result, row


def test_verify_launches_each_side_with_its_own_count(tmp_path):
    (tmp_path / "program.py").write_text(HEAD + PROGRAM)
    result, row = verify(tmp_path, "program.py", **DECLARED)
    assert result.returncode == 0, result.stderr
    assert "ran assigned with True stock's count True" in result.stdout
    assert row["compared"] == 1 and row["verdict"] in ("identical", "within rounding")


def test_a_saved_launch_has_the_count_that_was_asked_for_and_gets_the_same_code(tmp_path):
    (tmp_path / "program.py").write_text(HEAD + PROGRAM.replace("assert_centred(given)", ""))
    (tmp_path / "sitecustomize.py").write_text(
        textwrap.dedent("""
        from support.planting import plant
        plant("centre", lambda code: code if '"ttg.num-warps" = 1 ' in code else code.replace("subf", "addf"))
        """)
    )
    path = f"{tmp_path}:{environment()['PYTHONPATH']}"
    result, first = verify(tmp_path, "program.py", PYTHONPATH=path, **DECLARED)
    (saved,) = (tmp_path / "saved").iterdir()
    assert result.returncode == 1 and json.loads((saved / "kernel.json").read_text())["num_warps"] == 1
    result, again = verify(tmp_path, saved, PYTHONPATH=path)
    assert result.returncode == 1 and again["largest_error"] == first["largest_error"]


def test_a_file_of_choices_finds_the_kernel_by_the_count_that_it_asks_for(tmp_path):
    result, rows = bench(tmp_path, PROGRAM, options=("--rounds", 1), **DECLARED)
    assert "ran assigned with True stock's count True" in result.stdout
    assert rows["triton_red_centre"]["winner"] == "stock"
    again = run(tmp_path, TRITON_EXT_CHOICES=CHOICES, **DECLARED)
    assert "ran skipped with False" in again.stdout and "stale" not in again.stderr
