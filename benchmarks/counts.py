"""Count what the suite's kernels execute with stock Triton's layouts and with ours, on the CPU executor."""

import argparse
import json
import statistics
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import simt
from simt.modes import layouts
from simt.suite import run_case, stock_is_wrong

from examples.kernels.suite import CASES, Case

COUNTERS = [field.name for field in fields(simt.Counts)]
SECTOR_ALLOWANCE = 1.05


@dataclass(frozen=True)
class Row:
    kernel: str
    stock: dict[str, int]
    ours: dict[str, int]

    @property
    def moves_too_much(self) -> bool:
        return self.ours["sectors"] > self.stock["sectors"] * SECTOR_ALLOWANCE


def measure(case: Case, target: str) -> Row:
    with layouts("stock"):
        stock = run_case(case, target)
    with layouts("cheapest"):
        ours = run_case(case, target)
    return Row(case.name, asdict(stock), asdict(ours))


def geomeans(rows: Sequence[Row]) -> dict[str, float]:
    """Return ours over stock for each counter. One is added to both, since a count may be zero."""
    return {
        name: statistics.geometric_mean((row.ours[name] + 1) / (row.stock[name] + 1) for row in rows)
        for name in COUNTERS
    }


def table(target: str, rows: Sequence[Row]) -> str:
    def line(label: str, cells: Sequence[str], note: str = "") -> str:
        return f"{label:42}" + "".join(f"{cell:>18}" for cell in cells) + note

    lines = [line(f"{target}, stock -> ours", COUNTERS)]
    for row in rows:
        cells = [f"{row.stock[name]} ->{row.ours[name]:>6}" for name in COUNTERS]
        lines.append(line(row.kernel, cells, "  MORE SECTORS" * row.moves_too_much))
    lines.append(line("geomean of ours / stock", [f"{ratio:.3f}" for ratio in geomeans(rows).values()]))
    flagged = sum(row.moves_too_much for row in rows)
    lines.append(
        f"{flagged} of {len(rows)} kernels move over {SECTOR_ALLOWANCE - 1:.0%} more sectors than stock"
    )
    return "\n".join(lines)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.counts", description=__doc__)
    parser.add_argument("--target", choices=simt.TARGETS, action="append", help="default: all")
    parser.add_argument("--match", default="", help="only kernels whose name contains this")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args(argv)
    report = {}
    for target in options.target or simt.TARGETS:
        cases = [case for case in CASES if options.match in case.name and not stock_is_wrong(case, target)]
        if not cases:
            parser.error(f"no kernel for {target} matches {options.match!r}")
        rows = [measure(case, target) for case in cases]
        print(table(target, rows), end="\n\n", flush=True)
        report[target] = {
            "kernels": [asdict(row) for row in rows],
            "geomeans": geomeans(rows),
            "more_sectors": [row.kernel for row in rows if row.moves_too_much],
        }
    if options.json:
        options.json.write_text(json.dumps(report, indent=1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
