"""Runs a user's program in this process, as `python` would, on the GPU or on a virtual one."""

import argparse
import atexit
import contextlib
import importlib.util
import os
import runpy
import sys
from pathlib import Path
from typing import NamedTuple

from ..core.errors import TritonExtError
from . import mistakes


class Program(NamedTuple):
    command: list[str]
    is_module: bool

    def execute(self) -> None:
        sys.argv = list(self.command)
        if self.is_module:
            runpy.run_module(self.command[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(os.path.abspath(self.command[0]), run_name="__main__")

    def run(self) -> int:
        """Its errors are its own, and are not worded as this command's."""
        try:
            self.execute()
        except Exception as error:
            frames = error.__traceback__
            while frames and frames.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
                frames = frames.tb_next
            sys.excepthook(type(error), error.with_traceback(frames), frames)
            return 1
        return 0


def add_gpu_arguments(parser: argparse.ArgumentParser, is_virtual: bool) -> None:
    about = "" if is_virtual else "use a virtual GPU, "
    parser.add_argument("--target", required=is_virtual, help=f"{about}such as cuda:90 or hip:gfx942")
    parser.add_argument("--races", default="raise", help="on a virtual GPU: raise (the default), or warn")
    parser.add_argument("--max-threads", type=int, metavar="N", help="a virtual GPU refuses a larger launch")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, and its arguments"
    )
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGS]")


def find(arguments: argparse.Namespace) -> Program:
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
    if not is_module and not Path(name, "__main__.py").exists():
        mistakes.refuse_ir(name)
        if Path(name).is_dir():
            raise TritonExtError(f"{name} is a folder with no __main__.py")
    return Program(command, is_module)


def need_numpy(what: str) -> None:
    if not importlib.util.find_spec("numpy"):
        raise TritonExtError(f"{what} needs NumPy 2: pip install numpy")


def start_virtual_gpu(arguments: argparse.Namespace) -> None:
    need_numpy("the virtual GPU")
    from ..simt import virtual_gpu

    limit = {} if arguments.max_threads is None else {"max_threads": arguments.max_threads}
    gpu = contextlib.ExitStack()
    gpu.enter_context(virtual_gpu(arguments.target, races=arguments.races, **limit))
    # The program's threads and exit handlers outlast its script.
    atexit.register(gpu.close)
