"""Runs some of a process's launches both ways, on copies, and writes what it finds in the journal."""

import atexit
import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..compiler.stage import FAILURE, OUTCOME
from ..core import interruptions
from ..core.errors import TritonExtError
from ..hooks.watched import is_trial
from . import LAUNCH_FILE, progress, reproducers
from .journal import Journal
from .judging import Finding, Verdict, judge
from .rows import Result
from .selection import Choice, Selection
from .sides import Grid, Sides, StockCannotCompileError, config_of, first_line
from .watching import source_of

_COUNTED_AT_ONCE = 4096
_COUNTED_TOGETHER = 256
"""Later launches of a compiled kernel share an entry, so that a long run's journal stays small."""


class Options(NamedTuple):
    launches: int
    shapes: int
    exact: bool
    limit: int | None
    reproducers: Path | None


@dataclass
class _Kernel:
    name: str
    row: str
    """Names its row in every process."""
    code: str
    selection: Selection
    sides: Sides | None = None
    """None if it cannot be compared."""
    has_changed: bool = False
    launches: int = 0
    unwritten: Counter[str] = field(default_factory=Counter)


class Verification:
    """The program goes on with stock's code, so that one wrong kernel cannot hide the next."""

    def __init__(self, journal: Journal, options: Options) -> None:
        self._journal, self._options = journal, options
        self._kernels: dict[Any, _Kernel] = {}
        self._rows_with_reproducers: set[str] = set()
        self._comparisons = 0
        atexit.register(self._write_counts)
        os.register_at_fork(after_in_child=self._leave_counts_to_parent)

    def __call__(self, kernel: Any, grid: Grid, values: Sequence[Any]) -> Any:
        known = self._kernels.get(kernel) or self._meet(kernel)
        choice = known.sides and known.selection.choose(grid, values, is_trial.get())
        known.launches += 1
        known.unwritten.update(launches=1, past_bound=choice is Choice.PAST_BOUND)
        if known.launches <= _COUNTED_AT_ONCE or not known.launches % _COUNTED_TOGETHER:
            self._write(known)
        if known.sides and choice is Choice.COMPARE:
            self._compare(known, known.sides, grid, values)
        return known.sides.stock if known.sides else kernel

    def on_capture(self, kernel: Any, grid: Grid, values: Sequence[Any]) -> Any:
        known = self._kernels.get(kernel) or self._meet(kernel)
        is_at_stake = known.sides and known.has_changed
        self._write(known, {"captured": 1}, is_at_stake=bool(is_at_stake))
        return known.sides.stock if known.sides else kernel

    def _write(self, known: _Kernel, counts: dict[str, int] | None = None, **entry: Any) -> None:
        unwritten, known.unwritten = +known.unwritten, Counter()
        names = {"row": known.row, "name": known.name, "code": known.code}
        self._journal.append(**names, counts={**unwritten, **(counts or {})}, **entry)

    def _write_counts(self) -> None:
        for known in list(self._kernels.values()):
            if known.unwritten:
                self._write(known)

    def _leave_counts_to_parent(self) -> None:
        for known in self._kernels.values():
            known.unwritten.clear()

    @contextlib.contextmanager
    def _working_on(self, known: _Kernel, title: str) -> Iterator[Callable[[], None]]:
        """If the block raises, or the process dies in it, the kernel does not pass."""
        self._write(known, {"in_progress": 1})
        with progress.showing(f"{title} {known.name[-36:]}") as on_run:
            yield on_run
        self._write(known, {"in_progress": -1})

    def _meet(self, kernel: Any) -> _Kernel:
        row = hashlib.sha256(repr(source_of(kernel)).encode()).hexdigest()[:16]
        known = _Kernel(
            kernel.name, row, kernel.hash[:16], Selection(self._options.launches, self._options.shapes)
        )
        with self._working_on(known, "verify: compiling"):
            self._write(known, config=config_of(kernel))
            known.sides = self._sides_of(known, kernel)
        self._kernels[kernel] = known
        return known

    def _sides_of(self, known: _Kernel, kernel: Any) -> Sides | None:
        try:
            sides = Sides.of(kernel)
        except StockCannotCompileError as error:
            self._write(known, note=f"skipped, since {error}")
            return None
        except TritonExtError as error:
            interruptions.reraise()
            self._write(known, gap=str(error))
            return None
        outcome = getattr(sides.ours.metadata, OUTCOME, None)
        # Gluon kernels and TTGIR come with their layouts, so the plugin has no part in them.
        if outcome == "fallback" or (not outcome and sides.ours is not sides.stock):
            cause = getattr(sides.ours.metadata, FAILURE, "another stages hook never calls the plugin")
            gap = f"the plugin failed on it ({' '.join(cause.split())[:300]}), so stock compiled it"
            self._write(known, gap=gap)
            return None
        note = "your settings leave it to stock" if outcome == "skipped" else ""
        known.has_changed = not sides.have_same_code()
        self._write(known, has_changed=known.has_changed, note=note)
        return sides

    def _compare(self, known: _Kernel, sides: Sides, grid: Grid, values: Sequence[Any]) -> None:
        self._comparisons += 1
        with self._working_on(known, f"verify: launch {self._comparisons},") as on_run:
            found = judge(sides, grid, values, self._options.limit, on_run)
            disagrees = found.verdict is Verdict.DIFFERENT or (
                self._options.exact and found.verdict is Verdict.ROUNDING
            )
            self._write_finding(known, found, disagrees)
        if found.stock_fails:
            known.sides = None
        if disagrees and self._options.reproducers and known.row not in self._rows_with_reproducers:
            self._save(known, self._options.reproducers, sides, grid, values)

    def _write_finding(self, known: _Kernel, found: Finding, disagrees: bool) -> None:
        result = Result(found.verdict, str(found.verdict), found.error and found.error._asdict(), disagrees)
        if found.verdict is not Verdict.SKIPPED:
            self._write(known, {"compared": 1}, result=result, note=found.note)
        elif known.has_changed:
            self._write(known, result=result, gap=found.note)
        else:
            self._write(known, result=result, note=f"skipped, since {found.note}")

    def _save(self, known: _Kernel, folder: Path, sides: Sides, grid: Grid, values: Sequence[Any]) -> None:
        try:
            path = reproducers.save(folder, sides.ours, grid, values)
        except (OSError, RuntimeError) as error:
            interruptions.reraise()
            self._write(known, note=f"no reproducer could be saved: {first_line(error)}")
            return
        self._rows_with_reproducers.add(known.row)
        is_whole = (path / LAUNCH_FILE).exists()
        note = "" if is_whole else "its arrays could not be read, so the reproducer has only its code"
        self._write(known, reproducer=str(path), note=note)
