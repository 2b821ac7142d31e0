"""Saves the first launch of each compiled kernel as a program makes it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..core import interruptions
from ..core.errors import TritonExtError
from ..launches import code
from . import recorded
from .sides import Grid, reason_of


def _obstacle(kernel: Any, values: Sequence[Any]) -> str:
    if "ttir" not in kernel.asm:
        return "it has no TTIR"
    if code.has_bare_address(kernel.src.signature, values) or not code.traits(kernel).stays_in_arguments:
        return "it takes addresses as numbers, which would mean nothing in a replay"
    return ""


class Recording:
    """A watcher. Each launch is saved at once, so that a program that fails or is stopped loses none."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._seen = folder, set[Any]()
        self.saved: set[Path] = set()
        self.missed = 0

    def __call__(self, kernel: Any, grid: Grid, values: Sequence[Any]) -> Any:
        if kernel not in self._seen:
            self._seen.add(kernel)
            try:
                if obstacle := _obstacle(kernel, values):
                    raise TritonExtError(obstacle)
                self.saved.add(recorded.save(self._folder, *recorded.of_launch(kernel, grid, values)))
            except Exception as error:
                interruptions.reraise()
                self.missed += 1
                print(
                    f"triton-ext: kernel {kernel.name} is not recorded: {reason_of(error)}", file=sys.stderr
                )
        return kernel
