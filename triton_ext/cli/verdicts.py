"""Gathers the entries of `verify`'s journal, and gives them as a table and as JSON."""

import json
import math
import os
import sys
from collections import Counter
from typing import Any

from ..trials.rows import SKIPPED, Row
from . import reports

FORMAT_VERSION = 1


def _cells(row: Row) -> list[str]:
    size = place = "-"
    if error := row.worst.error:
        size = f"{error['size']:.2g}"
        place = "{argument}[{index}]: {expected:.9g} -> {found:.9g}".format_map(error)
    code = {True: "changed", False: "same", None: "-"}[row.has_changed]
    return [row.name, code, f"{row.counts['compared']} of {row.counts['launches']}", row.verdict, size, place]


def _entry(row: Row) -> dict[str, Any]:
    # JSON has no infinities.
    largest = row.worst.error and {
        name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in row.worst.error.items()
    }
    return {
        "kernel": row.name,
        "verdict": row.verdict,
        "passes": not (row.worst.disagrees or row.gaps),
        "same_code": not row.has_changed,
        **{count: row.counts[count] for count in ("launches", "compared", "past_bound", "captured")},
        "largest_error": largest,
        "notes": row.notes,
        "reproducer": row.reproducer,
    }


def complain(line: str) -> None:
    # The program's process may be showing its progress below the cursor.
    erase = "\x1b[J" * os.isatty(2)
    print(f"{erase}triton-ext: {reports.printable(line)}", file=sys.stderr)


class Verdicts:
    def __init__(self) -> None:
        self._rows: dict[str, Row] = {}
        self.refusal: str | None = None
        """Why the program was not started."""
        self._remarks: list[str] = []

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def add(self, entry: dict[str, Any]) -> Row | None:
        """Take an entry of the journal. Return its row if this is the first that it disagrees."""
        if "row" not in entry:
            self.refusal = self.refusal or entry.get("refusal")
            self._remarks += [entry["remark"]] if "remark" in entry else []
            return None
        if not (row := self._rows.get(entry["row"])):
            row = self._rows[entry["row"]] = Row(entry["name"])
        disagreed = row.worst.disagrees
        row.add(entry)
        return row if row.worst.disagrees and not disagreed else None

    def document(self, status: int | None) -> str:
        kernels = list(map(_entry, self.rows))
        return json.dumps({"format_version": FORMAT_VERSION, "status": status, "kernels": kernels}, indent=1)

    def show(self) -> None:
        reports.say(*self._remarks)
        if not (rows := self.rows):
            return
        heading = ["kernel", "code", "launches", "result", "largest error", "at (stock -> ours)"]
        reports.show_kernels([heading, *map(_cells, rows)], numeric=(2, 4))
        for row in rows:
            reports.say(*(f"{row.name}: {note}" for note in row.notes))
            if row.reproducer:
                reports.say(f"{row.name}: the reproducer is {row.reproducer}")
        ordered = sorted(rows, key=lambda row: (row.verdict == SKIPPED, row.worst.rank))
        tally = ", ".join(f"{count} {name}" for name, count in Counter(r.verdict for r in ordered).items())
        print(f"{len(rows)} kernel{'s' * (len(rows) != 1)}: {tally}")

    def gaps(self) -> list[str]:
        return [
            f"kernel {row.name} is not verified, since {cause}. {remedy}"
            for row in self.rows
            for cause, remedy in row.gaps.items()
        ]
