"""The `triton-ext` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import contextlib
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ..core import __version__
from ..core.errors import TritonExtError
from . import (
    bench,
    calibrate,
    check,
    compare,
    doctor,
    estimate,
    explain,
    memory,
    opt,
    record,
    run,
    signals,
    verify,
)

_COMMANDS = {
    "estimate": estimate,
    "verify": verify,
    "bench": bench,
    "record": record,
    "calibrate": calibrate,
    "opt": opt,
    "check": check,
    "compare": compare,
    "memory": memory,
    "explain": explain,
    "run": run,
    "doctor": doctor,
}
_BAD_INPUT = 2


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise TritonExtError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="triton-ext", description="Global layout assignment for Triton.")
    parser.add_argument("--version", action="version", version=f"triton-ext {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    try:
        arguments = parser.parse_args(argv)
        # `run` leaves signals to its program.
        with contextlib.nullcontext() if arguments.command == "run" else signals.unwinding_on_sigterm():
            status: int = _COMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
    except TritonExtError as error:
        print("triton-ext:", *str(error).split("\n"), file=sys.stderr)
        return _BAD_INPUT
    except ModuleNotFoundError as error:
        print(f"triton-ext: {error}. `pip install` of this package brings all that it needs", file=sys.stderr)
        return _BAD_INPUT
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough; keep Python's last flush quiet.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt as interrupt:
        return signals.status_of(interrupt)
    return status
