"""Finds the lines of Python that a report's converts come from, for the page."""

import linecache
import os

from . import Report

_LONGEST = 300


def _line(source: str | None) -> tuple[str, str, str] | None:
    path, number, _ = source.rsplit(":", 2) if source else ("", "", "")
    # A kernel's text chooses the path, so nothing but Python is shown.
    if not (path.lower().endswith(".py") and os.path.isfile(path) and number.isdecimal()):
        return None
    text = linecache.getline(path, int(number)).strip()[:_LONGEST]
    return (os.path.basename(path), number, text) if text else None


def _with_lines(convert: Report) -> Report:
    # Stock's converts are no decisions of the solver's, and so have no producer or consumer.
    places = (convert.get("producer"), convert, convert.get("consumer"))
    lines = filter(None, (_line(place["source"]) for place in places if place))
    return convert | {"lines": list(dict.fromkeys(lines))}


def add(kernel: Report) -> Report:
    """Return the report with `lines` in each convert: the file's name, the number and the text of each."""
    layouts = kernel["layouts"]
    lists = [name for name in ("converts", "stock_converts") if layouts[name]]
    return kernel | {"layouts": layouts | {name: list(map(_with_lines, layouts[name])) for name in lists}}
