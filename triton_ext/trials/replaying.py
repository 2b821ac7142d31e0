"""Opens a saved launch in either format, and makes it as its program did, for a watcher to see."""

import re
from pathlib import Path

from ..core.errors import TritonExtError
from ..simt.driver.launches import MAX_BYTES
from . import clock, recorded, reproducers
from .saved import SavedLaunch
from .sides import reason_of


def load(path: Path) -> SavedLaunch:
    """Take one of the paths that `saved_launches` gives."""
    return reproducers.load(path) if path.is_dir() else recorded.load(path)


def replay(path: Path, only: re.Pattern[str]) -> None:
    if not only.search((launch := load(path)).name):
        return
    gpu = clock.find_gpu()
    try:
        if gpu.is_virtual and launch.size > MAX_BYTES:
            raise TritonExtError(
                f"it has {launch.size:,} bytes of arrays, and the virtual GPU takes {MAX_BYTES:,}"
            )
        launch.compile(gpu.target, ours=True)[launch.grid](*launch.values(gpu.device))
    except Exception as error:
        raise TritonExtError(f"{path}: {reason_of(error)}") from None
