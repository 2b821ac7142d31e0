"""`bench` runs the program again, with the plugin off and on, to measure a step."""

import json

import pytest

from trials.test_bench import CHOICES, bench, site
from triton_ext.cli import reruns
from triton_ext.core.errors import TritonExtError
from triton_ext.report import page
from triton_ext.report.timings import Findings
from triton_ext.trials import steps
from triton_ext.trials.winners import rows_of

pytestmark = pytest.mark.once

LOOP = """
    import os, triton_ext
    with open("runs", "a") as log:
        print(os.environ["TRITON_EXT"], file=log)
    os.makedirs("elsewhere", exist_ok=True)
    os.chdir("elsewhere")
    triton_ext.enable()
    for step in range(7):
        # The first step stands for one that compiles.
        for _ in range(2 if step else 9):
            add_one[(1,)](zeros(128), zeros(128), 128)
        sum_columns()
"""


def bench_with_reruns(folder, body, **variables):
    result, rows = bench(folder, body, options=("--reruns", 1), TRITON_EXT="no", **variables)
    return result, rows, json.loads((folder / CHOICES).read_text())["program"]


def test_a_step_is_measured_with_each_sides_code(tmp_path):
    result, rows, program = bench_with_reruns(tmp_path, LOOP)
    assert (tmp_path / "runs").read_text().split() == ["no", "0", "1"] and "2 more times" in result.stderr
    for switch, side in (("off", "stock"), ("on", "ours")):
        step = 2 * rows["add_one"][side]["instructions"] + rows["column_sums"][side]["instructions"]
        assert program[switch]["step"] == {"instructions": step, "spread_instructions": 0, "count": 4}
        assert f"{step:,.0f} instructions" in result.stdout


@pytest.mark.parametrize("variables", [{"TORCHELASTIC_RUN_ID": "none"}, {"WORLD_SIZE": "2", "RANK": "0"}])
def test_a_rank_does_not_run_again(tmp_path, variables):
    result, _, program = bench_with_reruns(tmp_path, LOOP, **variables)
    assert (tmp_path / "runs").read_text() == "no\n" and program is None and "one rank" in result.stderr


@pytest.mark.parametrize(
    ("ending", "words"),
    [("input()", "status 1. EOFError"), ("os._exit(0)", "without running its exit handlers")],
)
def test_the_winners_outlast_a_run_that_fails(tmp_path, ending, words):
    body = f"import os\nsum_columns()\nif 'TRITON_EXT_SKIP' in os.environ: {ending}"
    result, rows, program = bench_with_reruns(tmp_path, body)
    assert words in " ".join(result.stdout.split())
    assert program is None and rows["column_sums"]["winner"] == "ours"


def test_a_run_that_never_ends_is_stopped(tmp_path, monkeypatch):
    (script := tmp_path / "program.py").write_text("import time; time.sleep(600)")
    arguments = type("", (), dict.fromkeys(reruns._FORWARDED) | {"script": [str(script)]})
    monkeypatch.setattr(reruns, "_SECONDS_TO_COMPILE", 1)
    with pytest.raises(TritonExtError, match="with the plugin off, it did not end"):
        reruns.Reruns(arguments).measure(1, tmp_path / CHOICES, "us")


def run(step):
    """A set-up kernel, a kernel in each layer, and a step that once compiles again."""
    lengths = [step, step + 2, 9e6, step - 2, step]
    markers = {"setup": (5, [30, 30]), "layer": (96, [step / 12] * 61), "loss": (8, lengths)}
    return {
        "whole": 2e7,
        "markers": {name: {"calls": n, "steps": each} for name, (n, each) in markers.items()},
    }


@pytest.mark.parametrize(
    ("on", "words"), [(10_000, "1.20x."), (11_999, "1.00x, which is within the spread.")]
)
def test_a_step_is_the_main_loops_median(on, words):
    program = steps.summarize([run(12_000)], [run(on)], "us")
    assert (program["marker"], program["off"]["step"]["us"]) == ("loss", 12_000)
    assert Findings("a GPU", "us", [], [], program).program_summary()[0].endswith(words)


def test_the_page_draws_a_step_beside_the_kernels():
    program = steps.summarize([run(12_000)], [run(10_000)], "us")
    kernels = rows_of([site(2.5, 2, 8, "a", 0.02)], "us")
    text = page.render_timings("train.py", Findings("a GPU", "us", kernels, [], program))
    assert all(words in text for words in ("<small>12.00 ms", "<small>10.00 ms", "2.50 +-0.02", "Timed on"))


def test_a_program_without_a_loop_has_only_its_whole_time():
    alone = [{"whole": 2e6, "markers": {}}]
    whole, advice = Findings("a GPU", "us", [], [], steps.summarize(alone, alone, "us")).program_summary()
    assert "any compiling, takes 2.00 s" in whole and "No step" in advice
