"""Finds the lines of Python that a report's converts come from, for the page."""

import linecache
import os
from pathlib import PurePosixPath

from . import Report

_LONGEST = 300


def _line(path: PurePosixPath, number: str) -> tuple[str, str, str] | None:
    # A kernel's text chooses the path, so nothing but Python is shown.
    if not (path.suffix.lower() == ".py" and os.path.isfile(path) and number.isdecimal()):
        return None
    text = linecache.getline(str(path), int(number)).strip()[:_LONGEST]
    return (path.name, number, text) if text else None


def of(*places: Report | None) -> list[tuple[str, str, str]]:
    """Return the file's name, the number and the text of each distinct line."""
    return list(dict.fromkeys(filter(None, (_line(*place["position"]) for place in places if place))))
