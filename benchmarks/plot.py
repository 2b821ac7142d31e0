"""Plot each kernel's ratio to stock and print the totals, from the output of `triton-ext compare --json`."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from triton_ext.report.table import format_table

_METRICS = ("barriers", "shared_accesses", "global_accesses", "instructions")


def totals(comparison: dict[str, Any]) -> str:
    """Return a column of geomeans and sums for each target, and then the kernels that are clearly worse."""
    summaries = comparison.get("summary", {})
    columns = {target: own | summaries.get(target, {}) for target, own in comparison["geomean"].items()}
    worse = [
        f"clearly worse on {target}: {', '.join(names)}"
        for target, own in columns.items()
        if (names := own.pop("worse", []))
    ]
    rows = [
        [name.replace("_", " "), *(str(column.get(name, "-")) for column in columns.values())]
        for name in dict.fromkeys(name for column in columns.values() for name in column)
    ]
    return "\n".join([format_table([["", *columns], *rows]), *worse])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plot", description=__doc__)
    parser.add_argument("comparison", type=Path, metavar="JSON")
    parser.add_argument("picture", type=Path, metavar="PNG")
    arguments = parser.parse_args()
    comparison = json.loads(arguments.comparison.read_text(encoding="utf-8"))
    print(totals(comparison))
    rows = [
        row for row in comparison["kernels"] if "error" not in row["stock"] and "error" not in row["ours"]
    ]

    figure = Figure(figsize=(11, 2.9), layout="constrained")
    for axes, metric in zip(figure.subplots(1, len(_METRICS)), _METRICS, strict=True):
        for target in dict.fromkeys(row["target"] for row in rows):
            own = (row for row in rows if row["target"] == target)
            ratios = sorted((row["ours"][metric] + 1) / (row["stock"][metric] + 1) for row in own)
            axes.plot(ratios, ".", markersize=3, label=target)
        axes.axhline(1, color="grey", linewidth=0.8)
        axes.set_yscale("log", base=2)
        axes.yaxis.set_major_formatter("{x:.2g}")
        axes.set(title=metric.replace("_", " "), xlabel="kernels, sorted")
    figure.axes[0].set_ylabel("ours / stock (lower is better)")
    figure.axes[0].legend(markerscale=3)
    figure.savefig(arguments.picture, dpi=100)


if __name__ == "__main__":
    main()
