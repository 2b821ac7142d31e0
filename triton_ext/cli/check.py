"""Tell whether two TTGIR files are the same program: exit 0 if so, 1 if not."""

import argparse

from ..core import files, library
from ..core.errors import TritonExtError
from . import modules
from .worker import Worker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "before", metavar="BEFORE", type=modules.path_argument, help="TTGIR, or - for standard input"
    )
    parser.add_argument(
        "after", metavar="AFTER", type=modules.path_argument, help="the same after a change of layouts"
    )


def run(arguments: argparse.Namespace) -> int:
    paths = arguments.before, arguments.after
    texts = [modules.read(path) for path in paths]
    with Worker() as worker:
        programs = [modules.to_generic_form(worker, *file) for file in zip(paths, texts, strict=True)]
    # Each alone first, so that a refusal can name its file.
    for path, program in zip(paths, programs, strict=True):
        try:
            library.run(program, "", 0)
        except TritonExtError as error:
            raise TritonExtError(f"{files.label(path)}: {error}") from None
    before, after = programs
    difference = library.check(before, after)
    print(f"different: {difference}" if difference else "same program")
    return int(bool(difference))
