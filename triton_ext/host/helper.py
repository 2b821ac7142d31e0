"""Processes that run Triton's passes for us, so that one that aborts or never ends costs the user nothing.

Takes a module as text, and stages of passes. Gives the text after each stage, and Triton's diagnostics, which
are pages long and so stay off the terminal. Changes only the pool of idle helpers: each compiling thread
borrows one.

A request that fails is made again of a new helper, so only a failure that repeats is put down to the kernel.
"""

import atexit
import contextlib
import fcntl
import os
import re
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Sequence
from io import FileIO
from typing import NamedTuple

from .. import host
from ..core import interruptions
from ..core.errors import TritonExtError
from . import replay, transient
from .pipeline import Pass

_BYTES_PER_PROCESS = 64 << 20
"""Triton's bindings never free a module, so a process is replaced once it has been given this much text."""
_NOT_PASSED_ON = (b"TRITON_REPRODUCER_PATH",)
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGTRAP)
_FAILED_CHECK = re.compile(r"Assertion .* failed|LLVM ERROR: |UNREACHABLE executed")
"""Shows a crash to a program that ignores SIGCHLD, and so gets no exit status."""
_EXHAUSTION = re.compile(r"out of memory|bad_alloc|Cannot allocate memory|Resource temporarily unavailable")
"""LLVM also aborts when the machine has no memory or thread to give."""


class PassError(TritonExtError):
    """One of Triton's passes failed or aborted."""


class TimeLimitError(TritonExtError):
    """Triton's passes did not end in time. That is noted as transient, so a caller may go on without them."""


class LostError(Exception):
    """A helper could not start, or ended for a cause outside the kernel.

    It is no TritonExtError, so that nothing takes it for a verdict on the kernel and makes other code.
    """


class _Request(NamedTuple):
    text: str
    stages: Sequence[Sequence[Pass]]
    seconds: float


def _cause(log: str) -> str:
    """Return the one line of Triton's output that says what went wrong."""
    for pattern in (r"Assertion .*", r"LLVM ERROR: .*", r"(?<=error: ).*", r".+(?=\s*\Z)"):
        if found := re.search(pattern, log):
            return found[0][:300]
    return "it gave no reason"


class _File(FileIO):
    """A descriptor that the program may close behind our back, and whose number it may then reuse."""

    def __init__(self, descriptor: int, mode: str) -> None:
        # It gets no standard stream's number, which is free in a program that closed that stream.
        super().__init__(fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3), mode, closefd=False)
        self._identity = self._identify()

    def _identify(self) -> tuple[int, int, int]:
        # A new file may get the inode of a deleted one, but has a link.
        found = os.fstat(self.fileno())
        return found.st_dev, found.st_ino, found.st_nlink

    def is_ours(self) -> bool:
        try:
            return not self.closed and self._identify() == self._identity
        except OSError:
            interruptions.reraise()
            return False

    def close(self) -> None:
        if self.is_ours():
            os.close(self.fileno())
        super().close()


def _pipe() -> tuple[_File, _File]:
    reader, writer = os.pipe()
    with FileIO(reader, "r"), FileIO(writer, "w"):
        return _File(reader, "r"), _File(writer, "w")


