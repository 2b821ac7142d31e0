"""Turns the launches' times into a row for each kernel, and a summary for each group."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.clock.launches import Launch
from benchmarks.clock.measuring import Result, Untimed
from triton_ext.sass.model import Estimate, floor_us

CLEARLY = 1.03
# A kernel is slow in stock if its floor is at least this long, and stock reaches less than this share of it.
_LARGE_US, _SLOW_SHARE = 5, 0.75


class Row(NamedTuple):
    group: str
    kernel: str
    launches: int
    floor_us: float
    sides: dict[str, Estimate]  # "stock", "ours" and, for a pair, "ideal"

    def speedup(self, side: str = "ours") -> float:
        return self.sides["stock"].us / self.sides[side].us

    @property
    def is_slower(self) -> bool:
        return self.speedup() < 1 / CLEARLY


class Summary(NamedTuple):
    kernels: int
    geomean: float
    # These three weigh each kernel by its launches.
    stock_us: float
    ours_us: float
    floor_us: float
    faster: int
    slower: int


def _best(results: Sequence[Result]) -> Estimate | None:
    """Return None if a configuration that has no time might be the fastest."""
    timed = [each for each in results if isinstance(each, Estimate)]
    best = min(timed, key=lambda each: each.us, default=None)
    bounds = [each.at_least_us for each in results if isinstance(each, Untimed)]
    return best if best and all(bound >= best.us for bound in bounds) else None


def rows_of(launches: Sequence[Launch], results: Mapping[str, Sequence[Result]]) -> list[Row]:
    """Take each side at its best configuration. A kernel is left out if that of a side is not known."""
    configurations = defaultdict(list)
    for number, launch in enumerate(launches):
        configurations[launch.group, launch.record["kernel"]].append(number)
    rows = []
    for (group, kernel), numbers in configurations.items():
        sides = {
            side: best for side, found in results.items() if (best := _best([found[n] for n in numbers]))
        }
        if len(sides) == len(results):
            first = launches[numbers[0]]
            rows.append(Row(group, kernel, first.record.get("launches", 1), floor_us(first), sides))
    return rows


def _summarise(rows: Sequence[Row]) -> Summary:
    return Summary(
        kernels=len(rows),
        geomean=geometric_mean(row.speedup() for row in rows),
        stock_us=sum(row.launches * row.sides["stock"].us for row in rows),
        ours_us=sum(row.launches * row.sides["ours"].us for row in rows),
        floor_us=sum(row.launches * row.floor_us for row in rows),
        faster=sum(row.speedup() > CLEARLY for row in rows),
        slower=sum(row.is_slower for row in rows),
    )


def by_group(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    return dict(groups)


def summaries(rows: Sequence[Row]) -> dict[str, Summary]:
    slow = [row for row in rows if _LARGE_US <= row.floor_us < _SLOW_SHARE * row.sides["stock"].us]
    groups = by_group(rows) | {"slow in stock": slow, "all": list(rows)}
    return {name: _summarise(members) for name, members in groups.items() if members}
