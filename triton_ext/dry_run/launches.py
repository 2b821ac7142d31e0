"""Tells the journal of each launch, with all the configurations that an autotuner would choose among."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from ..core import interruptions
from ..core.errors import TritonExtError
from ..trials.sides import Grid, reason_of
from . import records, values
from .kernels import Kernel
from .run import Run

MOST_LAUNCHES = 2000
"""That differ in their sizes. Each takes about a second to predict, and ragged batches would never end."""


class Configuration(NamedTuple):
    kernel: Kernel
    grid: Grid
    values: Sequence[Any]
    offered_after: tuple[int, int] | None = None
    """For one that is tried only if the configuration of this number takes at least this many registers."""


class Capture:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._numbers: dict[Hashable, int] = {}
        self._codes: set[Hashable] = set()
        self.deferred: list[int] | None = None
        """While a CUDA graph is captured, the numbers of its launches."""

    def replay(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            self._run.tell(launch=number)
        self._run.count_call(max(len(numbers), 1))

    def launch(
        self, name: str, code: Hashable, chosen: Configuration, rivals: Callable[[], Sequence[Configuration]]
    ) -> None:
        """Kernels with one `code` are the same but for their names. `rivals` includes the chosen one."""
        self._run.has_placeholders = True
        if self._run.is_fork:
            return
        if code not in self._codes:
            self._codes.add(code)
            self._run.saw_news()
        tensors = records.tensors_in(chosen.kernel, chosen.values)
        if elsewhere := next((t.device for t in tensors if t is not None and t.device.type != "cuda"), None):
            raise ValueError(f"{name} is given a tensor on {elsewhere}, which a GPU cannot reach")
        try:
            if min(chosen.grid) > 0:
                self._count(name, code, chosen, rivals, tensors)
        except Exception as error:
            interruptions.reraise()
            self._run.note(name, f"{name} is left out: {reason_of(error)}.")
        self._run.count_call()

    def _count(
        self,
        name: str,
        code: Hashable,
        chosen: Configuration,
        rivals: Callable[[], Sequence[Configuration]],
        tensors: Sequence[Any],
    ) -> None:
        if not chosen.kernel.ttir:
            raise TritonExtError("it is in Gluon, whose kernels the plugin does not change")
        if (key := (code, records.key_of(*chosen[:3]))) not in self._numbers:
            if len(self._numbers) == MOST_LAUNCHES:
                self._run.stop(f"after {MOST_LAUNCHES:,} distinct launches")
            described = [
                records.describe(*each[:3]) | {"offered_after": each.offered_after} for each in rivals()
            ]
            largest = max((t for t in tensors if t is not None), key=lambda t: t.numel(), default=None)
            self._numbers[key] = len(self._numbers)
            self._run.tell(
                name=name,
                shape=[] if largest is None else list(largest.shape),
                can_replay=not chosen.kernel.facts.takes_addresses,
                configurations=described,
            )
        if self.deferred is None:
            self._run.tell(launch=self._numbers[key])
        else:
            self.deferred.append(self._numbers[key])
        for position, tensor in enumerate(tensors):
            if tensor is not None and position not in chosen.kernel.facts.read_only_arrays:
                values.forget(tensor)