class _Helper:
    def __init__(self) -> None:
        with contextlib.ExitStack() as files:
            with tempfile.TemporaryFile(buffering=0) as log:
                self._log = files.enter_context(_File(log.fileno(), "r+"))
            requests, self._requests = map(files.enter_context, _pipe())
            # Answers have their own pipe, since a wrapper around Python may print. Linux kills the helper
            # when the lifeline closes, which it does however this process ends.
            self._answers, answers = map(files.enter_context, _pipe())
            lifeline, _ = map(files.enter_context, _pipe())
            self._files = files
            _open.add(self)
            ends = answers.fileno(), lifeline.fileno()
            # In a session of its own, so that an interrupt at the terminal is the user's program's alone.
            self._process = subprocess.Popen(
                [sys.executable or "", "-S", replay.__file__, host.libtriton.__file__, *map(str, ends)],
                bufsize=0,
                stdin=requests,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                pass_fds=ends,
                start_new_session=True,
            )
            for end in (requests, answers, lifeline):
                end.close()
            self._files = files.pop_all()
        self._environment: dict[bytes, bytes] | None = None
        self._given = 0

    def is_usable(self) -> bool:
        has_files = all(file.is_ours() for file in (self._log, self._requests, self._answers))
        return has_files and self._given < _BYTES_PER_PROCESS and self._process.poll() is None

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
            replay.send(self._requests, (changed, seconds, text, steps))
        except BrokenPipeError:
            interruptions.reraise()
        answer = replay.receive(self._answers)
        if answer is None:
            raise self._explain_exit(seconds)
        if isinstance(answer, str):
            kind = PassError if "PassManager::run failed" in answer else TritonExtError
            raise kind(f"Triton's passes failed: {_cause(self._take_log() + answer)}")
        return answer, self._take_log()

    def _explain_exit(self, seconds: float) -> Exception:
        self._requests.close()
        status, log = self._process.wait(), self._take_log()
        # A shell between us and the helper reports a signal as 128 more than its number.
        number = -status if status < 0 else status - 128
        if number == signal.SIGPROF:
            return TimeLimitError(f"Triton's passes did not end in {seconds:.0f} s of processor time")
        if (number in _CRASHES or _FAILED_CHECK.search(log)) and not _EXHAUSTION.search(log):
            return PassError(f"Triton's passes failed: {_cause(log)}")
        ending = f"got signal {number}" if number > 0 else f"exited with status {status}"
        return LostError(f"its helper process, {sys.executable}, {ending}: {_cause(log)}")

    def _take_log(self) -> str:
        self._log.seek(0)
        log = self._log.read()
        # The helper writes at this same offset.
        self._log.seek(0)
        self._log.truncate()
        return log.decode(errors="replace")

    def close_files(self) -> None:
        self._files.close()

    def close(self) -> None:
        self.close_files()
        # In a forked child the process is the parent's, and Popen takes it to have ended.
        self._process.kill()
        self._process.wait()


_open: weakref.WeakSet[_Helper] = weakref.WeakSet()
_idle: list[_Helper] = []


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _leave_to_parent() -> None:
    """A child that held a lifeline, even that of another thread's helper, would keep that helper alive."""
    for helper in _open:
        helper.close_files()
    _close_idle()


os.register_at_fork(after_in_child=_leave_to_parent)


def _start() -> _Helper:
    try:
        return _Helper()
    except OSError as error:
        interruptions.reraise()
        raise LostError(f"its helper process, {sys.executable}, could not start: {error}") from None


def _borrow() -> _Helper:
    while True:
        try:
            helper = _idle.pop()
        except IndexError:
            interruptions.reraise()
            break
        if helper.is_usable():
            return helper
        helper.close()
    return _start()


class Lease:
    """One kernel's use of a helper. It keeps to one, whose state is then the same on every run."""

    def __init__(self) -> None:
        self._helper: _Helper | None = None
        self._history: list[_Request] = []
        """The requests that made the module which the helper holds. Its text lacks the order of use lists."""
        self._last_answer: str | None = None

    def __enter__(self) -> "Lease":
        return self

    def __exit__(self, *_: object) -> None:
        if self._helper:
            _idle.append(self._helper)

    def run(self, text: str, stages: Sequence[Sequence[Pass]], seconds: float) -> tuple[list[str], str]:
        """Return the module after each stage, and what Triton printed. `seconds` limits processor time."""
        earlier = self._history if self._helper and text == self._last_answer else []
        self._history = [*earlier, _Request(text, stages, seconds)]
        try:
            return self._run_with_retry()
        except (TimeLimitError, LostError) as error:
            transient.note(str(error))
            raise

    def _run_with_retry(self) -> tuple[list[str], str]:
        try:
            return self._ask(self._helper or _borrow(), self._history[-1:])
        except TimeLimitError:
            raise
        except (TritonExtError, LostError):
            interruptions.reraise()
        return self._ask(_start(), self._history)

    def _ask(self, helper: _Helper, requests: Sequence[_Request]) -> tuple[list[str], str]:
        self._helper = None
        try:
            *_, (texts, log) = [helper.run(*request) for request in requests]
        except BaseException:
            helper.close()
            raise
        self._helper, self._last_answer = helper, texts[-1]
        return texts, log
