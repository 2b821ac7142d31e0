"""Processes that run Triton's passes for us, so that one that aborts or never ends costs the user nothing.

Takes a module as text, and stages of passes. Gives the text after each stage, and Triton's diagnostics, which
are pages long and so stay off the terminal. Changes only the pool of idle helpers: each compiling thread
borrows one.
"""

import atexit
import marshal
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import IO, cast

from .. import host
from ..core.errors import TritonExtError
from . import replay
from .pipeline import Pass

_BYTES_PER_PROCESS = 64 << 20
"""Triton's bindings never free a module, so a process is replaced once it has been given this much text."""
_NOT_PASSED_ON = (b"TRITON_REPRODUCER_PATH",)


class PassError(TritonExtError):
    """One of Triton's passes failed or aborted."""


class TimeLimitError(TritonExtError):
    """Triton's passes did not end in time."""


def _cause(log: str) -> str:
    """Return the one line of Triton's output that says what went wrong."""
    for pattern in (r"Assertion .*", r"LLVM ERROR: .*", r"(?<=error: ).*", r".+(?=\s*\Z)"):
        if found := re.search(pattern, log):
            return found[0][:300]
    return "it gave no reason"


class _Helper:
    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        # In a session of its own, so that an interrupt at the terminal is the user's program's alone.
        self._process = subprocess.Popen(
            [sys.executable, "-S", replay.__file__, host.libtriton.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers = cast(IO[bytes], self._process.stdout)
        self._environment: dict[bytes, bytes] | None = None
        self._given = 0

    def is_usable(self) -> bool:
        return self._given < _BYTES_PER_PROCESS and self._process.poll() is None

    def run(self, text: str, stages: Sequence[Sequence[Pass]], seconds: float) -> tuple[list[str], str]:
        # Triton's passes read settings from the environment as they run.
        environment = dict(vars(os.environ)["_data"])
        for name in _NOT_PASSED_ON:
            environment.pop(name, None)
        changed = None if environment == self._environment else environment
        self._environment = environment
        self._given += len(text)
        steps = [[(step.path, step.args, step.kwargs) for step in stage] for stage in stages]
        try:
            marshal.dump((changed, seconds, text, steps), self._requests)
            self._requests.flush()
            return marshal.load(self._answers), self._take_log()
        except (EOFError, BrokenPipeError):
            if (status := self._process.wait()) == -signal.SIGPROF:
                raise TimeLimitError(f"Triton's passes did not end in {seconds:.0f} s") from None
            log = self._take_log()
            kind = PassError if status < 0 or "PassManager::run failed" in log else TritonExtError
            raise kind(f"Triton's passes failed: {_cause(log)}") from None

    def _take_log(self) -> str:
        self._log.seek(0)
        log = self._log.read()
        self._log.truncate(0)
        return log

    def close(self) -> None:
        # In a forked child the process is the parent's, and Popen takes it to have ended.
        self._process.kill()
        self._process.wait()
        for file in (cast(IO[bytes], self._requests.raw), self._answers, self._log):  # type: ignore[attr-defined]
            file.close()


_idle: list[_Helper] = []


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


os.register_at_fork(after_in_child=_close_idle)


def _borrow() -> _Helper:
    while True:
        try:
            helper = _idle.pop()
        except IndexError:
            return _Helper()
        if helper.is_usable():
            return helper
        helper.close()


class Lease:
    """One kernel's use of a helper. It keeps to one, whose state is then the same on every run."""

    def __init__(self) -> None:
        self._helper: _Helper | None = None

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, *_: object) -> None:
        if self._helper:
            _idle.append(self._helper)

    def run(self, text: str, stages: Sequence[Sequence[Pass]], seconds: float) -> tuple[list[str], str]:
        """Return the module after each stage, and what Triton printed. `seconds` limits processor time."""
        helper, self._helper = self._helper or _borrow(), None
        try:
            answer = helper.run(text, stages, seconds)
        except BaseException:
            helper.close()
            raise
        self._helper = helper
        return answer
