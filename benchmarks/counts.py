"""Count what the suite's kernels execute with stock Triton's layouts and with ours, on the CPU executor."""

import argparse
import json
import statistics
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from examples.kernels.executor import run_case, stock_is_wrong
from examples.kernels.suite import CASES, Case
from examples.modes import layouts
from triton_ext import simt
from triton_ext.report.table import format_table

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
    lines = [[f"{target}, stock -> ours", *COUNTERS, ""]]
    for row in rows:
        cells = (f"{row.stock[name]} ->{row.ours[name]:>6}" for name in COUNTERS)
        lines.append([row.kernel, *cells, "MORE SECTORS" * row.moves_too_much])
    lines.append(["geomean of ours / stock", *(f"{ratio:.3f}" for ratio in geomeans(rows).values()), ""])
    flagged = sum(row.moves_too_much for row in rows)
    return (
        f"{format_table(lines)}\n"
        f"{flagged} of {len(rows)} kernels move over {SECTOR_ALLOWANCE - 1:.0%} more sectors than stock"
    )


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
