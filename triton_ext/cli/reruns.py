"""Runs a program again for `bench`, unwatched, with the plugin off and on, to see what a step gains."""

import argparse
import contextlib
import gc
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ..core import files
from ..core.errors import TritonExtError
from .supervisor import dying_with_this_process

_FORWARDED = ("module", "script", "target", "races", "max_threads")
_RANK_COUNTS = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_PATIENCE, _SECONDS_TO_COMPILE = 3, 300
"""A run may take so many times as long as the watched one, and so much more."""


def has_other_ranks() -> bool:
    """A second run would wait for them, or for the launcher's rendezvous, which is over."""
    return (
        "TORCHELASTIC_RUN_ID" in os.environ
        or os.environ.get("RANK", "0") != "0"
        or any(os.environ.get(name, "1") != "1" for name in _RANK_COUNTS)
    )


class Reruns:
    def __init__(self, arguments: argparse.Namespace) -> None:
        """To be made before the watched run, which may change the folder and the environment."""
        self._arguments = {name: getattr(arguments, name) for name in _FORWARDED}
        self._folder, self._environment, self._start = os.getcwd(), dict(os.environ), time.monotonic()

    def _run(self, side: str, settings: dict[str, str], seconds: float) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
            result = os.path.join(folder, "run.json")
            python = [sys.executable, *vars(subprocess)["_args_from_interpreter_flags"]()]
            # In a session of its own it has no terminal to wait for, and ends together with its workers.
            process = subprocess.Popen(
                [*python, "-m", f"{__package__}.unwatched", json.dumps(self._arguments | {"result": result})],
                cwd=self._folder,
                env=self._environment | settings,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
                preexec_fn=dying_with_this_process(),
            )
            try:
                status = process.wait(seconds)
            except subprocess.TimeoutExpired:
                raise TritonExtError(f"with the plugin {side}, it did not end in {seconds:.0f} s") from None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            if status:
                errors.seek(0)
                last = errors.read().decode(errors="replace").strip().rpartition("\n")[2][:300]
                raise TritonExtError(
                    f"with the plugin {side}, it failed with status {status}. {last}".strip()
                )
            if not os.path.exists(result):
                raise TritonExtError(f"with the plugin {side}, it ended without running its exit handlers")
            return files.read_object(result)

    def measure(self, count: int, choices: Path, unit: str) -> dict[str, Any]:
        """Run each side `count` times, in alternating order. Raise with the reason if a run fails."""
        from ..trials import steps

        seconds = _PATIENCE * (time.monotonic() - self._start) + _SECONDS_TO_COMPILE
        # The watched run's arrays must make room.
        gc.collect()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
        sides = {
            # A program that turns the plugin on by itself gets stock's code too.
            "off": {"TRITON_EXT": "0", "TRITON_EXT_SKIP": ".", "TRITON_EXT_CHOICES": ""},
            "on": {"TRITON_EXT": "1", "TRITON_EXT_CHOICES": str(choices)},
        }
        runs: dict[str, list[steps.Run]] = {side: [] for side in sides}
        for number in range(count):
            for side in list(sides)[:: -1 if number % 2 else 1]:
                runs[side].append(self._run(side, sides[side], seconds))
        return steps.summarize(runs["off"], runs["on"], unit)
