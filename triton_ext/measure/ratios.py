"""Sums up a comparison of machine code. A row has a `kernel`, and counts or an `error` for each side."""

import statistics
from typing import Any

_NO_COUNTS = ("seconds", "exact", "restructured", "worse", "limits", "cannot_launch")


def _compiled(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [row for row in rows if not any("error" in row[side] for side in ("stock", "ours"))]


def summarise(rows: list[dict[str, Any]]) -> dict[str, Any]:
    compiled = _compiled(rows)
    times = [row["ours"]["seconds"] / row["stock"]["seconds"] for row in compiled]
    return {
        "compiled": len(compiled),
        "exact": sum(row["ours"]["exact"] for row in compiled),
        "compile_time": round(statistics.geometric_mean(times), 3) if times else None,
        "worse": [row["kernel"] for row in compiled if row["ours"]["worse"]],
    }


def geomean_ratios(rows: list[dict[str, Any]]) -> dict[str, float]:
    """Return ours over stock for each metric, with one added to both so that zeros count."""
    compiled = _compiled(rows)
    ratios = {}
    for metric in dict.fromkeys(name for row in compiled for name in row["ours"] if name not in _NO_COUNTS):
        sides = ((row["ours"], row["stock"]) for row in compiled)
        pairs = [(ours[metric], stock[metric]) for ours, stock in sides if metric in ours and metric in stock]
        if each := [(ours + 1) / (stock + 1) for ours, stock in pairs if ours or stock]:
            ratios[metric] = round(statistics.geometric_mean(each), 3)
    return ratios
