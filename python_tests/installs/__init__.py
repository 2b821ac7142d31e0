"""Tests that build the package afresh. They take minutes, so only `make test-installs` runs them."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command, cwd, check=True, **settings):
    """Run a command as a user would: without the variables that steer our own tests and builds."""
    ours = ("TRITON", "PYTHONPATH", "CMAKE_ARGS")
    environment = {name: text for name, text in os.environ.items() if not name.startswith(ours)}
    # But each build takes the MLIR that was chosen for the run.
    if mlir := os.environ.get("TRITON_EXT_MLIR"):
        environment["TRITON_EXT_MLIR"] = mlir
    environment.update((name, str(text)) for name, text in settings.items())
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done


def exports(library):
    return sorted(run("nm", "-D", "--defined-only", "-j", library, cwd=ROOT).stdout.split())
