"""Times launches against each other in alternating rounds, each on copies of its arrays (docs/bench.md).

On a real GPU a launch's time is its share of a captured graph's. A virtual GPU counts instructions.
"""

import contextlib
import functools
import math
import statistics
import time
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import triton
from triton.runtime import _allocation

from ..core.patching import assigned
from . import graphs
from .copies import Copies, Span
from .memory import CannotCopyError, Memory, Pointer

ROUNDS = 7
LAUNCHES_PER_GRAPH, _BYTES_PER_GRAPH = 16, 512 << 20
_LEAST_SPREAD = 0.005
"""The share of a time by which an H100 disagreed with itself in a tenth of even the longest launches."""

Timer = Callable[[], float]


class Call(NamedTuple):
    run: Callable[[Sequence[Any]], object]
    """Launches on the current stream, with the arguments that it is given."""
    values: Sequence[Any]
    """The arguments. Their arrays are copied, and never written."""
    counters: Collection[Span] = ()
    """The arrays that may hold a counter or a lock."""


class Rounds(NamedTuple):
    """What one launch took in each round: microseconds, or instructions of a warp on a virtual GPU."""

    cold: list[float]
    """With none of its arrays in the cache."""
    warm: list[float]
    """With them in the cache, as far as they fit. Empty unless it was asked for."""


def virtual_session() -> Any:
    """Return None on a real GPU."""
    return getattr(triton.runtime.driver.active, "session", None)


