"""Programs that follow the last release's docs keep working, and what any release stored opens whole.

Each folder of `stored/` holds what the commit of that name wrote, and `promises.store` says how.
"""

from pathlib import Path

STORED = Path(__file__).with_name("stored")
RELEASES = ("74a4d24", "770581d")
LAST_RELEASE = STORED / RELEASES[-1]
TRANSPOSE = STORED / "transpose.ttir"
