"""The process in which `estimate` runs a program. It takes one argument, in JSON."""

import argparse
import faulthandler
import json
import sys
from typing import Any

from ..core.patching import Patcher
from ..dry_run import files, inductor, torch_device, triton_device
from ..dry_run.launches import Capture
from ..dry_run.run import Run
from . import program

# The patches last as long as the program's threads and exit handlers.
_PATCHES = Patcher()


def main(arguments: argparse.Namespace) -> int:
    found, run = program.find(arguments), Run(arguments.journal, arguments.stop_after)
    driver, capture = triton_device.Driver(arguments.target), Capture(run)
    triton_device.install(_PATCHES, driver, run, capture)
    torch_device.install(_PATCHES, driver, run)
    inductor.install(_PATCHES, capture)
    files.protect(_PATCHES, run)

    def report(stock: Any, kind: type, error: BaseException, frames: Any) -> None:
        run.tell_failure(error)
        stock(kind, error, frames)

    _PATCHES.wrap(sys, "excepthook", report)
    # Native code that reads a tensor of the GPU faults, and this names the line.
    faulthandler.enable(all_threads=False)
    return found.run()


if __name__ == "__main__":
    sys.exit(main(argparse.Namespace(**json.loads(sys.argv[1]))))
