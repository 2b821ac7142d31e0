"""Run a Python program with a virtual GPU as Triton's device."""

import argparse
import atexit
import contextlib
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


def _start(name: str, is_module: bool) -> int:
    """Run the program as `python` would. Its errors are its own, and are not worded as this command's."""
    try:
        if is_module:
            runpy.run_module(name, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(os.path.abspath(name), run_name="__main__")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


def run(arguments: argparse.Namespace) -> int:
    is_module = arguments.module is not None
    command = [*(arguments.module or ()), *arguments.script]
    if not (command := command[command[:1] == ["--"] :]):
        raise TritonExtError("give a script, or -m and a module")
    name = command[0]
    sys.path.insert(0, os.getcwd() if is_module else str(Path(name).resolve().parent))
    if is_module and not ((package := name.partition(".")[0]) and importlib.util.find_spec(package)):
        raise TritonExtError(f"there is no module {name!r}")
    if not is_module and not Path(name).exists():
        raise TritonExtError(f"there is no script {name}")
    if not importlib.util.find_spec("numpy"):
        raise TritonExtError("the virtual GPU needs NumPy 2: pip install numpy")
    from ..simt import virtual_gpu

    limit = {} if arguments.max_threads is None else {"max_threads": arguments.max_threads}
    sys.argv = command
    gpu = contextlib.ExitStack()
    gpu.enter_context(virtual_gpu(arguments.target, races=arguments.races, **limit))
    # The program's threads and exit handlers outlast its script.
    atexit.register(gpu.close)
    return _start(name, is_module)
