"""Run a program, and save the first launch of each of its kernels for `verify` and `bench`."""

import argparse
import shlex
from pathlib import Path

from ..core import files
from ..core.errors import TritonExtError
from . import program, reports, trial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    trial.add_only(parser)
    program.add_gpu_arguments(parser, is_virtual=False)
    parser.add_argument("folder", type=Path, metavar="DIR", help="gets two files for each launch")
    program.add_arguments(parser)
    parser.set_defaults(max_mib=None)


def prepare(folder: Path) -> None:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise TritonExtError(f"{folder} cannot be made a folder: {error.strerror}") from None
    files.check_writable(folder / "launch")


def run(arguments: argparse.Namespace) -> int:
    # Whatever follows DIR is taken for the program's.
    if arguments.script[:1] == ["-m"]:
        arguments.module, arguments.script = arguments.script[1:], []
    elif arguments.script and arguments.script[0] != "--" and arguments.script[0].startswith("-"):
        raise TritonExtError(f"give {arguments.script[0]} before the folder")
    found = program.find(arguments)
    program.need_numpy("record")
    trial.start_gpu(arguments)
    prepare(arguments.folder)
    from ..trials import watching
    from ..trials.recording import Recording

    watching.watch(recording := Recording(arguments.folder.absolute()), arguments.only)

    def conclude(status: int, _: bool) -> int:
        if count := len(recording.saved):
            launches, folder = f"{count} launch{'es' * (count > 1)}", shlex.quote(str(arguments.folder))
            reports.say(f"{launches} in {folder}, for `triton-ext verify` and `bench`")
        if status:
            raise TritonExtError(f"the program failed with status {status}, so some kernels may be missing")
        if not count and recording.missed:
            raise TritonExtError("no launch could be recorded")
        if not count:
            raise trial.no_launch(arguments)
        return 0

    return trial.run_to_its_end(found, conclude)
