"""`triton-ext bench` with a stand-in clock, and the file of choices that it writes."""

import json
import re
import signal
import subprocess
import sys
import textwrap

import pytest

from support.commands import allow_interrupts, environment, triton_ext
from trials.conftest import HEAD
from triton_ext.core import files
from triton_ext.report.table import WIDTH
from triton_ext.trials.timing import Site, Time
from triton_ext.trials.winners import rows_of

CHOICES, PARTIAL = "triton-ext-choices.json", "triton-ext-choices.partial.json"
PROGRAM = """
set_clock(sys.argv[1])
for _ in range(3):
    kernel, sums = sum_columns()
counter, tickets = zeros(1, np.int32), zeros(1, np.int32)
take_ticket[(1,)](counter, tickets)
print("ran", whose(kernel), counter.array[0])
"""


def bench(folder, body, *arguments, options=(), **variables):
    (folder / "program.py").write_text(HEAD + textwrap.dedent(body))
    result = triton_ext(
        folder, "bench", "--target", "cuda:90", "--reruns", 0, *options, "program.py", *arguments, **variables
    )
    assert result.returncode == 0, result.stderr
    [file] = folder.glob("*.json")
    return result, {row["kernel"]: row for row in json.loads(file.read_text())["kernels"]}


def launches_in(file):
    return [row["launches"] for row in json.loads(file.read_text())["kernels"]]


def run(folder, *arguments, **variables):
    return triton_ext(
        folder, "run", "--target", "cuda:90", "program.py", *arguments, TRITON_EXT="1", **variables
    )


@pytest.mark.parametrize(
    ("slow", "winner", "outcome"), [("stock", "ours", "assigned"), ("assigned", "stock", "skipped")]
)
def test_the_faster_side_wins_and_a_fresh_process_gets_its_code(tmp_path, slow, winner, outcome):
    result, rows = bench(tmp_path, PROGRAM, slow, options=("--rounds", 2))
    assert "ran assigned 1" in result.stdout and "These are no timings" in result.stdout
    row = rows["column_sums"]
    assert (row["winner"], row["launches"], row["same_code"]) == (winner, 3, False)
    assert rows["take_ticket"]["same_code"]
    stock, ours = (
        sum(row["launches"] * row[side]["instructions"] for row in rows.values())
        for side in ("stock", "ours")
    )
    assert f": {stock / ours:.2f}x." in result.stdout

    # The cache holds this kernel from a run without the file.
    assert run(tmp_path, "neither").stdout == "ran assigned 1\n"
    fresh = run(tmp_path, "neither", TRITON_EXT_CHOICES=CHOICES)
    assert (fresh.stdout, fresh.stderr) == (f"ran {outcome} 1\n", "")


def test_each_side_is_timed_at_its_own_best_config(tmp_path):
    program = """
        from triton_ext.simt.driver import launches
        run = launches.Launcher._run
        TIMES = {("stock", 8): 5000, ("stock", 4): 3000, ("assigned", 8): 4000, ("assigned", 4): 9000}

        def timed(launcher, *args):
            before, kernel = launcher._session.instructions, launcher._metadata
            run(launcher, *args)
            side = "assigned" if getattr(kernel, "triton_ext", "") == "assigned" else "stock"
            launcher._session.instructions = before + TIMES[side, kernel.num_warps]

        launches.Launcher._run = timed
        triton.runtime.driver.active.session.races = "warn"
        configs = [triton.Config({}, num_warps=warps) for warps in (8, 4)]
        tuned = triton.autotune(configs, key=[], cache_results=True)(column_sums)
        # The second grid is another shape under the same key.
        for grid in ((1,), (1, 1, 2)):
            kernel = tuned[grid](noise(4096), zeros(64), 64)
        print(whose(kernel), kernel.metadata.num_warps)
    """
    result, rows = bench(tmp_path, program)
    row, page = rows["column_sums"], (tmp_path / CHOICES).with_suffix(".html").read_text()
    assert all(re.search(r"stock: warps=4 ?.*\n *ours: warps=8", text) for text in (result.stdout, page))
    assert row["stock"] == {"instructions": 3000, "spread_instructions": 0, "config": "warps=4"}
    assert row["ours"] == {"instructions": 4000, "spread_instructions": 0, "config": "warps=8"}
    assert (row["launches"], row["winner"], len(row["variants"])) == (2, "stock", 2)
    assert run(tmp_path, TRITON_EXT_CHOICES=CHOICES).stdout == "skipped 4\n"


