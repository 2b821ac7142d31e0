"""The GPU that is in use, and the one way to time launches on it (docs/bench.md).

On a real GPU a launch's time is its share of a captured graph's. A virtual GPU counts instructions.
"""

import contextlib
import functools
import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import triton
from triton.runtime import _allocation

from ..core.errors import TritonExtError
from ..core.patching import assigned, replaced
from ..launches import code, graphs
from ..launches.copies import Copies, Span, span_of, tensor_of
from ..launches.memory import CannotCopyError, Memory, Pointer
from . import sides

ROUNDS = 7
_MOST_LAUNCHES, _BYTES_PER_GRAPH = 16, 512 << 20
_READS_INTEGERS = re.compile(r"atomic|(load|copy_global_to_local|gather) .*[<x][su]?i(8|16|32|64)\b")
_WARM_UP_MS, _TIMED_MS = 2, 10


class Gpu(NamedTuple):
    target: str
    name: str
    is_virtual: bool
    device: Any
    """Torch's name for it, or None if its memory is the host's."""


def find_gpu() -> Gpu:
    try:
        driver = triton.runtime.driver.active
        target = "{0.backend}:{0.arch}".format(driver.get_current_target())
        if session := getattr(driver, "session", None):
            return Gpu(target, f"virtual {session.device.model}", True, None)
        device = driver.get_active_torch_device()
        return Gpu(target, driver.get_device_interface().get_device_name(device), False, device)
    except (RuntimeError, ImportError) as error:
        raise TritonExtError(
            f"Triton finds no GPU ({error}). For a virtual one, give --target, such as cuda:90"
        ) from None


class Launch(NamedTuple):
    kernel: Any
    """A compiled one."""
    grid: sides.Grid
    values: Sequence[Any]
    """As its launcher takes them. They are copied, and never written."""


class Rounds(NamedTuple):
    """What one launch took in each round: microseconds, or instructions of a warp on a virtual GPU."""

    cold: list[float]
    """With none of its arrays in the cache."""
    warm: list[float]
    """With them in the cache, as far as they fit. Empty unless it was asked for."""


