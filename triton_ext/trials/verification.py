"""Runs a program's first launches both ways, on copies, and keeps a verdict for each kernel."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..compiler.stage import OUTCOME
from ..core.errors import TritonExtError
from . import LAUNCH_FILE, reproducers
from .judging import Finding, Verdict, judge
from .sides import Grid, Sides, first_line
from .watching import source_of


@dataclass
class Row:
    name: str
    launches: int = 0
    findings: list[Finding] = field(default_factory=list)
    reproducer: Path | None = None
    has_changed: bool = False
    """Whether the two compilers gave different code, in any config."""
    notes: dict[str, None] = field(default_factory=dict)

    def add(self, found: Finding) -> None:
        self.findings.append(found)
        if found.note:
            prefix = "skipped, since " if found.verdict is Verdict.SKIPPED else ""
            self.notes[prefix + found.note] = None

    @property
    def worst(self) -> Finding:
        return max(self.findings, key=lambda found: (found.verdict, found.error.size if found.error else 0))

    @property
    def compared(self) -> int:
        return sum(found.verdict > Verdict.SKIPPED for found in self.findings)


class Verification:
    """The program goes on with stock's code, so that one wrong kernel cannot hide the next."""

    def __init__(self, launches: int, exact: bool, limit: int | None, folder: Path | None) -> None:
        self._launches, self._exact, self._limit, self._folder = launches, exact, limit, folder
        self.rows: dict[tuple[str, str], Row] = {}
        self._sides: dict[Any, Sides | None] = {}
        self._seen: Counter[Any] = Counter()

    def disagrees(self, found: Finding) -> bool:
        return found.verdict is Verdict.DIFFERENT or (self._exact and found.verdict is Verdict.ROUNDING)

    def __call__(self, kernel: Any, grid: Grid, values: Sequence[Any]) -> Any:
        row = self.rows.setdefault(source_of(kernel), Row(kernel.name))
        row.launches += 1
        if kernel not in self._sides:
            try:
                self._sides[kernel] = Sides.of(kernel)
            except TritonExtError as error:
                self._sides[kernel] = None
                row.add(Finding(Verdict.SKIPPED, note=str(error)))
        self._seen[kernel] += 1
        if (sides := self._sides[kernel]) and self._seen[kernel] <= self._launches:
            self._compare(row, sides, grid, values)
            if row.findings[-1].stock_fails:
                self._sides[kernel] = sides = None
        return sides.stock if sides else kernel

    def _compare(self, row: Row, sides: Sides, grid: Grid, values: Sequence[Any]) -> None:
        row.has_changed |= not sides.have_same_code()
        if getattr(sides.ours.metadata, OUTCOME, "") == "fallback":
            row.notes["the plugin failed on it, so stock compiled it"] = None
        row.add(found := judge(sides, grid, values, self._limit))
        if self.disagrees(found) and self._folder and not row.reproducer:
            try:
                row.reproducer = reproducers.save(self._folder, sides.ours, grid, values)
                if not (row.reproducer / LAUNCH_FILE).exists():
                    row.notes["its arrays could not be read, so the reproducer has only its code"] = None
            except (OSError, RuntimeError) as error:
                row.notes[f"no reproducer could be saved: {first_line(error)}"] = None
            # At once, in case the program never ends.
            print(f"triton-ext: kernel {row.name} is {found.verdict}", file=sys.stderr)
