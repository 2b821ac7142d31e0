"""What a campaign has found, as text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from benchmarks.campaign.journal import Entry, Journal
from triton_ext.report.table import format_table

CLEARLY = 1.03
DIFFERENT = "different"
_FAULTS = {DIFFERENT: "DIFFERENT", "skipped": "NOT JUDGED"}
_CACHES = "warm", "cold"


def timed_launches(journal: Journal) -> list[Entry]:
    """A launch that two steps timed counts once, with the most candidates."""
    entries = (entry for entry in journal.entries.values() if "candidates" in entry)
    return list(
        {each["launch"]: each for each in sorted(entries, key=lambda each: len(each["candidates"]))}.values()
    )


def chosen_of(launch: Entry) -> Entry:
    return next(Entry(each) for each in launch["candidates"] if each["name"] == launch["chosen"])


def heading(journal: Journal) -> str:
    machine = journal.machine
    caveat = ". These are counts of instructions, and no timings" * machine["virtual"]
    return f"{machine['gpu']} ({machine['target']}) with Triton {machine['triton']}{caveat}"


def _row(label: str, pairs: Sequence[tuple[float, float]]) -> list[str]:
    ratios = [stock / other for stock, other in pairs]
    counts = sum(ratio > CLEARLY for ratio in ratios), sum(ratio < 1 / CLEARLY for ratio in ratios)
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    return [label, str(len(ratios)), f"{geometric_mean(ratios):.3f}", *map(str, counts), spread]


def _comparisons(launches: Sequence[Entry], cache: str) -> dict[str, list[tuple[float, float]]]:
    found: dict[str, list[tuple[float, float]]] = defaultdict(list)
    kernels = defaultdict(list)
    for launch in launches:
        stock, ours = launch["candidates"][0], chosen_of(launch)
        first = stock[cache]
        times = [each[cache] for each in launch["candidates"] if each.get("verdict") != DIFFERENT]
        found["launches"].append(pair := (first, ours[cache]))
        if launch["chosen"] != stock["name"]:
            found["those whose code changed"].append(pair)
        found["stock against itself"].append((first, stock["again"][cache]))
        found["with the fastest candidate"].append((first, min(times)))
        kernels[launch["kernel"]].append(pair)
    best = [(min(stock for stock, _ in each), min(ours for _, ours in each)) for each in kernels.values()]
    return dict(sorted(found.items())) | {"kernels at their best configuration": best}


def speedups(journal: Journal) -> Iterator[str]:
    """A kernel that was rewritten by hand is no launch of a program, so it has only its pair's line."""
    launches = timed_launches(journal)
    pairs = {each["launch"]: each for each in launches if each["launch"].startswith("pairs/")}
    if others := [each for each in launches if each["launch"] not in pairs]:
        rows = [
            _row(f"{cache}, {label}", each)
            for cache in _CACHES
            for label, each in _comparisons(others, cache).items()
        ]
        yield format_table(
            [["stock over ours", "count", "geomean", "3% faster", "3% slower", "range"], *rows]
        )
    if pairs:
        rows = [
            [name, *(f"{each['cold']:,.1f}" for each in (pair["candidates"][0], chosen_of(pair)))]
            for name, pair in sorted(pairs.items())
        ]
        yield format_table([[f"cold, in {journal.machine['unit']}", "stock", "ours"], *rows])


def faults(journal: Journal) -> Iterator[str]:
    for name, entry in journal.entries.items():
        if "error" in entry:
            yield f"FAILED {name}: {entry['error']}"
        for each in entry.get("candidates", ()):
            if label := _FAULTS.get(each.get("verdict")):
                yield f"{label} {name}: {each['name']}"


def outputs(journal: Journal, whole: bool) -> Iterator[str]:
    """Yield what each command printed, or its last line."""
    for name, entry in journal.entries.items():
        if output := entry.get("output", "").strip():
            yield f"==== {name}\n{output}\n" if whole else f"{name}: {output.splitlines()[-1]}"
