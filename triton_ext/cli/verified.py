"""The part of `verify` that runs inside the program: in its first process, and in each worker."""

import argparse
import importlib
import json
import re
import subprocess
import sys
from pathlib import Path

from ..core.errors import TritonExtError
from ..trials.joining import plan
from ..trials.journal import Journal
from . import trial
from .program import Program

_FIRST_LINES = f"""
import json, sys
had_plugin, sys.path[:] = "triton_ext" in sys.modules, json.loads(sys.argv.pop(1))
import {__name__} as verified
sys.exit(verified.run_program(had_plugin))
"""
_NO_HOOK = (
    "Python does not load triton_ext at start-up, so a worker that is spawned is compared only if it imports "
    "triton_ext. `triton-ext doctor` says why"
)


def command_for(program: Program) -> list[str]:
    """Return a command that runs the program with this interpreter, its flags and its path."""
    flags = vars(subprocess)["_args_from_interpreter_flags"]()
    flags += ["-u"] * getattr(sys.__stdout__, "write_through", False)
    kind = "module" if program.is_module else "script"
    return [sys.executable, *flags, "-c", _FIRST_LINES, json.dumps(sys.path), kind, *program.command]


def run_program(had_plugin: bool) -> int:
    _, kind, *command = sys.argv
    journal = Journal(plan["journal"])
    try:
        # This calls `start`, so a bad option is refused before the program begins.
        importlib.import_module("triton_ext.host")
    except TritonExtError as error:
        journal.append(refusal=str(error))
        return 1
    if not had_plugin:
        journal.append(remark=_NO_HOOK)
    return Program(command, kind == "module").run()


def start() -> None:
    """Compare this process's launches from now on."""
    from .. import host
    from ..core import settings
    from ..trials import watching
    from ..trials.verification import Options, Verification

    journal, limit = Journal(plan["journal"]), trial.start_gpu(argparse.Namespace(**plan))
    settings.current()
    folder = Path(plan["reproducers"] or Path(host.triton.knobs.cache.dir, "triton_ext_reproducers"))
    reproducers = folder.absolute() if plan["saves_reproducers"] else None
    verification = Verification(
        journal, Options(plan["launches"], plan["shapes"], plan["exact"], limit, reproducers)
    )
    journal.attend(may_launch=True)
    watching.intercept(verification, re.compile(plan["only"]), verification.on_capture)