@pytest.mark.once
def test_rows_of_one_kernel_say_what_tells_them_apart(tmp_path):
    program = "for size in (128, 256): add_one[(1,)](zeros(256), zeros(256), size)"
    printed = bench(tmp_path, program)[0].stdout
    assert "add_one  SIZE=128 " in printed and "add_one  SIZE=256 " in printed


@pytest.mark.once
def test_nothing_of_the_virtual_gpu_is_called_a_time_or_offered_to_a_real_one(tmp_path):
    result, _ = bench(tmp_path, "for _ in range(5): sum_columns()", options=("--reruns", 1))
    page = (tmp_path / CHOICES).with_suffix(".html").read_text().partition("</style>")[2]
    for text in (result.stdout, page, (tmp_path / CHOICES).read_text()):
        assert "step" in text and not re.search(r"(\b|_)(us|ms|[a-z]*seconds|timed)\b|\d s\b", text, re.I)
    assert all(len(line) <= WIDTH for line in (result.stdout + result.stderr).splitlines() if "/" not in line)
    assert "applies only on a virtual GPU" in result.stdout and "To apply" not in result.stdout


def site(stock, ours, launches, variants, spread=0):
    return Site("k", Time(stock, spread, ""), Time(ours, spread, ""), frozenset(variants), True, launches)


def test_sites_that_share_code_share_a_winner_by_their_launches():
    rows = rows_of([site(10, 5, 1, "a"), site(2, 3, 9, "b"), site(1, 1, 1, "ab"), site(10, 5, 1, "c")], "us")
    assert [(row["variants"], row["launches"], row["winner"]) for row in rows] == [
        (["a", "b"], 11, "stock"),
        (["c"], 1, "ours"),
    ]


def test_a_gain_within_the_spread_does_not_win():
    assert [rows_of([site(10, 9, 1, "a", spread)], "us")[0]["winner"] for spread in (0.5, 1.5)] == [
        "ours",
        "stock",
    ]


@pytest.mark.once
def test_the_page_shows_the_command_as_text_and_each_rank_has_its_files(tmp_path):
    bench(tmp_path, PROGRAM, "<script>", RANK="3")
    page = (tmp_path / "triton-ext-choices.rank3.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "column_sums" in page


@pytest.mark.once
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_an_interrupted_run_keeps_its_winners_beside_the_old_file(tmp_path, number, status):
    (tmp_path / CHOICES).write_text("old")
    (tmp_path / "program.py").write_text(HEAD + "sum_columns(); print('waiting', flush=True); input()")
    command = [sys.executable, "-m", "triton_ext", "bench", "--target", "cuda:90", "program.py"]
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, preexec_fn=allow_interrupts)
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), **pipes) as process:
        assert process.stdout.readline() == b"waiting\n"
        process.send_signal(number)
        assert process.wait() == status
    assert (tmp_path / CHOICES).read_text() == "old" and launches_in(tmp_path / PARTIAL) == [1]


@pytest.mark.once
@pytest.mark.parametrize(
    ("body", "status", "file", "launches"),
    [
        ("sum_columns(); os._exit(0)", 0, CHOICES, 1),
        ("sum_columns(); threading.Thread(target=os._exit, args=[3]).start(); time.sleep(99)", 2, PARTIAL, 1),
        ("sum_columns(); 1 / 0", 2, PARTIAL, 1),
        ("threading.Thread(target=lambda: (time.sleep(0.3), sum_columns())).start()", 0, CHOICES, 1),
        ("sum_columns(); os.fork() or sys.exit(1); os.wait(); sum_columns()", 0, CHOICES, 2),
    ],
    ids=["os-exit", "os-exit-in-a-thread", "exception", "late-thread", "forked-child"],
)
def test_the_winners_are_kept_however_the_program_ends(tmp_path, body, status, file, launches):
    (tmp_path / "program.py").write_text(f"{HEAD}import os, threading, time\n{body}")
    result = triton_ext(tmp_path, "bench", "--target", "cuda:90", "--reruns", 0, "program.py")
    assert (result.returncode, result.stdout.count(file)) == (status, 1), result.stderr
    assert [launches_in(each) for each in tmp_path.glob("*.json")] == [[launches]]


def test_an_interrupted_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), files.drafting(tmp_path / "file") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_a_file_that_cannot_be_written_is_refused_before_the_program_runs(tmp_path):
    (tmp_path / "program.py").write_text("print('ran')")
    result = triton_ext(tmp_path, "bench", "--target", "cuda:90", "-o", "absent/choices.json", "program.py")
    assert (result.returncode, result.stdout) == (
        2,
        "",
    ) and "absent/choices.json: No such file" in result.stderr
