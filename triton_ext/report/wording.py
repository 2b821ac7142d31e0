"""A report in words and table cells, the same for the terminal and for the page."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from . import Report

Rows = list[list[str]]
UNITS = {"shared": "bytes", "tensor": "columns"}
TENSOR_ROWS = 128

_REWRITES: dict[str, str] = {
    "narrow-divisions": "indices are divided in 32 bits, without a sign",
    "align-sizes": "sizes are taken to be multiples of a vector",
    "merge-strided": "strided accesses that cover a dense range together are one wide access",
    "merge-strided-rows": "strided stores are one wide store, where their rows do not overlap",
    "sort-permuted": "accesses that permute a dense range take its elements in order",
    "mirror-scans": "reverse scans take the steps of forward ones, without flipping every element",
    "drop-barriers": "a loop has no barriers for the memory order, where its arrays do not overlap",
    "fetch-ahead": "a loop starts its loads some iterations before it needs them",
}
"""What each rewrite of TTIR does, by its name. `restructuring` describes those of loops."""


def title(kernel: Report) -> str:
    file = f" in {kernel['file']}" if kernel["file"] else ""
    return f"{kernel['kernel']}{file}, for {kernel['target']} with Triton {kernel['triton']}"


def _places(part: Any) -> Iterator[Report]:
    """Yield each entry that has a source position."""
    if isinstance(part, dict | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _places(inner)
    if isinstance(part, dict) and "source" in part:
        yield part


def shorten_sources(kernel: Report) -> Report:
    """Return the report that the functions here take: its main file is named once, under "file".

    Each "folder/file:line:column" is cut to its line, and its path and line are kept under "position".
    """
    places = list(_places(short := json.loads(json.dumps(kernel))))
    for place in places:
        path, line, _ = place["source"].rsplit(":", 2) if place["source"] else ("", "", "")
        place["position"] = PurePosixPath(path), line
    files = Counter(place["position"][0].name for place in places if place["source"])
    main = max(files, key=files.__getitem__, default="")
    for place in places:
        path, line = place["position"]
        place["source"] = (
            "?" if not path.name else f"line {line}" if path.name == main else f"{path.name}:{line}"
        )
    return {**short, "file": main}


def _op_at(op: Report) -> str:
    return f"{op['op']} at {op['source']}"


def spaces_of(memory: Report) -> list[str]:
    return [space for space in UNITS if space == "shared" or memory[space]["total"]]


def totals(memory: Report, space: str) -> str:
    numbers = memory[space]
    total, limit = numbers["total"], numbers["limit"]
    rounded = f" (reserved as {numbers['allocated']})" if numbers.get("allocated", total) != total else ""
    excess = f", exceeded by {total - limit}" if total > limit else ""
    return (
        f"{space} memory: {total} {UNITS[space]}{rounded}, lower bound {numbers['lower_bound']}, "
        f"limit {limit}{excess}"
    )


def owner(buffer: Report) -> str:
    if buffer["kind"] in ("scratch", "call"):
        return f"scratch of {buffer['op']}"
    return f"{buffer['kind']} {buffer.get('contents', '')}".strip()


def _ranges(numbers: list[int]) -> list[list[int]]:
    """Return the first and last of each run of consecutive numbers."""
    firsts, lasts = ([n for n in numbers if n + step not in numbers] for step in (-1, 1))
    return list(map(list, zip(sorted(firsts), sorted(lasts), strict=True)))


def _spans(ranges: list[list[int]]) -> str:
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)


def buffer_rows(function: Report, space: str) -> Rows:
    rows = [["#", "owner", "source", "offset", UNITS[space], "live steps", "last needed at", "same bytes as"]]
    for buffer in function["buffers"]:
        if buffer["space"] != space:
            continue
        first, end = buffer.get("rows", (0, TENSOR_ROWS))
        half = f", rows {first}-{end - 1}" if end - first < TENSOR_ROWS else ""
        rows.append(
            [
                str(buffer["id"]),
                owner(buffer) + half,
                buffer["source"],
                str(buffer["offset"]),
                str(buffer["size"]),
                _spans(buffer["live"]),
                buffer["last_needed_by"]["source"],
                _spans(_ranges(buffer["shares_bytes_with"])) or "-",
            ]
        )
    return rows


def callee_note(function: Report) -> str:
    return f"in {function['name']}, with offsets from the start of each call's scratch:"


def overlaps(memory: Report) -> list[str]:
    return [
        f"OVERLAP in {function['name']}: #{overlap['buffers'][0]} and #{overlap['buffers'][1]} share bytes "
        f"and are both live at step {overlap['step']}, {_op_at(overlap['at'])}"
        for function in memory["functions"]
        for overlap in function["overlaps"]
    ]


def verdicts(kernel: Report) -> list[str]:
    lines = []
    for name, found in kernel["buffer_passes"].items():
        change = f"{found['shared_before']} to {found['shared_after']} bytes"
        if "share_saved" in found:
            change += (
                f", {found['allocations_before']} to {found['allocations_after']} allocations, "
                f"{found['share_saved']:.1%} of their bytes saved"
            )
        lines.append(f"{name}: {change}{'' if found['kept'] else ', so not applied'}")
    return lines + (overlaps(kernel["memory"]) or ["no overlap: nothing that is live together shares a byte"])


def _several(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def count(converts: list[Report]) -> str:
    return _several(len(converts), "convert")


def rewrites(kernel: Report) -> list[str]:
    """Say what became of the kernel's TTIR."""
    lines = [_REWRITES[step["name"]] for step in kernel["rewrites"] if step["name"] in _REWRITES]
    lines += restructuring(kernel["loops"])
    if any(step["tested"] for step in kernel["rewrites"]):
        lines.append(
            "that is the fast version, which is what is predicted; other arguments run a general one"
        )
    return lines


