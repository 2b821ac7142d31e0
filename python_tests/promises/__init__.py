"""What release 0.1.0 promised: programs written against it keep working, and what it stored opens whole.

`stored/` holds what that release (commit 74a4d24) wrote when `promises.store` ran under it.
"""

from pathlib import Path

STORED = Path(__file__).with_name("stored")
TRANSPOSE = STORED / "transpose.ttir"
