"""Run passes on a TTGIR file, check the result and print it."""

import argparse
import json
import sys
from typing import Any

from ..core import files, library
from ..core.errors import TritonExtError
from . import modules
from .worker import Worker

_START_FROM_TTIR = ("mark-ops", "branch-on-uniform-masks", "retile-loops", "peel-loops", "write-noisy-kernel")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        type=modules.path_argument,
        help="TTGIR (TTIR for the loop passes), or - for standard input",
    )
    parser.add_argument("--passes", default="assign-layouts", help="comma-separated (default: %(default)s)")
    parser.add_argument("--report", action="store_true", help="print the passes' findings to standard error")


def _optimize(generic: str, passes: str, locations: bool) -> tuple[str, dict[str, Any]]:
    from .. import host

    is_ttir = passes.startswith(_START_FROM_TTIR)
    result, report = library.Module(library.Context(host.RELEASE), generic, is_ttir).run(passes)
    module = host.parse(result.text, host.new_context())
    return str(module) if locations else module.str_nodebug(), report


def run(arguments: argparse.Namespace) -> int:
    text = modules.read(arguments.file)
    with Worker() as worker:
        generic = modules.to_generic_form(worker, arguments.file, text)
        try:
            output, report = worker.call(_optimize, generic, arguments.passes, "loc(" in text)
        except TritonExtError as error:
            raise TritonExtError(f"{files.label(arguments.file)}: {error}") from None
    print(output.rstrip())
    sys.stderr.write(report.pop("dump", ""))
    if arguments.report:
        print(json.dumps(report, sort_keys=True), file=sys.stderr)
    return 0
