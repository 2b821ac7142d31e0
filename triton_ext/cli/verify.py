"""Run a program, and tell for each of its kernels whether the plugin gives stock's results."""

import argparse
import json
import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import files
from ..core.errors import TritonExtError
from . import program, reports, trial

if TYPE_CHECKING:
    from ..trials.verification import Row

FORMAT_VERSION = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "SCRIPT may also be a saved launch, or a folder of them. Exits with 0 if all kernels agree, "
        "with 1 if one does not, and with 2 for bad input or a program that fails."
    )
    parser.add_argument("--exact", action="store_true", help="demand equal bits")
    parser.add_argument(
        "--launches",
        type=trial.positive,
        default=3,
        metavar="N",
        help="of each kernel (default: %(default)s)",
    )
    parser.add_argument("--reproducers", type=Path, metavar="DIR", help="by default in Triton's cache")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows to this file")
    trial.add_arguments(parser)


def _cells(row: "Row") -> list[str]:
    found = row.worst
    size = place = "-"
    if error := found.error:
        size = f"{error.size:.2g}"
        place = f"{error.argument}[{error.index}]: {error.expected:.9g} -> {error.found:.9g}"
    code = "changed" if row.has_changed else "same" if row.compared else "-"
    return [row.name, code, f"{row.compared} of {row.launches}", str(found.verdict), size, place]


def _entry(row: "Row") -> dict[str, Any]:
    error = row.worst.error
    # JSON has no infinities.
    largest = error and {
        name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in error._asdict().items()
    }
    return {
        "kernel": row.name,
        "verdict": str(row.worst.verdict),
        "same_code": not row.has_changed,
        "launches": row.launches,
        "compared": row.compared,
        "largest_error": largest,
        "notes": list(row.notes),
        "reproducer": row.reproducer and str(row.reproducer),
    }


def _print(rows: list["Row"]) -> None:
    heading = ["kernel", "code", "launches", "result", "largest error", "at (stock -> ours)"]
    reports.show_kernels([heading, *map(_cells, rows)], numeric=(2, 4))
    for row in rows:
        reports.say(*(f"{row.name}: {note}" for note in row.notes))
        if row.reproducer:
            reports.say(f"{row.name}: the reproducer is {row.reproducer}")
    counts = sorted(Counter(row.worst.verdict for row in rows).items(), key=lambda pair: pair[0] or math.inf)
    tally = ", ".join(f"{count} {verdict!s}" for verdict, count in counts)
    print(f"{len(rows)} kernel{'s' * (len(rows) != 1)}: {tally}")


def run(arguments: argparse.Namespace) -> int:
    found = trial.find(arguments)
    document = arguments.json and trial.output(arguments.json)
    program.need_numpy("verify")
    limit = trial.start_gpu(arguments)
    from .. import host
    from ..trials import watching
    from ..trials.verification import Verification

    # A saved launch is its own reproducer.
    usual = None if trial.is_replay(found) else Path(host.triton.knobs.cache.dir, "triton_ext_reproducers")
    folder = arguments.reproducers or usual
    verification = Verification(arguments.launches, arguments.exact, limit, folder and folder.absolute())
    watching.watch(verification, arguments.only)
    status = trial.run_to_its_end(found)

    rows = [row for row in verification.rows.values() if row.findings]
    if document:
        content = {"format_version": FORMAT_VERSION, "kernels": list(map(_entry, rows))}
        files.write(document, json.dumps(content, indent=1))
    if rows:
        _print(rows)
    if any(verification.disagrees(each) for row in rows for each in row.findings):
        if arguments.exact:
            print("--exact demands equal bits, which the plugin promises under TRITON_EXT_KEEP_ORDER=1")
        return 1
    if status:
        raise TritonExtError(f"the program failed with status {status}, so some kernels may be missing")
    if not any(row.compared for row in rows):
        raise TritonExtError("no launch could be compared") if rows else trial.no_launch(arguments)
    return 0
