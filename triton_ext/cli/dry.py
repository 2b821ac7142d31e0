"""The process in which `estimate` runs a program. It takes one argument, in JSON."""

import argparse
import faulthandler
import json
import sys
import traceback
from types import TracebackType

from ..core.patching import Patcher
from ..dry_run import files, inductor, torch_device, triton_device
from ..dry_run.launches import Capture
from ..dry_run.run import Run
from ..hooks.untraced import PACKAGE
from . import program

# The patches last as long as the program's threads and exit handlers.
_PATCHES = Patcher()


def _hide_our_frames(error: BaseException) -> None:
    kept = None
    for frame, line in reversed([*traceback.walk_tb(error.__traceback__)]):
        if not frame.f_code.co_filename.startswith(PACKAGE) and frame.f_globals.get("__name__") != "runpy":
            kept = TracebackType(kept, frame, frame.f_lasti if frame.f_lineno == line else -1, line)
    error.__traceback__ = kept


def main(arguments: argparse.Namespace) -> int:
    found, run = program.find(arguments), Run(arguments.journal, arguments.stop_after)
    driver, capture = triton_device.Driver(arguments.target), Capture(run)
    triton_device.install(_PATCHES, driver, run, capture)
    torch_device.install(_PATCHES, driver, run, capture)
    inductor.install(_PATCHES, capture)
    files.protect(_PATCHES, run)
    # Native code that reads a tensor of the GPU faults, and this names the line.
    faulthandler.enable(all_threads=False)
    try:
        found.execute()
    except SystemExit as error:
        if error.code not in (None, 0):
            run.tell_failure(error)
        raise
    except (Exception, KeyboardInterrupt) as error:
        run.tell_failure(error)
        _hide_our_frames(error)
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(argparse.Namespace(**json.loads(sys.argv[1]))))
