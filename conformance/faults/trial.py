"""Plants faults in one launch's code, and has `verify` judge each."""

import contextlib
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from unittest import mock

from triton_ext import host
from triton_ext.core import switch
from triton_ext.launches.copies import Copies
from triton_ext.launches.memory import Pointer
from triton_ext.trials import judging, noise, sides
from triton_ext.trials.sides import Grid, Sides

from . import float64, mutations


class Outcome(NamedTuple):
    kernel: str
    edit: str
    is_fault: bool
    effect: float | None
    """The most that it moves an array of ours, over stock's largest error there. None if the launch fails."""
    verdict: str
    runs: int


def _largest_distance(first: Any, second: Any) -> float:
    is_same = (first == second) | (first.isnan() & second.isnan())
    distances = (first.double() - second.double()).abs().nan_to_num(math.inf, math.inf)
    return float(distances.masked_fill(is_same, 0).max())


def _compile_ttgir(text: str, like: Any) -> Any:
    with switch.pinned(None):
        return sides.compile_ir(text, sides.options_of(like), like.src.signature, stage="ttgir")


class Trial:
    def __init__(self, both: Sides, grid: Grid, values: Sequence[Any]) -> None:
        """Raise if the launch cannot run in float64."""
        self._both, self._grid, self._values = both, grid, values
        self._written: dict[Any, list[Any]] = {}
        truth = float64.results(both.stock, grid, values)
        stock, self._unharmed = map(self._results, both)
        self._errors = {name: _largest_distance(stock[name], truth[name]) for name in truth}
        self._ttgir = host.parse(both.ours.asm["ttgir"], host.new_context()).str_nodebug()

    def _launch(self, kernel: Any, grid: Grid, values: Sequence[Any]) -> None:
        """The executor always gives the same results, so the runs that all faults share are made once."""
        is_noisy = kernel is noise.noisy_kernel(self._both.stock, True)
        key, arrays = (kernel, is_noisy and values[-1]), [v.base for v in values if isinstance(v, Pointer)]
        if key in self._written:
            for array, content in zip(arrays, self._written[key], strict=True):
                array.copy_(content)
            return
        sides.launch(kernel, grid, values)
        if is_noisy or kernel is self._both.stock:
            self._written[key] = [array.clone() for array in arrays]

    def _results(self, kernel: Any) -> dict[str, Any]:
        copies = Copies(self._values)
        sides.launch(kernel, self._grid, copies.values)
        if copies.is_overrun():
            raise IndexError("it writes outside its arrays")
        return float64.numbers_in(self._both.stock, copies.values)

    def _effect(self, kernel: Any) -> float | None:
        try:
            found = self._results(kernel)
        except Exception:
            return None
        moves = {name: _largest_distance(self._unharmed[name], found[name]) for name in found}
        return max(move / (self._errors[name] or math.ulp(0)) if move else 0 for name, move in moves.items())

    def _judge(self, edit: str, kernel: Any, is_fault: bool) -> Outcome:
        runs = mock.Mock()
        with mock.patch.object(judging, "launch", self._launch):
            found = judging.judge(Sides(self._both.stock, kernel), self._grid, self._values, None, runs)
        effect = self._effect(kernel) if is_fault else 0
        return Outcome(kernel.name, edit, is_fault, effect, str(found.verdict), runs.call_count)

    def faults(self, count: int, source: random.Random) -> Iterator[Outcome]:
        """Each kind of fault that the kernel has a place for is as likely."""
        edits = {each.__name__: list(each(self._ttgir, source)) for each in mutations.FAULTS}
        for kind in source.choices([kind for kind in edits if edits[kind]], k=count):
            with contextlib.suppress(RuntimeError):
                yield self._judge(kind, _compile_ttgir(source.choice(edits[kind]), self._both.ours), True)

    def right_code(self, source: random.Random) -> Iterator[Outcome]:
        """Ours as it is, with its products fused, and stock's with another number of warps."""
        stock, ours = self._both
        yield self._judge("ours", ours, False)
        if (text := mutations.fused(self._ttgir, source)) != self._ttgir:
            yield self._judge("fused", _compile_ttgir(text, ours), False)
        if '"tt.reduce"' in stock.asm["ttir"] or '"tt.scan"' in stock.asm["ttir"]:
            options = sides.options_of(stock)
            options["num_warps"] = source.choice([n for n in (1, 2, 4, 8) if n != options["num_warps"]])
            with switch.pinned(None):
                other = sides.compile_ir(stock.asm["ttir"], options, stock.src.signature)
            yield self._judge("other warps", other, False)
