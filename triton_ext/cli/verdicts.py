"""Gathers the entries of `verify`'s journal, and gives them as a table and as JSON."""

import json
import math
import os
import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..report import configs
from ..report.table import shorten
from ..trials.rows import SKIPPED, Row
from . import reports

FORMAT_VERSION = 1
_WIDEST_PLACE = 18
_Variants = list[tuple[Row, str]]
"""Each with the words for its configuration."""


def _cells(variant: Row, config: str) -> list[str]:
    size = place = "-"
    if error := variant.worst.error:
        size = f"{error['size']:.2g}"
        place = "{argument}[{index}]".format_map(error)
        place = shorten([place], _WIDEST_PLACE)[place]
    code = {True: "changed", False: "same", None: "-"}[variant.has_changed]
    launches = f"{variant.counts['compared']} of {variant.counts['launches']}"
    return [variant.name, config, code, launches, variant.verdict, size, place]


def _findings(row: Row) -> dict[str, Any]:
    # JSON has no infinities.
    largest = row.worst.error and {
        name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in row.worst.error.items()
    }
    return {
        "verdict": row.verdict,
        "passes": not (row.worst.disagrees or row.gaps),
        "same_code": not row.has_changed,
        **{count: row.counts[count] for count in ("launches", "compared", "past_bound", "captured")},
        "largest_error": largest,
    }


def _entry(row: Row, variants: _Variants) -> dict[str, Any]:
    return {
        "kernel": row.name,
        **_findings(row),
        "notes": row.notes,
        "reproducer": row.reproducer,
        "variants": [{"config": config, **_findings(variant)} for variant, config in variants],
    }


def _notes(row: Row, variants: _Variants, name: str) -> Iterator[str]:
    for variant, config in variants:
        if variant.worst.disagrees and (error := variant.worst.error):
            values = "{argument}[{index}] is {expected:.9g} with stock, and {found:.9g} with the plugin"
            yield f"{name} {config}".strip() + f": {values.format_map(error)}"
    yield from (f"{name}: {note}" for note in row.notes)
    if row.reproducer:
        yield f"{name}: the reproducer is {row.reproducer}"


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

    def _with_variants(self) -> list[tuple[Row, _Variants]]:
        """Two kernels of one name, as in saved launches, are told apart as if they were variants too."""
        kernels = [(row.name, variant.config) for row in self.rows for variant in row.variants.values()]
        words = iter(configs.tell_apart(kernels))
        return [(row, [(variant, next(words)) for variant in row.variants.values()]) for row in self.rows]

    def document(self, status: int | None) -> str:
        kernels = [_entry(*each) for each in self._with_variants()]
        return json.dumps({"format_version": FORMAT_VERSION, "status": status, "kernels": kernels}, indent=1)

    def show(self) -> None:
        reports.tell(*self._remarks)
        if not (rows := self.rows):
            return
        kernels, short = self._with_variants(), shorten(row.name for row in rows)
        heading = ["kernel", "config", "code", "launches", "result", "error", "at"]
        cells = [_cells(*variant) for _, variants in kernels for variant in variants]
        reports.show_fitted([heading, *cells], numeric=(3, 5))
        for row, variants in kernels:
            reports.tell(*_notes(row, variants, short[row.name]))
        ordered = sorted(rows, key=lambda row: (row.verdict == SKIPPED, row.worst.rank))
        tally = ", ".join(f"{count} {name}" for name, count in Counter(r.verdict for r in ordered).items())
        print(f"{len(rows)} kernel{'s' * (len(rows) != 1)}: {tally}")

    def gaps(self) -> list[str]:
        return [
            f"kernel {row.name} is not verified, since {cause}. {remedy}"
            for row in self.rows
            for cause, remedy in row.gaps.items()
        ]
