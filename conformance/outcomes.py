"""The log of a run of Triton's tests, and what it says of the plugin."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

FORMAT_VERSION = 1
GAP = "stopped by the executor"
WRONG = "WRONG ONLY WITH THE PLUGIN"
ASSEMBLY = "fails only on our assembly's text"


class Outcome(NamedTuple):
    kind: str  # passed, skipped, gap, race, assembly, failed or crashed
    detail: str = ""


Log = dict[str, dict[str, Outcome]]
"""For each test, its outcome with `ours`, and with `stock` if it was needed."""


def append(path: Path, test: str, side: str, outcome: Outcome, seconds: float = 0) -> None:
    """A later line replaces an earlier one. Several workers share the file."""
    entry = {"format_version": FORMAT_VERSION, "test": test, "side": side, **outcome._asdict()}
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry | {"seconds": round(seconds, 2)}) + "\n")


def read(path: Path) -> Log:
    log: Log = {}
    for entry in map(json.loads, filter(str.strip, path.read_text(encoding="utf-8").splitlines())):
        log.setdefault(entry["test"], {})[entry["side"]] = Outcome(entry["kind"], entry["detail"])
    return log


def needs_stock(ours: Outcome) -> bool:
    return ours.kind not in ("passed", "skipped")


def verdict(ours: Outcome, stock: Outcome | None = None) -> str:
    if not needs_stock(ours):
        return ours.kind
    if stock and stock.kind == ours.kind == "race":
        return "passed, with a race under stock too"
    if ours.kind == "gap" and not (stock and stock.kind == "passed"):
        return GAP
    if stock and stock.kind in ("failed", "assembly", "crashed") and ours.kind in (stock.kind, "assembly"):
        return "fails under stock too"
    # An instruction or a stall that only our code has may be a sign of a fault, so it is no mere gap.
    return ASSEMBLY if ours.kind == "assembly" else WRONG


def summarise(log: Log) -> tuple[str, bool]:
    """Return the tally with the reasons, and whether the plugin is at fault."""
    verdicts = {test: verdict(**sides) for test, sides in log.items()}
    tally = Counter(found for found in verdicts.values() if found != "skipped")
    rows = [(count, f"{count / tally.total():.1%}", name) for name, count in tally.most_common()]
    reasons = Counter(
        (found, test.partition("[")[0], re.sub(r"(?<!\w)\d[\d,.e+-]*", "N", log[test]["ours"].detail)[:110])
        for test, found in verdicts.items()
        if found not in ("passed", "skipped")
    )
    lines = [
        tabulate([(*reason, count) for reason, count in sorted(reasons.items())], tablefmt="plain"),
        *(f"{WRONG}: {test}" for test, found in verdicts.items() if found == WRONG),
        f"{tally.total()} tests ran, and {len(log) - tally.total()} skipped themselves",
        tabulate(rows, tablefmt="plain"),
    ]
    return "\n".join(filter(None, lines)), WRONG in tally
