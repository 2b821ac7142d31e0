"""Fails if the C++ under a root has a circle of includes, among folders or among modules (X.h with X.cpp)."""

import argparse
import graphlib
import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
Graph = dict[str, dict[str, str]]
"""For each part, the parts that it includes, each with one line that does so."""


def _parts(file: Path) -> list[str]:
    """Return the folders that hold a file, outermost first, and then its module."""
    return [*(f"{folder}/" for folder in reversed(file.parents[:-1])), str(file.with_suffix(""))]


def _includes(root: Path, file: Path) -> Iterator[tuple[Path, str]]:
    """Yield each file under `root` that `file` includes, and the line that does."""
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        if match := _INCLUDE.match(line):
            places = ((folder / match[1]).resolve() for folder in (file.parent, root))
            if found := next((path for path in places if path.is_file() and root in path.parents), None):
                yield found, f"{file.relative_to(root)}:{number}: {line.strip()}"


def _graph(root: Path, files: list[Path]) -> Graph:
    """An include joins the outermost parts that differ: two folders, or two modules of one folder."""
    graph: Graph = {}
    for file in files:
        for included, line in _includes(root, file):
            pairs = zip(_parts(file.relative_to(root)), _parts(included.relative_to(root)), strict=False)
            if edge := next(((user, used) for user, used in pairs if user != used), None):
                graph.setdefault(edge[0], {}).setdefault(edge[1], line)
    return graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that includes start from, such as lib")
    root = parser.parse_args().root.resolve()
    if not (files := sorted(file for file in root.rglob("*") if file.suffix in (".h", ".cpp"))):
        parser.error(f"{root} holds no .h or .cpp file")
    graph = _graph(root, files)
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1][::-1]
        lines = (f"\n  {graph[user][used]}" for user, used in itertools.pairwise(circle))
        sys.exit(f"circle of includes: {' -> '.join(circle)}{''.join(lines)}")


if __name__ == "__main__":
    main()
