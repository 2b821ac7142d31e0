"""Measure what the package adds to Python's start, and what its hook adds to each kernel launch."""

import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import triton

import triton_ext

_ROOT = Path(__file__).parents[1]
_STARTS = 41
_LAUNCHES = 200
# Timed from inside, because a whole start varies by more than reading our file takes.
_READ_START_UP_FILE = """
import site, time
start = time.process_time()
site.addpackage({folder!r}, "triton_ext.pth", set())
print(time.process_time() - start)
"""


def start_up_seconds(value: str) -> float:
    code = _READ_START_UP_FILE.format(folder=str(_ROOT / "tools"))
    with tempfile.TemporaryDirectory() as bytecode:
        environment = {"TRITON_EXT": value, "PYTHONPATH": str(_ROOT), "PYTHONPYCACHEPREFIX": bytecode}
        command = [sys.executable, "-S", "-c", code]
        return statistics.median(
            float(subprocess.check_output(command, env=environment)) for _ in range(_STARTS)
        )


def launch_seconds(on: bool) -> float:
    """Time what `@triton.jit` does with the hook on each launch."""
    code = "if runtime.add_stages_inspection_hook is not None: runtime.add_stages_inspection_hook()"
    with triton_ext.enabled(on):
        times = timeit.repeat(code, globals={"runtime": triton.knobs.runtime}, number=_LAUNCHES, repeat=500)
    return min(times) / _LAUNCHES


def main() -> None:
    for value in ("0", "1"):
        print(f"start, TRITON_EXT={value}: {start_up_seconds(value) * 1e3:.2f} ms")
    for label, on in (("on", True), ("off again", False)):
        print(f"launch, {label}: {launch_seconds(on) * 1e6:.2f} us")


if __name__ == "__main__":
    main()
