"""Runs Triton in child processes, because it aborts on some inputs and reports others only on stderr."""

import multiprocessing
import os
import queue
import re
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from ..core.errors import TritonExtError

T = TypeVar("T")


def _start(folder: str) -> None:
    # A cache of its own: every kernel is really compiled, and the user's cache stays as it is.
    os.environ.update(TRITON_CACHE_DIR=f"{folder}/cache", TRITON_ALWAYS_COMPILE="1", TRITON_EXT_STRICT="1")
    log = os.open(f"{folder}/log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(log, stream)


def _guarded(function: Callable[..., T], *args: Any) -> T:
    """Not all of Triton's exceptions survive pickling."""
    try:
        return function(*args)
    except TritonExtError:
        raise
    except Exception as error:
        raise TritonExtError(f"{type(error).__name__}: {error}".split("\n")[0]) from None


class Worker:
    """One child process, replaced if it dies."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="triton-ext-")
        self._pool: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """Return `function(*args)`, or raise with the first thing that Triton said was wrong."""
        log = Path(self._folder.name, "log")
        log.write_bytes(b"")
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or ProcessPoolExecutor(1, context, _start, (self._folder.name,))
        try:
            return self._pool.submit(_guarded, function, *args).result()
        except BrokenProcessPool:
            self._pool = None
            cause = "Triton crashed"
        except TritonExtError as error:
            cause = str(error)
        said = re.search(
            r"(?::(\d+):\d+\)?: )?(?:error: |LLVM ERROR: |(?=Assertion ))(.*)",
            log.read_text(errors="replace"),
        )
        if said:
            cause += f": {f'line {said[1]}: ' if said[1] else ''}{said[2][:300]}"
        raise TritonExtError(cause)

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._folder.cleanup()


class Workers:
    """Several workers that share a list of jobs."""

    def __init__(self, count: int) -> None:
        self._all = [Worker() for _ in range(count)]
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._all:
            self._idle.put(worker)

    def map(
        self, function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], label: str
    ) -> list[T | TritonExtError]:
        """Return each job's result or error, in order, showing progress on a terminal."""

        def attempt(job: tuple[Any, ...]) -> T | TritonExtError:
            worker = self._idle.get()
            try:
                return worker.call(function, *job)
            except TritonExtError as error:
                return error
            finally:
                self._idle.put(worker)

        threads = ThreadPoolExecutor(len(self._all))
        try:
            return list(tqdm(threads.map(attempt, jobs), label, len(jobs), leave=False, disable=None))
        finally:
            threads.shutdown(cancel_futures=True)

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *details: object) -> None:
        for worker in self._all:
            worker.__exit__(*details)
