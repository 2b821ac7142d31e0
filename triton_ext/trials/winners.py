"""Sums timed sites by kernel, weighted by their launches, and says whose code each kernel should get."""

from collections.abc import Iterable
from typing import Any

from .timing import Site, what_differs

Row = dict[str, Any]


def _groups(sites: Iterable[Site]) -> list[list[Site]]:
    """Sites that share a variant must share a winner, since a compile knows no grid."""
    groups: list[list[Site]] = []
    for site in sites:
        joined = [group for group in groups if any(site.variants & other.variants for other in group)]
        groups = [group for group in groups if not any(group is each for each in joined)]
        groups.append([*(other for group in joined for other in group), site])
    return groups


def _row(sites: list[Site], groups: list[list[Site]], unit: str) -> Row:
    launches = sum(site.launches for site in sites)
    name, config = sites[0].name, sites[0].config
    namesakes = [group[0].config for group in groups if group[0].name == name]
    row: Row = {"kernel": name, "with": what_differs(config, namesakes), "launches": launches}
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
    rows = (_row(group, groups, unit) for group in groups)
    return sorted(rows, key=lambda row: -row["launches"] * row["stock"][unit])
