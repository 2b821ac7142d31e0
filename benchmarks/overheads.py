"""Measure what the package adds to Python's start, to a program's first compile and to each kernel launch."""

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from types import SimpleNamespace

import triton
import triton.language as tl

import triton_ext

_ROOT = Path(__file__).parents[1]
_STARTS = 41
_FIRST_COMPILES = 15
_LAUNCHES = 200
# Timed from inside, because a whole start varies by more than reading our file takes.
_READ_START_UP_FILE = """
import site, time
start = time.process_time()
site.addpackage({folder!r}, "triton_ext.pth", set())
print(time.process_time() - start)
"""
# An empty kernel, as far as LLVM IR: what is left is the loading of the plugin, and its helper's start.
_FIRST_COMPILE = """
import time, triton, triton.language
target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
start = time.perf_counter()
import triton_ext
from triton_ext import host
with triton_ext.enabled({on}):
    module = host.parse("module {{ tt.func public @empty() {{ tt.return }} }}", host.new_context())
    host.lower_to_llir(module, target, {{}})
print(time.perf_counter() - start)
"""


def first_compile_seconds(on: bool) -> float:
    with tempfile.TemporaryDirectory() as bytecode:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", _FIRST_COMPILE.format(on=on)]
        return statistics.median(
            float(subprocess.check_output(command, env=environment, cwd=_ROOT))
            for _ in range(_FIRST_COMPILES)
        )


def start_up_seconds(value: str) -> float:
    code = _READ_START_UP_FILE.format(folder=str(_ROOT / "tools"))
    with tempfile.TemporaryDirectory() as bytecode:
        environment = {"TRITON_EXT": value, "PYTHONPATH": str(_ROOT), "PYTHONPYCACHEPREFIX": bytecode}
        command = [sys.executable, "-S", "-c", code]
        return statistics.median(
            float(subprocess.check_output(command, env=environment)) for _ in range(_STARTS)
        )


def _kernel(source: tl.tensor, count: tl.tensor) -> None:
    pass


def launch_seconds() -> float:
    """Time `@triton.jit` as far as finding the kernel in its memory, which is all that the plugin touches."""
    kernel, pointer = triton.jit(_kernel), triton.MockTensor(tl.float32)
    launch = functools.partial(kernel.run, pointer, 64, grid=(1,), warmup=True)
    launch()
    return min(timeit.repeat(launch, number=_LAUNCHES, repeat=500)) / _LAUNCHES


def _pretend_device() -> None:
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    driver = SimpleNamespace(
        get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: target
    )
    triton.runtime.driver.set_active(driver)


def main() -> None:
    for value in ("0", "1"):
        print(f"start, TRITON_EXT={value}: {start_up_seconds(value) * 1e3:.2f} ms")
    if triton_ext.is_enabled():
        sys.exit("Unset TRITON_EXT: a launch is compared with one from before the hooks were installed")
    print(f"first compile, off: {(off := first_compile_seconds(False)) * 1e3:.0f} ms")
    print(f"first compile, on: {(first_compile_seconds(True) - off) * 1e3:+.0f} ms")
    _pretend_device()
    print(f"launch, stock: {(stock := launch_seconds()) * 1e6:.2f} us")
    for label, on in (("on", True), ("off again", False)):
        with triton_ext.enabled(on):
            print(f"launch, {label}: {(launch_seconds() - stock) * 1e6:+.2f} us")


if __name__ == "__main__":
    main()
