"""Sums timed sites by kernel, weighted by their launches, and says whose code each kernel should get."""

from collections.abc import Iterable
from typing import Any

from ..report import configs
from .timing import Site

Row = dict[str, Any]


def _groups(sites: Iterable[Site]) -> list[list[Site]]:
    """Sites that share a variant must share a winner, since a compile knows no grid."""
    groups: list[list[Site]] = []
    for site in sites:
        joined = [group for group in groups if any(site.variants & other.variants for other in group)]
        groups = [group for group in groups if not any(group is each for each in joined)]
        groups.append([*(other for group in joined for other in group), site])
    return groups


def _row(sites: list[Site], config: str, unit: str) -> Row:
    launches = sum(site.launches for site in sites)
    row: Row = {"kernel": sites[0].name, "with": config, "launches": launches}
    spread = f"spread_{unit}"
    for side in ("stock", "ours"):
        times = [(site.launches, getattr(site, side)) for site in sites]
        row[side] = {
            unit: round(sum(count * time.typical for count, time in times) / launches, 4),
            spread: round(sum(count * time.spread for count, time in times) / launches, 4),
            "config": max(times, key=lambda pair: pair[0] * pair[1].typical)[1].config,
        }
    stock, ours = row["stock"], row["ours"]
    # A gain that the noise could explain is no reason to leave stock's code.
    is_faster = stock[unit] - ours[unit] > max(stock[spread], ours[spread])
    return row | {
        "same_code": not any(site.is_changed for site in sites),
        "winner": "ours" if is_faster else "stock",
        "variants": sorted(frozenset().union(*(site.variants for site in sites))),
    }


def rows_of(sites: Iterable[Site], unit: str) -> list[Row]:
    """Return an entry of the file of choices for each kernel, those that take the most time first."""
    groups = _groups(sites)
    words = configs.tell_apart([(first.name, first.config or configs.Config({}, {})) for first, *_ in groups])
    rows = (_row(group, config, unit) for group, config in zip(groups, words, strict=True))
    return sorted(rows, key=lambda row: -row["launches"] * row["stock"][unit])
