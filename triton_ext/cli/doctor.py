"""Print the versions, compile a kernel for each vendor, and say whether the plugin would be active."""

import argparse
import importlib.metadata
import os
import platform
import subprocess
import sys
from pathlib import Path

from .. import targets
from ..core import library, settings
from ..core.errors import TritonExtError
from ..hooks import control, table
from ..measure import machine_code
from . import kernels
from .worker import Worker

_ROW_SUMS = """
tt.func public @row_sums(%in: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32>) {
  %range = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %base = tt.splat %in : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>>
  %from = tt.addptr %base, %range : tensor<1024x!tt.ptr<f32>>, tensor<1024xi32>
  %flat = tt.load %from : tensor<1024x!tt.ptr<f32>>
  %tile = tt.reshape %flat : tensor<1024xf32> -> tensor<16x64xf32>
  %sums = "tt.reduce"(%tile) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (tensor<16x64xf32>) -> tensor<16xf32>
  %rows = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %first = tt.splat %out : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>
  %to = tt.addptr %first, %rows : tensor<16x!tt.ptr<f32>>, tensor<16xi32>
  tt.store %to, %sums : tensor<16x!tt.ptr<f32>>
  tt.return
}
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if something is broken, and with 0 if the plugin works, on or off."


def _version(distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def _describe_triton() -> str:
    from .. import host

    control.enable()
    untried = "" if host.is_tried() else f"; tested only with {', '.join(host.TRIED_RELEASES)}"
    return f"{host.VERSION} in {Path(host.triton.__file__).parent}{untried}"


def _compile_sample(target: str) -> str:
    sample = kernels.Kernel("row_sums", Path(), _ROW_SUMS, {})
    stock, ours = (kernels.compile_kernel(sample, target, on) for on in (False, True))
    before, after = (machine_code.measure(kernel)["shared_bytes"] for kernel in (stock, ours))
    outcome = getattr(ours.metadata, "triton_ext", None)
    if outcome is None:
        raise TritonExtError("Triton compiled the kernel without calling the plugin")
    return f"compiled a kernel, {outcome}: shared bytes {before} -> {after}"


def _check_torch() -> str:
    control.enable()
    table.check_torch()
    return "the hooks fit this torch"


def _check_start_up() -> None:
    """Check that a program which never imports the package gets it all the same."""
    probe = "import sys; sys.exit('triton_ext' not in sys.modules)"
    if subprocess.run([sys.executable, "-c", probe], capture_output=True, check=False).returncode:
        raise TritonExtError(
            "Python does not load the package at start-up, because triton_ext.pth is not in site-packages "
            "or fails; install with pip, or import triton_ext in the program"
        )


def _interprets() -> bool:
    from .. import host

    return bool(host.triton.knobs.runtime.interpret)


def _line(label: str, text: str) -> None:
    print(f"{label:<14}{text}", flush=True)


def _examine(worker: Worker) -> str:
    """Print each finding and return the verdict, or raise at the first thing that is broken."""
    on, chosen = settings.flag("TRITON_EXT", os.environ.get("TRITON_EXT", "")), settings.current()
    _line("library", f"{library.PATH}, build {library.build_id()[:12]}")
    _line("Triton", worker.call(_describe_triton))
    for target in targets.ONE_OF_EACH_VENDOR:
        try:
            _line(target, worker.call(_compile_sample, target))
        except TritonExtError as error:
            raise TritonExtError(f"compiling for {target} fails: {error}") from None
    if _version("torch") != "not installed":
        _line("torch.compile", worker.call(_check_torch))

    if not on:
        state = "off" if os.environ.get("TRITON_EXT") else "not set"
        return f"no: TRITON_EXT is {state}. Set TRITON_EXT=1, or call triton_ext.enable()"
    _check_start_up()
    if worker.call(_interprets):
        return "no: with TRITON_INTERPRET on, Triton compiles nothing"
    return f"yes, except for kernels that match TRITON_EXT_SKIP={chosen.skip}" if chosen.skip else "yes"


def run(arguments: argparse.Namespace) -> int:
    _line("triton_ext", _version("triton_ext"))
    _line("Python", f"{platform.python_version()} at {sys.executable}")
    _line("torch", _version("torch"))
    for name, value in sorted(os.environ.items()):
        if name.startswith("TRITON_EXT_"):
            _line(
                "setting", f"{name}={value}" + ("" if name in settings.NAMES else " (not read at run time)")
            )
    try:
        with Worker() as worker:
            _line("active", _examine(worker))
    except TritonExtError as error:
        _line("active", f"no: {error}")
        return 1
    return 0
