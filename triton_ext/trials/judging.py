"""Runs one launch both ways, on copies, and tells whether the results agree."""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..core.errors import TritonExtError
from ..launches.copies import Copies, synchronize
from ..launches.facts import facts_of
from . import agreement
from .agreement import Error, Gap
from .sides import Grid, Sides, first_line, launch

_REPEATS = 2
"""How often stock's code runs again, to see whether it agrees with itself."""
_NUDGES = 4
_MORE_THAN_CHANCE = 10
"""Where stock's results vary between runs, ours may differ in this many times as many elements."""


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


def _run(kernel: Any, grid: Grid, copies: Copies) -> Copies:
    launch(kernel, grid, copies.values)
    synchronize()
    return copies


def _judge(sides: Sides, grid: Grid, values: Sequence[Any], limit: int | None) -> Finding:
    """Holds two copies at a time: stock's results, and those of each other run in turn."""
    expected, spare = (sides.copy_arguments(values, limit) for _ in range(2))
    chunks = list(agreement.chunks_of(sides.ours, values))
    facts = facts_of(sides.ours.asm.get("ttir") or sides.ours.asm["ttgir"])
    try:
        _run(sides.stock, grid, expected)
    except Exception as error:
        return Finding(Verdict.SKIPPED, note=f"stock's code fails: {first_line(error)}", stock_fails=True)
    try:
        _run(sides.ours, grid, spare)
    except Exception as error:
        return Finding(Verdict.DIFFERENT, note=f"only ours fails: {first_line(error)}")
    if not (gap := Gap(chunks, facts, expected, spare)):
        return Finding(Verdict.IDENTICAL)
    for _ in range(_REPEATS):
        spare.reset()
        if own := Gap(chunks, facts, expected, _run(sides.stock, grid, spare)):
            break
    for seed in range(_NUDGES):
        if gap.may_be_cancellation():
            spare.reset()
            input_size = agreement.nudge(chunks, spare, seed)
            _run(sides.stock, grid, spare)
            gap.excuse(spare, input_size)
            own.excuse(spare, input_size)
    faults = [
        error
        for error in gap.faults()
        if gap.count(error.argument) > _MORE_THAN_CHANCE * own.count(error.argument)
    ]
    if faults:
        note = "stock's results vary from run to run too, but far less" if own else ""
        return Finding(Verdict.DIFFERENT, max(faults), note)
    if own:
        extent = (
            "by more than rounding, so ours cannot be judged"
            if gap.faults()
            else "and ours is within rounding"
        )
        return Finding(Verdict.UNSTABLE, gap.largest(), f"stock's results vary from run to run, {extent}")
    return Finding(Verdict.ROUNDING, gap.largest())


def judge(sides: Sides, grid: Grid, values: Sequence[Any], limit: int | None) -> Finding:
    try:
        return _judge(sides, grid, values, limit)
    except TritonExtError as error:
        return Finding(Verdict.SKIPPED, note=str(error))
    except Exception as error:
        return Finding(Verdict.SKIPPED, note=f"the comparison fails: {first_line(error)}")
