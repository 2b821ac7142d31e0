"""Tries both compilers on a user's own program and GPU: `verify`, `bench`, `record` and `calibrate`."""

from pathlib import Path

LAUNCH_FILE = "launch.json"
"""Makes a folder a reproducer of `verify`."""


def saved_launches(path: Path) -> list[Path]:
    """Return the folder of each reproducer, and the TTIR of each recorded launch, at or below a path."""
    if path.is_file():
        found = [path.with_suffix(".ttir")] if path.suffix in (".json", ".ttir") else []
    else:
        found = sorted(path.rglob("*.ttir"))
    return [each.parent if each.with_name(LAUNCH_FILE).is_file() else each for each in found]
