"""What `verify` knows of each kernel: the sum of what the program's processes wrote in the journal."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..report.configs import Config

SKIPPED = "skipped"
_REMEDY = "Remove the cause, or leave the kernel to stock with TRITON_EXT_SKIP"
_UNFINISHED = "its comparison never finished"
_ONLY_CAPTURED = "it was launched only while a CUDA graph was captured"


class Result(NamedTuple):
    """A `Finding`, as JSON holds it."""

    rank: int = 0
    verdict: str = SKIPPED
    error: dict[str, Any] | None = None
    disagrees: bool = False

    def severity(self) -> tuple[bool, int, float]:
        return self.disagrees, self.rank, self.error["size"] if self.error else 0


@dataclass
class Row:
    """All configs and specializations of one kernel. A *code* is the hash of one of them."""

    name: str
    counts: Counter[str] = field(default_factory=Counter)
    """Launches: `launches` and `captured`, those `compared` or `past_bound`, and those `in_progress`."""
    worst: Result = field(default_factory=Result)
    has_changed: bool | None = None
    """Whether the two compilers gave different code, in any config, if that is known."""
    reproducer: str | None = None
    variants: dict[str, "Row"] = field(default_factory=dict)
    """The same for each code alone."""
    config: Config = field(default_factory=lambda: Config({}, {}))
    """That of a variant."""
    _notes: dict[str, None] = field(default_factory=dict)
    _gaps: dict[str, str] = field(default_factory=dict)
    _captured_codes: set[str] = field(default_factory=set)
    _judged_codes: set[str] = field(default_factory=set)

    def add(self, entry: dict[str, Any]) -> None:
        self._count(entry)
        variant = self.variants.setdefault(entry["code"], Row(self.name))
        variant._count(entry)
        if "config" in entry:
            variant.config = Config(*entry["config"])

    def _count(self, entry: dict[str, Any]) -> None:
        self.counts.update(entry.get("counts", {}))
        if "has_changed" in entry:
            self.has_changed = self.has_changed or entry["has_changed"]
        if "result" in entry:
            self.worst = max(self.worst, Result(*entry["result"]), key=Result.severity)
            self._judged_codes.add(entry["code"])
        if entry.get("is_at_stake"):
            self._captured_codes.add(entry["code"])
        if entry.get("note"):
            self._notes[entry["note"]] = None
        if "gap" in entry:
            self._gaps[entry["gap"]] = _REMEDY
        self.reproducer = self.reproducer or entry.get("reproducer")

    @property
    def gaps(self) -> dict[str, str]:
        """Each reason why code of the plugin's went unchecked, with what to do about it."""
        gaps = dict(self._gaps)
        if self.counts["in_progress"]:
            gaps[_UNFINISHED] = "If the program crashed there, suspect this kernel, and run it with --only"
        if self._captured_codes - self._judged_codes:
            gaps[_ONLY_CAPTURED] = "Launch it once before the capture, or turn the program's graphs off"
        return gaps

    @property
    def verdict(self) -> str:
        return SKIPPED if self.gaps and not self.worst.disagrees else self.worst.verdict

    @property
    def notes(self) -> list[str]:
        notes = [*self._notes, *(f"skipped, since {cause}" for cause in self.gaps)]
        if count := self.counts["past_bound"]:
            notes.append(
                f"{count:,} of its launches had shapes past the bound of --shapes, and were left out"
            )
        if count := self.counts["captured"]:
            notes.append(f"CUDA graphs captured {count:,} of its launches, whose replays cannot be seen")
        return notes
