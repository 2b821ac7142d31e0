"""Shows on the terminal which launch is being compared, and how far that has come.

The line lies below the cursor, which is put back, and is erased before the program goes on. So even a line
that the program has only begun stays whole, which one of tqdm's own bars would overwrite.
"""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterator

from tqdm import tqdm

_STDERR = 2
# Down and up again scrolls if the cursor is in the last line. Then save it, go down, erase, and restore it.
_BELOW_THE_CURSOR = "\x1bD\x1bM\x1b7\x1bD\r\x1b[K{}\x1b8"


def _draw(text: str) -> None:
    # This fails if there is no terminal.
    with contextlib.suppress(OSError):
        columns = os.get_terminal_size(_STDERR).columns or 80
        os.write(_STDERR, _BELOW_THE_CURSOR.format(text[: columns - 1]).encode())


@contextlib.contextmanager
def showing(title: str) -> Iterator[Callable[[], None]]:
    """Give a function to call before each run."""
    runs, start = itertools.count(1), time.monotonic()
    _draw(title)
    try:
        yield lambda: _draw(f"{title}: run {next(runs)} [{tqdm.format_interval(time.monotonic() - start)}]")
    finally:
        _draw("")
