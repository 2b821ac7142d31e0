"""Processes that compile side by side and take turns on one GPU. Compiling takes far longer than timing."""

import collections
import contextlib
import fcntl
import math
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import IO, Any, TypeVar

from tqdm import tqdm

Task = TypeVar("Task")
Answer = TypeVar("Answer")
# Each holds a context and a problem on the device.
DEFAULT_JOBS = min(max(len(os.sched_getaffinity(0)) - 1, 1), 15)

_free_lock: list[IO[str]] = []


class TaskError(Exception):
    """Its arguments are the kind of failure, and the details. Not all exceptions survive pickling."""

    def __str__(self) -> str:
        return ": ".join(self.args)


@contextlib.contextmanager
def turn(seconds: int = 0, is_shared: bool = False) -> Iterator[None]:
    """Keep the other workers off the device. It may be nested, and does nothing outside a worker.

    A turn that outlasts `seconds` ends the worker, since nothing else stops a kernel that spins. Work that
    is not timed can share a turn with other such work.
    """
    if not _free_lock:
        yield
        return
    # A lock on a file ends with its process, however that ends.
    fcntl.flock(lock := _free_lock.pop(), fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        fcntl.flock(lock, fcntl.LOCK_UN)
        _free_lock.append(lock)


def _end_with_parent() -> None:
    """What a killed run left on the device would disturb the timings of the next."""
    wait([multiprocessing.parent_process().sentinel])  # type: ignore[union-attr]
    os.killpg(0, signal.SIGKILL)


def _serve(function: Callable[[Any], Any], parent: Connection, lock: str) -> None:
    os.setpgid(0, 0)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # Its usual lock is a semaphore, which a killed process leaks.
    tqdm.set_lock(threading.RLock())
    _free_lock.append(open(lock))  # noqa: SIM115
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            task = parent.recv()
            try:
                answer = function(task)
            except Exception as error:
                answer = TaskError(type(error).__name__, str(error))
            parent.send(answer)
    os.killpg(0, signal.SIGKILL)


class _Worker:
    def __init__(self, function: Callable[[Any], Any], lock: str) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["torch", "triton"])
        self.pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(function, theirs, lock))
        with theirs:
            self._process.start()

    def answer(self) -> Any:
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            if self._process.exitcode == -signal.SIGALRM:
                return TaskError("Timeout", "it kept the device for longer than a turn")
            return TaskError("Crash", f"its process ended with status {self._process.exitcode}")

    def kill(self) -> None:
        """Its group has the commands that it started."""
        self._process.kill()
        assert self._process.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.join()
        self.pipe.close()


def run(
    function: Callable[[Task], Answer], tasks: Sequence[Task], jobs: int, deadline: float = math.inf
) -> Generator[tuple[Task, Answer | TaskError], None, None]:
    """Start the tasks in order, and yield each as it ends. At the monotonic `deadline`, drop the others.

    An error may have spoiled a worker's context, so the next task gets a new worker.
    """
    waiting, idle, busy = collections.deque(tasks), list[_Worker](), dict[Any, tuple[_Worker, Task]]()
    with tempfile.NamedTemporaryFile() as lock:
        try:
            while (waiting or busy) and (left := deadline - time.monotonic()) > 0:
                if waiting and len(busy) < jobs:
                    worker = idle.pop() if idle else _Worker(function, lock.name)
                    busy[worker.pipe] = worker, waiting[0]
                    worker.pipe.send(waiting.popleft())
                    continue
                for pipe in wait(list(busy), None if left == math.inf else left):
                    worker, task = busy[pipe]
                    if isinstance(answer := worker.answer(), TaskError):
                        worker.kill()
                    else:
                        idle.append(worker)
                    del busy[pipe]
                    yield task, answer
        finally:
            for worker in (*idle, *(worker for worker, _ in busy.values())):
                worker.kill()
