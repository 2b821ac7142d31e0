"""Processes that compile side by side and take turns on one GPU. Compiling takes far longer than timing."""

import contextlib
import fcntl
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from queue import SimpleQueue
from typing import IO, TypeVar

Task = TypeVar("Task")
Answer = TypeVar("Answer")
# Each holds a context and a problem on the device.
DEFAULT_JOBS = min(max(len(os.sched_getaffinity(0)) - 1, 1), 15)

_free_lock: list[IO[str]] = []


@contextlib.contextmanager
def turn() -> Iterator[None]:
    """Keep the other workers off the device. It may be nested, and does nothing outside a worker."""
    if not _free_lock:
        yield
        return
    # A lock on a file ends with its process, however that ends.
    fcntl.flock(lock := _free_lock.pop(), fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.flock(lock, fcntl.LOCK_UN)
        _free_lock.append(lock)


def _open_lock(path: str) -> None:
    _free_lock.append(open(path))  # noqa: SIM115


def run(function: Callable[[Task], Answer], tasks: Sequence[Task], jobs: int) -> Iterator[Answer | Exception]:
    """Yield each task's answer or error, in order. An error spoils a context, so it gets a new worker."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "triton"])
    idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()

    def new_worker() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, context, _open_lock, (lock.name,))

    def attempt(task: Task) -> Answer | Exception:
        worker = idle.get()
        try:
            return worker.submit(function, task).result()
        except Exception as error:
            worker.shutdown()
            worker = new_worker()
            return error
        finally:
            idle.put(worker)

    with tempfile.NamedTemporaryFile() as lock:
        for _ in range(jobs):
            idle.put(new_worker())
        with ThreadPoolExecutor(jobs) as threads:
            yield from threads.map(attempt, tasks)
        while not idle.empty():
            idle.get().shutdown()
