"""The GPU campaign: its journal, its budget, and a rehearsal of both make targets on the virtual GPU."""

import contextlib
import functools
import lzma
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import triton

from benchmarks import gpu_workers
from benchmarks.campaign import commands, journal, launches
from benchmarks.campaign.__main__ import main
from benchmarks.campaign.journal import Journal
from benchmarks.campaign.schedule import Schedule, Step, Task, Wave
from benchmarks.refit.predicting import TimedLaunch
from triton_ext import TritonExtError
from triton_ext.core import gpu_files
from triton_ext.simt import virtual_gpu
from triton_ext.trials import clock, recorded

ROOT = Path(__file__).parents[2]
[RECORDED] = Path(__file__).with_name("stored").glob("*.json")
MACHINE = {"gpu": "one"}


def note(found, name):
    found.append({"step": "step", "spent": 1, "task": name})


def test_a_journal_that_was_torn_anywhere_keeps_its_whole_entries(tmp_path):
    path = tmp_path / journal.FILE
    with journal.appending(tmp_path, MACHINE) as found:
        note(found, "first")
        whole = path.stat().st_size
        note(found, "torn")
    data = path.read_bytes()
    for end in range(0, len(data), 7):
        path.write_bytes(data[:end])
        with journal.appending(tmp_path, MACHINE) as found:
            note(found, "next")
        assert list(Journal(path).entries) == ["first"] * (end >= whole) + ["next"]
    assert len(lzma.decompress(path.read_bytes()).splitlines()) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:40] + bytes(8) + data[48:], "is damaged after byte 0"),
        (lambda data: b"launch,time\n1,2\n", "is no campaign's file"),
        (lambda data: lzma.compress(b'{"format_version": 2}\n'), "has format_version 2"),
        (lambda data: lzma.compress(b'{"format_version": 1, "gpu": "two"}\n'), "whose gpu is two, not one"),
    ],
)
def test_a_journal_that_cannot_go_on_is_refused_and_left_alone(change, message, tmp_path):
    with journal.appending(tmp_path, MACHINE) as found:
        note(found, "first")
    found.path.write_bytes(changed := change(found.path.read_bytes()))
    with pytest.raises(TritonExtError, match=message), journal.appending(tmp_path, MACHINE):
        pass
    assert found.path.read_bytes() == changed


def test_two_campaigns_do_not_share_a_folder(tmp_path):
    with journal.appending(tmp_path, MACHINE), pytest.raises(TritonExtError, match="another campaign"):
        journal.appending(tmp_path, MACHINE).__enter__()


def hold_the_device(seconds):
    with gpu_workers.turn(1):
        start = time.monotonic()
        time.sleep(seconds)
        return {"turn": [start, time.monotonic()]}


def run(folder, steps, budget=100, jobs=2, retries=False):
    with journal.appending(folder, MACHINE) as found:
        Schedule(found, jobs, math.inf, retries).run(steps, budget)
    return Journal(found.path)


def step(name, share, *tasks):
    return Step(name, share, lambda _: [Wave(tasks)])


def test_tasks_take_turns_and_one_that_spins_or_crashes_costs_only_itself(tmp_path):
    broken = {"spins": (hold_the_device, 60), "crashes": (os._exit, 7), "quotes": (int, "their code")}
    tasks = [
        Task(name, functools.partial(*call), is_foreign=name == "quotes") for name, call in broken.items()
    ]
    tasks += [Task(name, functools.partial(hold_the_device, 0.1)) for name in "abcd"]
    entries = run(tmp_path, [step("all", 1, *tasks)]).entries
    assert {name: entry["error"] for name, entry in entries.items() if "error" in entry} == {
        "spins": "Timeout: it kept the device for longer than a turn",
        "crashes": "Crash: its process ended with status 7",
        "quotes": "ValueError",
    }
    times = [time for turn in sorted(entries[name]["turn"] for name in "abcd") for time in turn]
    assert times == sorted(times)

    mended = [step("all", 1, Task("spins", dict), Task("a", dict))]
    assert run(tmp_path, mended).entries == entries
    again = run(tmp_path, mended, retries=True).entries
    assert "error" not in again["spins"] and again["a"] == entries["a"]


def test_a_step_that_never_ends_gets_its_share_and_then_what_is_left(tmp_path):
    endless = Task("endless", functools.partial(time.sleep, 600))
    steps = [step("first", 0.25, endless), step("second", 0.75, Task("quick", dict))]
    found = run(tmp_path, steps, budget=6)
    assert list(found.entries) == ["quick"] and found.spent["first"] > 1.5
    assert sum(found.spent.values()) >= 5.99
    assert run(tmp_path, steps, budget=6).spent == found.spent


