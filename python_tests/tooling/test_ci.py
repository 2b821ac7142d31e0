"""`.ci/run` with a stand-in for every stage: their order, their times, and that any failure fails the run."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STAND_IN = '#!/bin/sh\n[ "${1:-torch}" != "$FAILING" ]\n'
STAGES = {
    "tools": ".venv/tools",
    "lint": "lint",
    "build": "build",
    "test": "test",
    "demo": "demo",
    "downloads": "downloads",
    "releases": "test-releases",
    "sanitizers": "test-sanitizers",
    "installs": "test-installs",
    "torch": "torch",
}


def run_ci(folder, failing):
    """Return the exit status, and each stage of the closing table with its verdict."""
    shutil.copytree(ROOT / ".ci", folder / ".ci")
    for path in (folder / "make", folder / ".ci/torch"):
        path.write_text(STAND_IN)
        path.chmod(0o755)
    environment = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", "FAILING": failing}
    done = subprocess.run(["bash", ".ci/run"], cwd=folder, env=environment, capture_output=True, text=True)
    return done.returncode, re.findall(r"^(\w+) +\d+ s  (\w+)$", done.stdout, re.M)


def test_every_stage_runs_and_is_timed(tmp_path):
    assert run_ci(tmp_path, "") == (0, [(name, "passed") for name in STAGES])


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_that_fails_ends_the_run(tmp_path, name):
    status, table = run_ci(tmp_path, STAGES[name])
    assert (status, table[-1]) == (1, (name, "FAILED"))
