"""Runs one launch both ways, on copies, and tells whether the results agree.

Where bits differ, stock's code runs again with noise in each rounding that ours may do otherwise. An element
agrees once a noisy run has moved it about as far as ours did. One that no noise reaches must be equal.
"""

import enum
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..core import interruptions
from ..core.errors import TritonExtError
from ..launches import code
from ..launches.copies import Copies, span_of, synchronize, tensor_of
from ..launches.facts import facts_of
from . import noise
from .agreement import NOISE_SAMPLES, Error, Gap
from .chunks import chunks_of
from .sides import Grid, Sides, first_line, launch

_REPEATS, _REPEATS_BEFORE_BLAME = 1, 8
"""How often stock's code runs again, to see whether it agrees with itself."""
_MORE_THAN_CHANCE = 10
"""Where stock's results vary by more than rounding, ours may differ in this many times as many elements."""
_UNWRITTEN = 0x55
"""Fills the outputs, which would hide a lost store if an autotuner's trial has left the answer in them."""


class Verdict(enum.IntEnum):
    """A kernel gets the greatest verdict among its launches."""

    SKIPPED = 0
    IDENTICAL = 1
    ROUNDING = 2
    UNSTABLE = 3
    DIFFERENT = 4

    def __str__(self) -> str:
        return ("skipped", "identical", "within rounding", "disagrees with itself", "different")[self]


class Finding(NamedTuple):
    verdict: Verdict
    error: Error | None = None
    note: str = ""
    stock_fails: bool = False


def _arrays(kernel: Any, values: Sequence[Any]) -> list[tuple[str, Any]]:
    """Return their names and values, in the positions that `Facts` gives."""
    leaves = code.leaves(kernel.src.signature, values)
    return [(name, value) for name, kind, value in leaves if kind.startswith(("*", "tensordesc"))]


def _unread_blocks(kernel: Any, copies: Copies) -> list[int]:
    write_only = facts_of(kernel.asm["ttir"]).write_only_arrays
    read = [value for at, (_, value) in enumerate(_arrays(kernel, copies.values)) if at not in write_only]
    storages = {span_of(tensor) for tensor in map(tensor_of, read) if tensor is not None}
    return [first for first, block in copies.blocks.items() if span_of(block.data) not in storages]


