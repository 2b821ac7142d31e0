"""Runs Triton in child processes, because it aborts on some inputs and reports others only on stderr."""

import contextlib
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, TypeVar, cast

from tqdm import tqdm

from ..core import virtual_files
from ..core.errors import TritonExtError

T = TypeVar("T")
_SERVE = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"


def serve(descriptor: int) -> None:
    """Answer calls until the parent has gone. Not all of Triton's exceptions survive pickling."""
    # What a worker compiles is only read, and never launched.
    virtual_files.apply_here = True
    with Connection(descriptor) as parent, contextlib.suppress(EOFError):
        while True:
            function, args = parent.recv()
            answer: tuple[Any, str | None]
            try:
                answer = function(*args), None
            except TritonExtError as error:
                answer = None, str(error)
            except Exception as error:
                answer = None, f"{type(error).__name__}: {error}".split("\n")[0]
            parent.send(answer)


def _descendants(process: int) -> list[int]:
    """The plugin's helper is in a session of its own, where no signal to a group reaches it."""
    children: list[int] = []
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{process}/task").iterdir():
            children += map(int, (thread / "children").read_text().split())
    return [*children, *(each for child in children for each in _descendants(child))]


class Worker(contextlib.AbstractContextManager["Worker"]):
    """One child process, replaced if it dies."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="triton-ext-", ignore_cleanup_errors=True)
        self._log = Path(self._folder.name, "log")
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def _connect(self) -> Connection:
        with self._lock:
            if self._is_closed:
                raise TritonExtError("interrupted")
            self._log.write_bytes(b"")
            self._child = self._child or self._start()
            return self._child[1]

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        folder, (ours, theirs) = self._folder.name, Pipe()
        # A cache of its own: every kernel is really compiled, and the user's cache stays as it is.
        variables = dict(TRITON_CACHE_DIR=f"{folder}/cache", TRITON_ALWAYS_COMPILE="1", TRITON_EXT_STRICT="1")
        with theirs, self._log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-c", _SERVE, str(theirs.fileno()), *sys.path],
                env=os.environ | variables | {"TMPDIR": folder},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        return process, ours

    def _kill(self) -> None:
        with self._lock:
            if not self._child:
                return
            process, self._child = self._child[0], None
            for group in (*_descendants(process.pid), process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)
            process.wait()

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """Return `function(*args)`, or raise with the first thing that Triton said was wrong."""
        child = self._connect()
        try:
            child.send((function, args))
            result, cause = child.recv()
        except (EOFError, OSError):
            self._kill()
            cause = "Triton crashed"
        if cause is None:
            return cast(T, result)
        said = re.search(
            r"(?::(\d+):\d+\)?: )?(?:error: |LLVM ERROR: |(?=Assertion ))(.*)",
            self._log.read_text(errors="replace"),
        )
        if said:
            cause += f": {f'line {said[1]}: ' if said[1] else ''}{said[2][:300]}"
        raise TritonExtError(cause)

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        self._kill()
        self._folder.cleanup()


class Workers(contextlib.AbstractContextManager["Workers"]):
    """Several workers that share a list of jobs."""

    def __init__(self, count: int) -> None:
        self._all = [Worker() for _ in range(count)]
        self._threads = ThreadPoolExecutor(count)
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._all:
            self._idle.put(worker)

    def submit(self, task: Callable[[Any, Worker], T], job: Any) -> Future[T]:
        """Call `task` in a thread, with a worker that it has to itself."""

        def with_worker() -> T:
            worker = self._idle.get()
            try:
                return task(job, worker)
            finally:
                self._idle.put(worker)

        return self._threads.submit(with_worker)

    def map(
        self, function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], label: str
    ) -> list[T | TritonExtError]:
        """Return each job's result or error, in order, showing progress on a terminal."""

        def attempt(job: tuple[Any, ...], worker: Worker) -> T | TritonExtError:
            try:
                return worker.call(function, *job)
            except TritonExtError as error:
                return error

        futures = [self.submit(attempt, job) for job in jobs]
        return [future.result() for future in tqdm(futures, label, leave=False, disable=None)]

    def __exit__(self, *details: object) -> None:
        # A thread ends only once its worker has.
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._all:
            worker.__exit__(*details)
        self._threads.shutdown()