@pytest.mark.parametrize(
    ("arguments", "variables", "message"),
    [
        (["--launches", "missing"], {}, "there is no saved launch in"),
        (["--match", "("], {}, "unterminated subpattern"),
        ([], {"TRITON_EXT_KEEP_ORDER": "1"}, "unset TRITON_EXT_KEEP_ORDER"),
    ],
)
def test_bad_input_is_named_before_anything_runs(
    arguments, variables, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(os, "environ", variables)
    with pytest.raises(SystemExit):
        main([str(tmp_path / "results"), "--target", "cuda:90", *arguments])
    assert message in capsys.readouterr().err and not (tmp_path / "results").exists()


def test_a_command_that_is_stopped_keeps_its_output_and_its_result(monkeypatch):
    monkeypatch.setattr(commands, "_SECONDS", 2)
    program = """import signal, time
def report(*_): open("result.partial.json", "w").write("[1]"); print("so far"); raise SystemExit
signal.signal(signal.SIGTERM, report); time.sleep(60)"""
    entry = commands._command(["-S", "-c", program])
    assert entry == {"output": "so far\n", "error": "stopped after 2 s", "result": [1]}


def test_nothing_is_compiled_during_a_turn(monkeypatch):
    events, compile_ = [], triton.compile
    monkeypatch.setattr(triton, "compile", lambda *args: events.append("compile") or compile_(*args))
    monkeypatch.setattr(launches, "turn", lambda *_, **__: events.append("turn") or contextlib.nullcontext())
    source = next(each for each in launches.of_pairs(True) if each.name == "pairs/welford_columns")
    with virtual_gpu("cuda:90"):
        monkeypatch.setattr(launches, "_open_device", lambda _: (clock.find_gpu(), None))
        entry = launches.measure(source, launches.Device("cuda:90", 20), with_others=False)
    assert (
        entry["candidates"][1]["verdict"] == "within rounding"
        and events[events.index("turn") :] == ["turn"] * 2
    )


@pytest.fixture
def tree(tmp_path):
    """A checkout with a library that was built elsewhere, one launch of its own, and two of other people."""
    for name in ("Makefile", "pyproject.toml", "benchmarks", "examples", "python_tests", "triton_ext"):
        (tmp_path / name).symlink_to(ROOT / name)
    ttir, record = RECORDED.with_suffix(".ttir").read_text(), recorded.read(RECORDED)
    recorded.save(tmp_path / "build/launches/gpt2", ttir, record)
    theirs = ttir.replace("3.000000e+00", "7.125000e+00")
    faulty = theirs.replace("128 : i32, start = 0", "1000128 : i32, start = 1000000")
    recorded.save(tmp_path / "others", theirs, record | {"kernel": "light", "floor_bytes": 1})
    recorded.save(tmp_path / "others", faulty, record | {"kernel": "faulty", "launches": 9})
    (tmp_path / "program.py").write_text("from trials.kernels import sum_columns\nsum_columns()")
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    return tmp_path


def make(tree, *arguments):
    variables = {
        name: text for name, text in os.environ.items() if not name.startswith(("MAKE", "TRITON_EXT"))
    }
    command = ["make", f"GPU_PYTHON={sys.executable}", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=tree, env=variables, text=True, start_new_session=True, **pipes)


def campaign(tree, results, *options):
    tasks = r"^tests|^launches|light|welford_columns\b|verify|step.*on|bench"
    options = f"OPTIONS=--jobs 1 --script program.py --match '{tasks}' {' '.join(options)}"
    given = "VIRTUAL=cuda:90", "OTHERS=others", f"GPU_TESTS={tree}/test_it.py", f"RESULTS={results}"
    return make(tree, "campaign", *given, options)


def test_the_campaign_is_stopped_killed_moved_and_resumed_and_then_refitted(tree):
    assert "Run this again" in campaign(tree, "first", "--seconds 1").communicate()[0]
    with campaign(tree, "first") as killed:
        assert any(line.startswith("launches/gpt2") for line in killed.stdout)
        os.killpg(killed.pid, signal.SIGKILL)
        # The workers are in groups of their own, and hold this pipe open for as long as they live.
        killed.communicate(timeout=60)
    (tree / "second").mkdir()
    before = Journal(Path(shutil.copy(tree / "first" / journal.FILE, tree / "second")))
    output = campaign(tree, "second").communicate()[0]
    found = Journal(tree / "second" / journal.FILE)
    assert "Every task has run" in output and "counts of instructions" in output, output
    assert before.entries.items() <= found.entries.items() and found.machine["unit"] == "instructions"

    tests, *timed, pair, _, step, verify, bench = list(found.entries.values())[2:]
    assert "1 passed" in tests["output"] and "error" not in step
    assert verify["result"]["kernels"][0]["verdict"] == "within rounding" and bench["result"]["kernels"]
    assert [re.search(r"/([a-z]+)_", each["task"])[1] for each in timed] == ["faulty", "scale", "light"]
    faulty, own, light = timed
    assert faulty["error"] == "RuntimeError" and "FAILED launches/others/faulty" in output
    assert "tt.store" in own["candidates"][0]["ttgir"] and own["record"]["grid"] == [1, 1, 1]
    assert light["candidates"][0]["counts"]["registers"] > 0 and light["candidates"][0]["cold"] > 0
    assert b"7.125000e" not in lzma.decompress(found.path.read_bytes())
    assert [(each["name"], each.get("verdict")) for each in pair["candidates"]] == [
        ("stock", None),
        ("ttir+rewrites+restructure-loops", "within rounding"),
        ("ttir+rewrites", "within rounding"),
    ]

    today = TimedLaunch(pair).forecast(gpu_files.describe("cuda:90")["speeds"])
    assert pair["candidates"][today.chosen]["name"] == pair["chosen"] != "stock"

    with make(tree, "refit", "RESULTS=second") as refit:
        output = refit.communicate()[0]
    assert refit.returncode == 0 and re.search(r"held out +refitted", output), output
