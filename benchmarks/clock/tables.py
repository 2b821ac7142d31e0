"""The clock's tables and notes, for the terminal."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from benchmarks.clock.summary import Row, Summary
from triton_ext.report.table import format_table
from triton_ext.sass.model import Estimate

_COUNTS = {
    "instructions": "instructions a warp",
    "warps": "warps",
    "registers": "registers",
    "spilled_bytes": "spilled",
    "bound": "bound by",
}


def _time(found: Estimate) -> str:
    return f"{'~' * bool(found.assumptions)}{found.us:.1f}"


def _counts(row: Row) -> Iterator[str]:
    """Give each count once if the sides agree, and else in their order."""
    for name in _COUNTS:
        values = [str(getattr(side, name)) for side in row.sides.values()]
        yield values[0] if len(set(values)) == 1 else " > ".join(values)


def kernels(group: str, rows: Sequence[Row]) -> str:
    sides = list(rows[0].sides)
    times = [f"{side} us" for side in (*sides, "floor")]
    lines = [[group, "launches", *times, *(f"{side} gains" for side in sides[1:]), *_COUNTS.values()]]
    for row in rows:
        times = [*map(_time, row.sides.values()), f"{row.floor_us:.1f}"]
        gains = [f"{row.speedup(side):.3f}" for side in sides[1:]]
        lines.append([row.kernel, str(row.launches), *times, *gains, *_counts(row)])
    return format_table(lines, range(1, len(lines[0]) - 1))


def totals(summaries: Mapping[str, Summary]) -> str:
    times = "stock us", "ours us", "floor us"
    lines = [["modelled H100", "kernels", *times, "summed", "geomean", "share of floor", "faster", "slower"]]
    for group, total in summaries.items():
        lines.append(
            [
                group,
                str(total.kernels),
                *(f"{us:.0f}" for us in (total.stock_us, total.ours_us, total.floor_us)),
                f"{total.stock_us / total.ours_us:.3f}",
                f"{total.geomean:.3f}",
                " > ".join(f"{total.floor_us / us:.1%}" for us in (total.stock_us, total.ours_us)),
                str(total.faster),
                str(total.slower),
            ]
        )
    return format_table(lines)


def notes(rows: Sequence[Row]) -> Iterator[str]:
    for row in rows:
        if row.is_slower:
            times = " > ".join(_time(row.sides[side]) for side in ("stock", "ours"))
            yield f"SLOWER {row.group}/{row.kernel}: {times} us, {row.speedup():.3f}"
    assumed = Counter(
        text for row in rows for text in {text for side in row.sides.values() for text in side.assumptions}
    )
    for text, count in sorted(assumed.items()):
        yield f"~ assumed in {count}: {text}"
