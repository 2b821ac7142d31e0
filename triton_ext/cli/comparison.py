"""What `compare` prints for a terminal. A row is an entry of `kernels` in its JSON."""

import math
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..measure.ratios import geomean_ratios, summarise
from ..report.table import WIDTH, shorten
from . import reports

Row = dict[str, Any]
_SIDES = ("stock", "ours")
_TIMES = {"full GPU": "full_gpu_cycles", "one wave": "one_wave_cycles"}
_COUNTS = {"barriers": "barriers", "shared": "shared_accesses", "global": "global_accesses"}
_FURTHER_TABLES = {
    "Resources and predicted cycles": {"spilled bytes": "spill_bytes", "blocks": "resident_blocks", **_TIMES},
    **{
        title: {heading: prefix + name for heading, name in (_COUNTS | more).items()}
        | {"instructions": f"{prefix}instructions"}
        for title, prefix, more in (
            ("Instructions in the PTX or AMDGCN", "", {}),
            ("Those in loops", "loop_", {}),
            ("Instructions in the SASS", "sass_", {"local": "local_accesses"}),
        )
    },
}


def _speed_up(row: Row, time: str) -> float | None:
    stock, ours = (row[side].get(time) for side in _SIDES)
    return stock / ours if stock and ours else None


def _has_trouble(row: Row) -> bool:
    return row["ours"].get("worse") or any(
        key in row[side] for side in _SIDES for key in ("error", "cannot_launch")
    )


def _by_effect(row: Row) -> tuple[Any, ...]:
    """Kernels that do not run come first, then the largest loss, and then the largest gain."""
    gains = [round(_speed_up(row, time) or 0, 2) for time in _TIMES.values()]
    return (0, *gains) if _has_trouble(row) else (1, row["same_code"], *(-gain for gain in gains))


def _change(row: Row, count: str, wording: Callable[[int], str] = str) -> str:
    texts = (wording(row[side][count]) if count in row[side] else "-" for side in _SIDES)
    return " -> ".join(dict.fromkeys(texts))


def _kib(size: int) -> str:
    """Rounds up, so that only nothing is 0."""
    return f"{math.ceil(10 * size / 1024) / 10:g}" if size < 10 * 1024 else str(math.ceil(size / 1024))


def _gains(row: Row) -> list[str]:
    gains = [_speed_up(row, time) for time in _TIMES.values()]
    return [("same" if row["same_code"] else f"{gain:.2f}x") if gain else "-" for gain in gains]


def _show_effects(rows: list[Row], has_targets: bool) -> None:
    table = [["kernel", "config", *["target"] * has_targets, *_TIMES, "barriers", "shared KiB", "registers"]]
    for row in rows:
        counts = _change(row, "barriers"), _change(row, "shared_bytes", _kib), _change(row, "registers")
        table.append([row["name"], row["config"], *[row["target"]] * has_targets, *_gains(row), *counts])
    reports.show_fitted(table, range(2 + has_targets, len(table[0])))
    reports.tell("The speed-ups are predicted, and not measured. A count is stock -> ours.")


def _show_counts(target: str, rows: list[Row]) -> None:
    for title, counts in _FURTHER_TABLES.items():
        shown = [
            row for row in rows if any(row[side].get(name) for side in _SIDES for name in counts.values())
        ]
        table = [
            [row["name"], row["config"], *(_change(row, name) for name in counts.values())] for row in shown
        ]
        if len(shown) > 1:
            ratios = geomean_ratios(rows)
            cells = (f"{ratios[name]:.2f}" if name in ratios else "-" for name in counts.values())
            table.append(["geomean ratio", "", *cells])
        if shown:
            print(f"\n{title}, on {target}")
            reports.show_fitted([["kernel", "config", *counts], *table])


def _troubles(row: Row, name: str) -> list[str]:
    lines = [f"clearly worse: {name}: {limit}" for limit in row["ours"].get("limits", ())]
    for key, verb in (("error", "does not compile"), ("cannot_launch", "cannot launch")):
        stock, ours = (row[side].get(key) for side in _SIDES)
        causes = {"either way": ours} if stock == ours else {"with stock": stock, "with the plugin": ours}
        lines += [f"{name} {verb} {side}: {cause}" for side, cause in causes.items() if cause]
    return lines


def _place(path: Path) -> str:
    """Return what a shell and the commands take for this file, within a line if its folder allows."""
    if path.parent.name and len(list(path.parent.glob("*.ttir"))) == 1 and path.suffix == ".ttir":
        return str(path.parent)
    half = (WIDTH - len(f"  in {path.parent}/*")) // 2
    if len(path.suffix) < half < len(path.name) // 2:
        return str(path.with_name(f"{path.name[:half]}*{path.name[-half:]}"))
    return str(path)


def _show_troubles(rows: list[Row], has_targets: bool) -> None:
    short = shorten(row["name"] for row in rows)
    for row in filter(_has_trouble, rows):
        name = f"{row['name']} {row['config']}".strip() + f" on {row['target']}" * has_targets
        # An error may have the name too.
        reports.tell(*(line.replace(row["name"], short[row["name"]]) for line in _troubles(row, name)))
        reports.say(f"  in {_place(Path(row['path']))}")


def _summary(target: str, rows: list[Row]) -> list[str]:
    summary = summarise(rows)
    changed = [row for row in rows if not (row["same_code"] or any("error" in row[side] for side in _SIDES))]
    first = f"{target}: {len(changed)} of {len(rows)} changed"
    gains = [[gain for row in changed if (gain := _speed_up(row, time))] for time in _TIMES.values()]
    if all(len(each) > 1 for each in gains):
        full, wave = map(statistics.geometric_mean, gains)
        first += f", with a geomean speed-up of {full:.2f}x on a full GPU and {wave:.2f}x for one wave"
    if not summary["compiled"]:
        return [first]
    return [
        first,
        f"  compile time {summary['compile_time']:.2f} of stock's; "
        f"optimum proved for {summary['exact']} of {summary['compiled']}; "
        f"clearly worse: {len(summary['worse']) or 'none'}",
    ]


def show(rows: list[Row], everything: bool) -> None:
    targets = list(dict.fromkeys(row["target"] for row in rows))
    rows, has_targets = sorted(rows, key=_by_effect), len(targets) > 1
    by_target = {target: [row for row in rows if row["target"] == target] for target in targets}
    if shown := [row for row in rows if everything or not row["same_code"] or _has_trouble(row)]:
        _show_effects(shown, has_targets)
        for target, own in by_target.items() if everything else ():
            _show_counts(target, own)
        print()
    _show_troubles(rows, has_targets)
    for target, own in by_target.items():
        reports.tell(*_summary(target, own))
    if not everything:
        reports.tell("--all shows every kernel, with its spills, resident blocks, cycles and instructions.")
