"""Run a Python program with a virtual GPU as Triton's device."""

import argparse
import importlib.util
import os
import runpy
import sys
from pathlib import Path

from ..core.errors import TritonExtError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", required=True, help="such as cuda:90 or hip:gfx942")
    parser.add_argument("--races", default="raise", help="raise (the default), or warn and run on")
    parser.add_argument("--max-threads", type=int, metavar="N", help="refuse a launch with more threads")
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, and its arguments"
    )
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]")


def _start(name: str, is_module: bool) -> None:
    """Start the program as `python` would."""
    sys.path.insert(0, os.getcwd() if is_module else str(Path(name).resolve().parent))
    if not is_module:
        runpy.run_path(name, run_name="__main__")
    elif name and importlib.util.find_spec(name.partition(".")[0]):
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        raise TritonExtError(f"there is no module {name!r}")


def run(arguments: argparse.Namespace) -> int:
    is_module = arguments.module is not None
    if not (command := [*(arguments.module or ()), *arguments.script]):
        raise TritonExtError("give a script, or -m and a module")
    if not is_module and not Path(command[0]).exists():
        raise TritonExtError(f"there is no script {command[0]}")
    if not importlib.util.find_spec("numpy"):
        raise TritonExtError("the virtual GPU needs NumPy 2: pip install numpy")
    from ..simt import virtual_gpu

    limit = {} if arguments.max_threads is None else {"max_threads": arguments.max_threads}
    sys.argv = command
    with virtual_gpu(arguments.target, races=arguments.races, **limit):
        _start(command[0], is_module)
    return 0