class _Trial:
    """Some launches, and copies of their arrays to run them on."""

    def __init__(self, launches: Sequence[Launch], limit: int | None) -> None:
        self._launches, self._values = launches, tuple(tuple(launch.values) for launch in launches)
        self.copies = [Copies(self._values, limit)]
        self._written: set[Span] = set()

    def run(self, index: int, copies: Sequence[Copies]) -> None:
        kernel, grid, _ = self._launches[index]
        for each in copies:
            sides.launch(kernel, grid, each.values[index])

    def restore(self) -> None:
        """Each launch must start as the program's did: a counter or a lock may not survive a second one."""
        for each in self.copies:
            each.reset(list(self._written))

    def run_once(self, index: int) -> None:
        """This loads the kernel and allocates its scratch memory, neither of which a capture allows."""
        self.run(index, self.copies)
        self._written.update(self.copies[0].changed())
        self.restore()

    def add_copies(self) -> None:
        """Each launch of a graph gets its own, so that it finds none of its data in the cache."""
        size = sum(block.size for block in self.copies[0].blocks.values())
        # If memory is short, a graph has fewer launches.
        with contextlib.suppress(CannotCopyError):
            while len(self.copies) < min(max(_BYTES_PER_GRAPH // max(size, 1), 2), _MOST_LAUNCHES):
                self.copies.append(Copies(self._values))

    def can_repeat(self, index: int) -> bool:
        """Tell whether a second launch on the same arrays does just what the first did."""
        if not self._written:
            return True
        kernel, _, values = self._launches[index]
        writes_integers = any(
            re.search(r"[*<][iu]\d", kind) and span_of(tensor) in self._written
            for _, kind, value in code.leaves(kernel.src.signature, values)
            if (tensor := tensor_of(value)) is not None
        )
        # With a counter or a lock, even one more launch could write out of bounds or never end.
        if len(self.copies) < 2 or (writes_integers and _READS_INTEGERS.search(kernel.asm["ttgir"])):
            return False
        once, twice = self.copies[:2]
        self.restore()
        self.run(index, [once, twice, twice])
        return all(once.copies[span].equals(twice.copies[span]) for span in self._written)


@contextlib.contextmanager
def _own_scratch(gpu: Gpu) -> Iterator[None]:
    """The program's allocator may do what a capture forbids, or add work of its own to the graph."""
    scratch = functools.cache(lambda size: Pointer(Memory.allocate(size, device=gpu.device)))
    with assigned(_allocation._allocator, lambda size, *_: scratch(size)):
        yield


def _count(trial: _Trial, index: int) -> Callable[[], float]:
    session = triton.runtime.driver.active.session
    before = session.instructions
    trial.run_once(index)
    count = float(session.instructions - before)
    return lambda: count


def _timers(trial: _Trial, indices: range, warm: bool) -> list[Callable[[], float]]:
    """Return a cold timer for each launch, followed by a warm one if that is asked for."""
    for index in indices:
        trial.run_once(index)
    stopwatch = graphs.Stopwatch()
    trial.add_copies()
    count = len(trial.copies)

    def timer(*in_order: Any) -> Callable[[], float]:
        def microseconds() -> float:
            trial.restore()
            return stopwatch.microseconds(*in_order) / count

        # The first replay also uploads the graph.
        microseconds()
        return microseconds

    timers = []
    for index in indices:
        rotating = graphs.capture(functools.partial(trial.run, index, trial.copies))
        timers.append(timer(rotating))
        if warm and trial.can_repeat(index):
            repeated = graphs.capture(functools.partial(trial.run, index, trial.copies[:1] * count))
            timers.append(timer(repeated, repeated))
        elif warm:
            timers.append(timer(rotating, graphs.capture(trial.restore), rotating))
    return timers


def time_launches(
    launches: Sequence[Launch],
    rounds: int = ROUNDS,
    *,
    warm: bool = False,
    limit: int | None = None,
    seconds: float = math.inf,
) -> list[Rounds]:
    """Time each launch once a round, in alternating order, so that a drifting clock favours none.

    After `seconds`, no round past the first `ROUNDS` starts. One copy of the arrays may take `limit` bytes.
    The kernels must stay inside their arguments. Raise `CannotCopyError` if there is no room.
    """
    gpu, trial, indices = find_gpu(), _Trial(launches, limit), range(len(launches))
    with _own_scratch(gpu):
        if gpu.is_virtual:
            timers = [timer for index in indices for timer in [_count(trial, index)] * (1 + warm)]
        else:
            timers = _timers(trial, indices, warm)
        times: list[list[float]] = [[] for _ in timers]
        deadline = time.monotonic() + seconds
        for number in range(rounds):
            if number >= ROUNDS and time.monotonic() > deadline:
                break
            for timer, found in list(zip(timers, times, strict=True))[:: -1 if number % 2 else 1]:
                found.append(timer())
    return list(map(Rounds, times[::2], times[1::2])) if warm else [Rounds(cold, []) for cold in times]


def microseconds(launch: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> float:
    """Return the median time of a launch from an empty cache. `prepare` runs before each, untimed."""
    driver, is_prepared = triton.runtime.driver.active, False
    clear_cache = driver.clear_cache

    def prepare_and_clear(cache: Any) -> None:
        nonlocal is_prepared
        prepare()
        is_prepared = True
        clear_cache(cache)

    def call() -> None:
        nonlocal is_prepared
        if not is_prepared:
            prepare()
        is_prepared = False
        launch()

    # The benchmarker takes no set-up of its own, but it clears the cache just before it starts the clock.
    with replaced(driver, clear_cache=prepare_and_clear):
        return 1e3 * float(
            driver.get_benchmarker()(call, warmup=_WARM_UP_MS, rep=_TIMED_MS, return_mode="median")
        )
