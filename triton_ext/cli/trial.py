"""What `verify` and `bench` share: both watch a program's launches, and run them again on copies."""

import argparse
import contextlib
import os
import re
import shlex
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from ..core import files
from ..core.errors import TritonExtError
from ..trials import saved_launches
from . import program, signals

_REPLAY = "triton_ext.cli.replay"


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def add_only(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", type=_pattern, default="", metavar="REGEX", help="the kernels to look at")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_only(parser)
    parser.add_argument(
        "--max-mib", type=positive, metavar="N", help="skip a launch whose arrays take more to copy"
    )
    program.add_gpu_arguments(parser, is_virtual=False)
    program.add_arguments(parser)


def _is_only_code(path: Path) -> bool:
    """Whether TTIR comes without a launch: alone, or in Triton's cache, which lists each entry's files."""
    record = path.with_suffix(".json")
    return path.is_file() and (not record.exists() or record.with_name(f"__grp__{record.name}").exists())


def find(arguments: argparse.Namespace) -> program.Program:
    """Return the user's program or, for saved launches and folders of them, one that makes those."""
    names = arguments.script[arguments.script[:1] == ["--"] :]
    is_script = arguments.module is not None or not names or Path(names[0], "__main__.py").exists()
    if is_script or all(map(_is_only_code, saved_launches(Path(names[0])))):
        return program.find(arguments)
    program.need_numpy("a saved launch")
    from ..trials import replaying

    for name in names:
        if not (paths := saved_launches(Path(name))):
            raise TritonExtError(f"there is no saved launch in {name}")
        # A damaged launch is bad input if it was named, and one failure among many in a folder.
        if len(paths) == 1:
            replaying.load(paths[0])
    return program.Program([_REPLAY, arguments.only.pattern, *names], is_module=True)


def is_replay(found: program.Program) -> bool:
    return found.command[0] == _REPLAY


def add_output(parser: argparse.ArgumentParser, default: str, purpose: str) -> None:
    about = f"{purpose} (default: {default})"
    parser.add_argument("-o", "--output", type=Path, default=Path(default), metavar="FILE", help=about)


def output(path: Path) -> Path:
    """Return this rank's file as an absolute path, since the program may chdir. Fail if it is unwritable."""
    files.check_writable(path)
    if (rank := os.environ.get("RANK", "0")).isdecimal() and int(rank):
        path = path.with_name(f"{path.stem}.rank{rank}{path.suffix}")
        files.check_writable(path)
    return path.absolute()


def how_to_apply(variable: str, file: Path, virtual_target: str | None) -> list[str]:
    """The lines are a command to copy, so they must not be wrapped."""
    settings = f"  TRITON_EXT=1 {variable}={shlex.quote(str(file))}"
    if virtual_target:
        command = f"    triton-ext run --target {virtual_target} ..."
        return ["The file applies only on a virtual GPU:", f"{settings} \\", command]
    return ["To apply the file:", settings]


def start_gpu(arguments: argparse.Namespace) -> int | None:
    """Return the bytes that one copy of a launch's arrays may take, if there is a limit."""
    from .. import host

    if host.triton.knobs.runtime.interpret:
        raise TritonExtError("with TRITON_INTERPRET on, Triton compiles nothing")
    if arguments.target:
        program.start_virtual_gpu(arguments)
        from ..simt.driver.launches import MAX_BYTES

        return int(arguments.max_mib << 20 if arguments.max_mib else MAX_BYTES)
    # The program may yet choose its devices, so this must not start the driver.
    if not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg"))):
        raise TritonExtError("this machine has no GPU. For a virtual one, give --target, such as cuda:90")
    return arguments.max_mib and int(arguments.max_mib << 20)


def _status_of(found: program.Program) -> int:
    try:
        return found.run()
    except SystemExit as end:
        if not isinstance(end.code, int | None):
            print(end.code, file=sys.stderr)
            return 1
        return end.code or 0


def run_to_its_end(found: program.Program, conclude: Callable[[int, bool], int]) -> int:
    """Run the program, and return what `conclude` makes of its exit status, however it ends in Python.

    `conclude` is also told whether the program called `os._exit`, so that its other threads still run.
    """
    stdout, process, exit_now = sys.stdout, os.getpid(), os._exit

    def finish(status: int, is_abrupt: bool = False) -> int:
        # The program may have redirected its output.
        sys.stdout, os._exit = stdout, exit_now
        # A forked child has only a copy of the findings.
        return conclude(status, is_abrupt) if os.getpid() == process else status

    def finish_and_exit(status: int) -> NoReturn:
        if os.getpid() != process:
            exit_now(status)
        own_status = 2
        try:
            own_status = finish(status, is_abrupt=True)
        except TritonExtError as error:
            print(f"triton-ext: {error}", file=sys.stderr)
        finally:
            with contextlib.suppress(OSError, ValueError):
                stdout.flush()
            exit_now(own_status)

    os._exit = finish_and_exit
    try:
        status = _status_of(found)
        # As at Python's own exit, the program's threads may finish.
        if threading.current_thread() is threading.main_thread():
            vars(threading)["_shutdown"]()
    except KeyboardInterrupt as interrupt:
        with contextlib.suppress(TritonExtError):
            finish(signals.status_of(interrupt))
        raise
    return finish(status)


def launched_nothing(arguments: argparse.Namespace) -> str:
    matching = f" that matches {arguments.only.pattern!r}" if arguments.only.pattern else ""
    return f"the program launched no Triton kernel{matching}"


def no_launch(arguments: argparse.Namespace) -> TritonExtError:
    """For the commands that do not see the program's workers."""
    return TritonExtError(
        f"{launched_nothing(arguments)} in this process. With several ranks, "
        f"give this command to torchrun: torchrun ... -m triton_ext {arguments.command} SCRIPT"
    )