class _Trial:
    """Some calls, and copies of their arrays to run them on."""

    def __init__(self, calls: Sequence[Call], limit: int | None) -> None:
        self._calls, self._values = calls, tuple(tuple(call.values) for call in calls)
        self.copies = [Copies(self._values, limit)]
        self._written: set[Span] = set()

    def run(self, index: int, copies: Sequence[Copies]) -> None:
        for each in copies:
            self._calls[index].run(each.values[index])

    def restore(self) -> None:
        """Each launch must start as the program's did: a counter or a lock may not survive a second one."""
        for each in self.copies:
            each.reset(list(self._written))

    def run_once(self, index: int) -> None:
        """This loads the kernel and allocates its scratch memory, neither of which a capture allows."""
        self.run(index, self.copies)
        self._written.update(self.copies[0].changed())
        self.restore()

    def add_copies(self, most: int) -> None:
        """Each launch of a graph gets its own, so that it finds none of its data in the cache."""
        size = sum(block.size for block in self.copies[0].blocks.values()) or 1
        # Half of what is free stays for the driver, and for the program's other threads.
        count = min(max(_BYTES_PER_GRAPH // size, 2), 1 + graphs.free_bytes() // 2 // size, most)
        with contextlib.suppress(CannotCopyError):
            while len(self.copies) < count:
                self.copies.append(Copies(self._values))

    def can_repeat(self, index: int) -> bool:
        """Tell whether a second launch on the same arrays does just what the first did."""
        if not self._written:
            return True
        # With a counter or a lock, even one more launch could write out of bounds or never end.
        if len(self.copies) < 2 or not self._written.isdisjoint(self._calls[index].counters):
            return False
        once, twice = self.copies[:2]
        self.restore()
        self.run(index, [once, twice, twice])
        return all(once.copies[span].equals(twice.copies[span]) for span in self._written)


def _counter(trial: _Trial, index: int) -> Timer:
    before = virtual_session().instructions
    trial.run_once(index)
    count = float(virtual_session().instructions - before)
    return lambda: count


def _graph_timers(trial: _Trial, indices: range, warm: bool, per_graph: int, captures: bool) -> list[Timer]:
    """Return a cold timer for each call, followed by a warm one if that is asked for."""
    for index in indices:
        trial.run_once(index)
    stopwatch = graphs.Stopwatch()
    trial.add_copies(per_graph)
    count = len(trial.copies)

    def microseconds(*works: Callable[[], None]) -> float:
        if not captures:
            trial.restore()
            # The host must submit every launch before the device starts on the first.
            return stopwatch.microseconds(*works, fills=1 + count // 2) / count
        # On an H100, two graphs of the same launches differed by a percent. So each round captures anew,
        # and any such difference averages out, and shows in the spread.
        captured = {work: graphs.capture(work) for work in dict.fromkeys(works)}
        # The first replay also uploads the graph.
        for _ in range(2):
            trial.restore()
            elapsed = stopwatch.microseconds(*(captured[work] for work in works))
        return elapsed / count

    sequences: list[list[Callable[[], None]]] = []
    for index in indices:
        rotating = functools.partial(trial.run, index, trial.copies)
        sequences.append([rotating])
        if warm and trial.can_repeat(index):
            sequences.append([functools.partial(trial.run, index, trial.copies[:1] * count)] * 2)
        elif warm:
            sequences.append([rotating, trial.restore, rotating])
    return [functools.partial(microseconds, *works) for works in sequences]


def time_calls(
    calls: Sequence[Call],
    rounds: int = ROUNDS,
    *,
    warm: bool = False,
    limit: int | None = None,
    seconds: float = math.inf,
    per_graph: int = LAUNCHES_PER_GRAPH,
    captures: bool = True,
) -> list[Rounds]:
    """Time each call once a round, in alternating order, so that a drifting clock favours none.

    After `seconds`, no round past the first `ROUNDS` starts. One copy of the arrays may take `limit` bytes.
    Without `captures`, the launches of each graph are queued one by one, which other threads cannot notice.
    The kernels must stay inside their arguments. Raise `CannotCopyError` if there is no room.
    """
    trial, indices = _Trial(calls, limit), range(len(calls))
    device = None if virtual_session() else graphs.current_device()
    scratch = functools.cache(lambda size: Pointer(Memory.allocate(size, device=device)))
    # The program's allocator may do what a capture forbids, or add work of its own to the graph.
    with assigned(_allocation._allocator, lambda size, *_: scratch(size)):
        if virtual_session():
            timers = [timer for index in indices for timer in [_counter(trial, index)] * (1 + warm)]
        else:
            timers = _graph_timers(trial, indices, warm, per_graph, captures)
        times: list[list[float]] = [[] for _ in timers]
        deadline = time.monotonic() + seconds
        for number in range(rounds):
            if number >= ROUNDS and time.monotonic() > deadline:
                break
            for timer, found in list(zip(timers, times, strict=True))[:: -1 if number % 2 else 1]:
                found.append(timer())
    return list(map(Rounds, times[::2], times[1::2])) if warm else [Rounds(cold, []) for cold in times]


class Comparison(NamedTuple):
    stock: float
    ours: float
    spread: float
    """How far the difference between the two may be off."""


def _estimate(samples: Sequence[float]) -> tuple[float, float]:
    """Return the mean without the outer tenths, and the error that chance exceeds about once in 400.

    A median would stick to one tick of the clock, however many rounds there are.
    """
    ordered, cut = sorted(samples), (len(samples) + 3) // 10
    kept = ordered[cut : len(ordered) - cut]
    if len(kept) < 2:
        return kept[0], 0
    # This is Tukey and McLaughlin's standard error. The factor is near Student's t for that chance.
    deviation = statistics.stdev(kept[:1] * cut + kept + kept[-1:] * cut)
    error = deviation * math.sqrt(len(ordered)) / len(kept)
    return statistics.fmean(kept), (3 + 12 / (len(kept) - 1)) * error


def compare(stock: Sequence[float], ours: Sequence[float]) -> Comparison:
    """Take the two sides' rounds. The difference is taken within each round, so that drift cancels."""
    typical, spread = _estimate(stock)
    gain = 0.0
    if ours is not stock:
        gain, spread = _estimate([theirs - own for theirs, own in zip(stock, ours, strict=True)])
    return Comparison(
        typical, typical - gain, 0 if virtual_session() else max(spread, _LEAST_SPREAD * typical)
    )