def restructuring(loops: Report | None) -> list[str]:
    """Say what became of the loops, and of the number of warps."""
    if not loops:
        return []
    kinds = f" ({', '.join(dict.fromkeys(loops['chains']))})" if loops["chains"] else ""
    changes = {
        "branches": "a mask that is uniform in the block is a branch",
        "peeled": f"{_several(loops['peeled'], 'loop')} peeled",
        "retiled": f"{_several(loops['retiled'], 'loop')} retiled, with one state for each thread{kinds}",
        "keeps_row": f"the row stays in {'shared memory' if loops['in_shared_memory'] else 'registers'}",
    }
    lines = ["the loops are restructured: " + "; ".join(text for key, text in changes.items() if loops[key])]
    if (before := loops["warps_before"]) != (after := loops["warps_after"]):
        lines.append(f"a block has {_several(after, 'warp')} instead of {before}")
    return lines


def solution(layouts: Report) -> str:
    quality = {
        True: "the solution is exact",
        False: "the solution is not proven best: the solver ran out of steps",
        None: "the plugin did not choose this kernel's layouts",
    }
    verdict = quality[layouts["exact"]]
    if layouts["solutions"] and (reason := layouts["solutions"][-1]["keeps_stock"]):
        verdict = f"the kernel keeps stock's layouts: {reason}"
    return f"{count(layouts['converts'])}; {verdict}"


def kept_trees(layouts: Report) -> list[str]:
    kept = layouts["solutions"][-1]["kept_trees"] if layouts["solutions"] else []
    return [f"{_op_at(op)} keeps stock's combining tree: {op['reason']}" for op in kept]


def prediction_rows(layouts: Report) -> Rows:
    """Where the guard had no choice, there is only the heading."""
    predictions = layouts["predictions"] or {}
    gpu = predictions["ours"]["gpu"] if predictions else ""
    rows = [[f"predicted for {gpu}", "one wave", "bound by", "full GPU", "bound by", "registers", "blocks"]]
    for side, found in predictions.items():
        times = (found[regime] for regime in ("one_wave", "full_gpu"))
        cells = [cell for time in times for cell in (f"{time['cycles']:.0f}", time["bound"])]
        rows.append([side, *cells, f"{found['registers']:.0f}", f"{found['resident_blocks']:.0f}"])
    return rows


def most_expensive_first(layouts: Report) -> list[Report]:
    return sorted(layouts["converts"], key=lambda convert: -(convert["cost"] or 0))


def tensor(convert: Report) -> str:
    return "x".join(map(str, [*convert["shape"], convert["element"]]))


def lowering(convert: Report) -> str:
    copies = f" ({convert['copies']} copies)" if convert["copies"] > 1 else ""
    return f"{convert['lowering']}{copies}"


def cost(convert: Report) -> str:
    return "-" if convert["cost"] is None else f"{convert['cost']:.0f}"


def conflict(convert: Report) -> str:
    if not convert["producer"]:
        return "not a choice of the solver"
    ends = (convert["producer"], convert["consumer"])
    return " -> ".join(_op_at(end) + (" (fixed)" if end["choices"] == 1 else "") for end in ends)


def alternative(convert: Report) -> str:
    if not convert["producer"]:
        return "-"
    if not (other := convert["alternative"]):
        return "none"
    words = f"{other['extra_cost']:+.0f}" + ("" if other["exact"] else " or less")
    if change := other["dearest_change"]:
        kind = "a convert after" if change["kind"] == "convert" else "a more expensive"
        words += f", {kind} {_op_at(change)}"
    return words


def side_by_side_rows(layouts: Report) -> Rows:
    """Both sides' converts by line and tensor. Where stock's are not known, there is only the heading."""
    rows = [["source", "tensor", "stock's converts", "ours"]]
    if layouts["stock_converts"] is None:
        return rows
    places: dict[tuple[str, str], tuple[Counter[str], Counter[str]]] = {}
    for side, name in enumerate(("stock_converts", "converts")):
        for convert in layouts[name]:
            counts = places.setdefault((convert["source"], tensor(convert)), (Counter(), Counter()))
            counts[side][convert["lowering"]] += 1
    for place in sorted(places, key=lambda place: (len(place[0]), place)):
        cells = ("; ".join(f"{n} by {how}" for how, n in counts.items()) or "-" for counts in places[place])
        rows.append([*place, *cells])
    return rows


def convert_rows(layouts: Report) -> Rows:
    rows = [["source", "tensor", "lowered through", "cost", "conflict", "best alternative"]]
    for convert in layouts["converts"]:
        where, how = convert["source"], lowering(convert)
        rows.append([where, tensor(convert), how, cost(convert), conflict(convert), alternative(convert)])
    return rows
