"""The tasks of a campaign that are commands: the GPU's tests, and `triton-ext` on whole programs."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks.campaign.journal import Entry, Journal
from benchmarks.campaign.schedule import Task, Wave

LISTS = {"tests/list": "not timed", "tests/list timed": "timed"}
"""The tasks that collect the tests, and the marks of each. A test that times must have the device alone."""
_ROOT = Path(__file__).parents[2]
_SECONDS, _SECONDS_TO_REPORT = 200, 15
"""No command may take most of its step's time."""
_OUTPUT_CHARACTERS = 30_000
_TESTS_PER_TASK = 8
_NO_TESTS, _TIMED_OUT = 5, 124
_RESULT = "result.json"
_PYTEST = "-m", "pytest", "--quiet", "-rsf", "-p", "no:cacheprovider"


def _python(arguments: Sequence[str], folder: Path, variables: Mapping[str, str]) -> tuple[int, str]:
    paths = _ROOT, _ROOT / "python_tests", *filter(None, [os.environ.get("PYTHONPATH")])
    # In a file, since a command's workers could keep a pipe open after it has ended.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths)), **variables},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
        try:
            status = process.wait(_SECONDS)
        except subprocess.TimeoutExpired:
            # `verify` and `bench` then write what they have found so far.
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_REPORT)
            process.kill()
            process.wait()
            status = _TIMED_OUT
        output.seek(0)
        return status, output.read()


def _entry(status: int, output: str) -> Entry:
    error = f"stopped after {_SECONDS} s" if status == _TIMED_OUT else f"exit status {status}"
    return {"output": output[-_OUTPUT_CHARACTERS:]} | ({"error": error} if status else {})


def _collect(paths: Sequence[str], marks: str) -> Entry:
    status, output = _python([*_PYTEST, "--collect-only", "-m", marks, *paths], _ROOT, {})
    tests = [line for line in output.splitlines() if ".py::" in line]
    return {"tests": tests} if status in (0, _NO_TESTS) else _entry(status, output)


def _test(names: Sequence[str]) -> Entry:
    return _entry(*_python([*_PYTEST, *names], _ROOT, {}))


def tests(paths: Sequence[str], journal: Journal) -> Iterator[Wave]:
    """The tests run in small groups, so that a stop loses little and a fault spoils few."""
    yield Wave([Task(name, functools.partial(_collect, paths, marks)) for name, marks in LISTS.items()])
    for name, marks in LISTS.items():
        names, size = (
            journal.entries.get(name, {}).get("tests", []),
            1 if marks == "timed" else _TESTS_PER_TASK,
        )
        groups = (names[first : first + size] for first in range(0, len(names), size))
        yield Wave(
            [Task(f"tests/{each[0]}", functools.partial(_test, each)) for each in groups], marks == "timed"
        )


def _command(arguments: Sequence[str], **variables: str) -> Entry:
    with tempfile.TemporaryDirectory() as folder:
        entry = _entry(*_python(arguments, Path(folder), variables))
        # A `bench` that was stopped gives its file another name.
        result = next(Path(folder).glob("result*.json"), None)
        return entry | ({"result": json.loads(result.read_text())} if result else {})


def programs(scripts: Mapping[str, Sequence[str]], target: str | None, _: Journal) -> Iterator[Wave]:
    """The plain runs come first. They compile on all cores what the watched runs would compile on one."""
    virtual = ["--target", target] if target else []

    def task(name: str, command: str, *arguments: str) -> Task:
        return Task(
            f"programs/{name}",
            functools.partial(_command, ["-m", "triton_ext", command, *virtual, *arguments]),
        )

    python = ["-m", "triton_ext", "run", *virtual] if target else []
    steps = (
        Task(f"programs/step {name} {side}", functools.partial(_command, [*python, *each], TRITON_EXT=side))
        for name, each in scripts.items()
        for side in ("off", "on")
    )
    yield Wave([*steps, task("calibrate", "calibrate", "-o", _RESULT)], is_serial=True)
    yield Wave([task(f"verify {name}", "verify", "--json", _RESULT, *each) for name, each in scripts.items()])
    benches = [
        task(f"bench {name}", "bench", "--reruns", "0", "-o", _RESULT, *each)
        for name, each in scripts.items()
    ]
    yield Wave(benches, is_serial=True)
