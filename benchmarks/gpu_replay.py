"""Replay what `benchmarks.gpu_record` saved under stock and ours: compare their arrays and their times."""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean

from benchmarks import gpu_workers
from benchmarks.gpu import gpu_present

Row = Mapping[str, str]
CLEARLY = 1.03
# Some steps of bf16, relative to an array's largest number.
ROUNDING = 0.02


def disagrees(row: Row) -> bool:
    """Atomics can make stock differ from itself, and we may differ a few times as much."""
    return float(row["ours_difference"]) > max(ROUNDING, 3 * float(row["again_difference"]))


def _line(label: str, pairs: Sequence[tuple[float, float]]) -> str:
    ratios = [stock / other for stock, other in pairs]
    if not ratios:
        return f"{label}: none"
    return (
        f"{label}: {len(ratios)}, geomean {geometric_mean(ratios):.3f}, "
        f"3% faster {sum(ratio > CLEARLY for ratio in ratios)}, "
        f"3% slower {sum(ratio < 1 / CLEARLY for ratio in ratios)}, "
        f"from {min(ratios):.2f} to {max(ratios):.2f}"
    )


def summarise(rows: Sequence[Row]) -> str:
    """Give stock's time over ours for each launch, and for each kernel with each side at its best launch."""
    lines = []
    for cache in ("warm", "cold"):
        stock, again, ours = (f"{side}_{cache}_us" for side in ("stock", "again", "ours"))
        changed = [row for row in rows if row["ours_code"] != row["stock_code"]]
        kernels = defaultdict(list)
        for row in rows:
            kernels[row["kernel"]].append((float(row[stock]), float(row[ours])))
        best = [(min(s for s, _ in times), min(o for _, o in times)) for times in kernels.values()]
        lines += [
            _line(f"{cache}, launches", [pair for times in kernels.values() for pair in times]),
            _line(f"{cache}, changed launches", [(float(row[stock]), float(row[ours])) for row in changed]),
            _line(
                f"{cache}, the same, stock against itself",
                [(float(row[stock]), float(row[again])) for row in changed],
            ),
            _line(f"{cache}, kernels at their best", best),
        ]
    return "\n".join(lines + [f"DIFFERENT: {row['launch']}" for row in rows if disagrees(row)])


def _replay(paths: Sequence[Path], jobs: int, output: Path) -> int:
    """Write each row as it comes, so that an interrupted run keeps them. Return how many failed."""
    from benchmarks.gpu_launch import COLUMNS, measure

    failures = 0
    with output.open("w", buffering=1, encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        for path, answer in zip(paths, gpu_workers.run(measure, paths, jobs), strict=True):
            if isinstance(answer, Exception):
                failures += 1
                print(f"FAILED: {path}: {answer!r}", file=sys.stderr)
            else:
                writer.writerow(answer)
    return failures


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_replay", description=__doc__)
    parser.add_argument("timings", metavar="CSV", type=Path, help="the timings, which are summarised")
    parser.add_argument("--launches", metavar="DIR", type=Path, help="first replay these, and write CSV anew")
    parser.add_argument("--jobs", type=int, default=gpu_workers.DEFAULT_JOBS, help="compiling processes")
    options = parser.parse_args(argv)
    failures = 0
    if options.launches:
        # Two programs may have recorded one launch.
        paths = list({path.name: path for path in sorted(options.launches.rglob("*.json"))}.values())
        if not paths:
            parser.error(f"no recorded launch in {options.launches}")
        if not gpu_present():
            parser.exit(1, "Replaying needs torch with a CUDA or ROCm GPU.\n")
        failures = _replay(paths, options.jobs, options.timings)
    try:
        with options.timings.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        print(summarise(rows))
    except (OSError, KeyError, TypeError, ValueError) as error:
        parser.error(f"{options.timings} holds no timings of a replay: {error!r}")
    return int(bool(failures) or any(map(disagrees, rows)))


if __name__ == "__main__":
    sys.exit(main())
