"""Shows on the terminal which launch is being compared, and how far that has come.

The line lies below the cursor, which is put back, and is erased before the program goes on. So even a line
that the program has only begun stays whole.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from contextvars import ContextVar

from tqdm import tqdm

from ..core.patching import assigned

_STDERR = 2
# Down and up again scrolls if the cursor is in the last line. Then save it, go down, erase, and restore it.
_BELOW_THE_CURSOR = "\x1bD\x1bM\x1b7\x1bD\r\x1b[K{}\x1b8"
_shown: ContextVar[tuple[str, float] | None] = ContextVar("triton_ext_progress", default=None)


def _draw(text: str) -> None:
    # The terminal may be gone.
    with contextlib.suppress(OSError):
        columns = os.get_terminal_size(_STDERR).columns or 80
        os.write(_STDERR, _BELOW_THE_CURSOR.format(text[: columns - 1]).encode())


def show(done: int, total: int) -> None:
    """Tell how many runs of the current launch have ended. Outside `showing`, this does nothing."""
    if shown := _shown.get():
        title, start = shown
        layout = "{desc} |{bar:10}| {n}/{total} [{elapsed}]"
        _draw(tqdm.format_meter(done, total, time.monotonic() - start, None, title, True, bar_format=layout))


@contextlib.contextmanager
def showing(title: str) -> Iterator[None]:
    if not os.isatty(_STDERR):
        yield
        return
    with assigned(_shown, (title, time.monotonic())):
        _draw(title)
        try:
            yield
        finally:
            _draw("")