class _Trial:
    """Holds two copies of the arrays: stock's results, and those of each other run in turn."""

    def __init__(
        self, sides: Sides, grid: Grid, values: Sequence[Any], limit: int | None, on_run: Callable[[], object]
    ) -> None:
        self._sides, self._grid, self._on_run = sides, grid, on_run
        self._expected, self._spare = (sides.copy_arguments(values, limit) for _ in range(2))
        self._chunks = chunks_of(sides.stock, self._expected)
        self._is_same_code = sides.have_same_code()
        self._outputs = [] if self._is_same_code else _unread_blocks(sides.stock, self._expected)

    def _run(self, kernel: Any, copies: Copies, seed: int | None = None) -> None:
        self._on_run()
        values = copies.values if seed is None else noise.arguments(self._sides.stock, copies.values, seed)
        copies.reset()
        for block in self._outputs:
            copies.blocks[block].data.fill_(_UNWRITTEN)
        launch(kernel, self._grid, values)
        synchronize()

    def _failure(self, kernel: Any, copies: Copies) -> str:
        try:
            self._run(kernel, copies)
        except Exception as error:
            interruptions.reraise()
            return first_line(error)
        return ""

    def _gap(self) -> Gap:
        return Gap(self._chunks, self._expected, self._spare)

    def _variation(self, repeats: int) -> Gap | None:
        """Return how a further run of stock's code differs from its first, if one does."""
        for _ in range(repeats):
            self._run(self._sides.stock, self._spare)
            if (gap := self._gap()).largest:
                return gap
        return None

    def _run_with_noise(self, in_products: bool, gap: Gap, *others: Gap) -> None:
        """Stop as soon as nothing of `gap` is left to explain."""
        for seed in noise.seeds(NOISE_SAMPLES):
            if not (gap.counts() and (kernel := noise.noisy_kernel(self._sides.stock, in_products))):
                break
            self._run(kernel, self._spare, seed)
            for each in (gap, *others):
                each.excuse(self._spare)

    def _excuse_rounding(self, gap: Gap, *others: Gap) -> None:
        try:
            self._run_with_noise(True, gap, *others)
            # Where a mask's huge number is scaled and then cancels, noise in the product leaves only NaN.
            if gap.has_met_overflow():
                self._run_with_noise(False, gap, *others)
        except Exception as error:
            interruptions.reraise()
            raise TritonExtError(
                f"its bits differ, and what rounding can do cannot be measured: {first_line(error)}"
            ) from None

    def _arrays_of_tickets(self) -> set[str]:
        stock = self._sides.stock
        arrays = _arrays(stock, self._expected.values)
        return {arrays[position][0] for position in facts_of(stock.asm["ttir"]).arrays_of_tickets}

    def _explain(self, gap: Gap) -> Finding:
        own = self._variation(_REPEATS)
        self._excuse_rounding(gap, *filter(None, [own]))
        if gap.counts() and not own and (own := self._variation(_REPEATS_BEFORE_BLAME)):
            self._excuse_rounding(own)
        counts, chance = gap.counts(), own.counts() if own else Counter[str]()
        faults = {name for name, count in counts.items() if count > _MORE_THAN_CHANCE * chance[name]}
        if faults and (faults := faults - self._arrays_of_tickets()):
            note = "stock's results vary from run to run too, but far less" if own else ""
            return Finding(Verdict.DIFFERENT, gap.worst(faults), note)
        if counts:
            cause = "vary from run to run by more than rounding" if own else "depend on the order of atomics"
            note = f"stock's results {cause}, so ours cannot be judged in {', '.join(sorted(counts))}"
            return Finding(Verdict.UNSTABLE, gap.worst(counts), note)
        if own:
            note = "stock's results vary from run to run, and ours is within rounding"
            return Finding(Verdict.UNSTABLE, gap.largest, note)
        return Finding(Verdict.ROUNDING, gap.largest)

    def judge(self) -> Finding:
        if failure := self._failure(self._sides.stock, self._expected):
            return Finding(Verdict.SKIPPED, note=f"stock's code fails: {failure}", stock_fails=True)
        if failure := self._failure(self._sides.ours, self._spare):
            if self._is_same_code:
                return Finding(Verdict.SKIPPED, note=f"the same code fails on its second run: {failure}")
            return Finding(Verdict.DIFFERENT, note=f"only ours fails: {failure}")
        gap, stock_overruns = self._gap(), self._expected.is_overrun()
        if not gap.largest:
            note = "it writes outside its arrays, under stock too" if stock_overruns else ""
            return Finding(Verdict.IDENTICAL, note=note)
        if self._is_same_code:
            note = "its results vary from run to run, and both compilers give it the same code"
            return Finding(Verdict.UNSTABLE, gap.largest, note)
        if stock_overruns == self._spare.is_overrun():
            return self._explain(gap)
        if stock_overruns:
            return Finding(Verdict.SKIPPED, note="stock's code writes outside its arrays", stock_fails=True)
        outside = (chunk for chunk in self._chunks if chunk.is_guard)
        error = Gap(outside, self._expected, self._spare).largest
        return Finding(Verdict.DIFFERENT, error, "only ours writes outside its arrays")


def judge(
    sides: Sides,
    grid: Grid,
    values: Sequence[Any],
    limit: int | None,
    on_run: Callable[[], object] = lambda: None,
) -> Finding:
    """`limit` is the most bytes that one copy may take. `on_run` is called before each of the runs."""
    try:
        return _Trial(sides, grid, values, limit, on_run).judge()
    except TritonExtError as error:
        return Finding(Verdict.SKIPPED, note=str(error))
    except Exception as error:
        interruptions.reraise()
        return Finding(Verdict.SKIPPED, note=f"the comparison fails: {first_line(error)}")
