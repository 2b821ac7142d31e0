"""Runs Triton's passes between ours: in a helper process, or here if its debugging tools are to see them."""

import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .. import host
from ..core.library import Module
from ..host import helper, replay
from ..host.pipeline import Pass

_SECONDS = 3600
"""Only so that a pass that never ends does not hold the program for ever."""
_NEED_THIS_PROCESS = ("TRITON_REPRODUCER_PATH", "TRITON_PLUGIN_PATHS", "TRITON_PASS_PLUGIN_PATH")


@functools.cache
def _dump_file(tritons: str) -> Path:
    """Triton keeps its own file open and would write over ours. Like that one, ours starts empty."""
    path = Path(f"{tritons}.triton_ext")
    path.write_bytes(b"")
    return path


class Runner:
    def __init__(self, lease: helper.Lease, context: Any, dumps: bool) -> None:
        self.lease, self._context, self._dumps = lease, context, dumps
        self.is_watched = dumps or any(map(os.environ.get, _NEED_THIS_PROCESS))

    def run(self, module: Module, passes: Sequence[Pass]) -> Module:
        if not passes:
            return module
        if self.is_watched or not all(step.is_portable for step in passes):
            stages = [[step.add_to for step in passes]]
            (text,) = replay.replay(host.ir, host.parse(module.text, self._context), stages, self._dumps)
        else:
            (text,), remarks = self.lease.run(module.text, [passes], _SECONDS)
            if remarks:
                sys.stderr.write(remarks)
        return Module(module.context, text)

    def dump(self, before: Module, passes: str) -> None:
        """Honour MLIR_ENABLE_DUMP, which is either a switch or the name of one kernel."""
        if not self._dumps:
            return
        wanted, module = os.environ.get("MLIR_ENABLE_DUMP", ""), host.parse(before.text, self._context)
        if wanted.lower() not in ("1", "on", "true") and not module.has_function(wanted):
            return
        dump = f"// -----// IR Dump Before AssignLayouts ({passes}) //----- //\n{module}\n"
        if path := os.environ.get("MLIR_DUMP_PATH"):
            with _dump_file(path).open("a", encoding="utf-8") as file:
                file.write(dump)
        else:
            sys.stderr.write(dump)
