"""Measure the processor time of whole compiles with the plugin, as a share of stock's.

It counts this process, the plugin's helpers and the assembler. The two sides take turns on each kernel.
"""

import argparse
import os
import resource
import statistics
import tempfile
import time
from pathlib import Path

from triton_ext.cli import kernels
from triton_ext.cli.worker import Workers


def processor_seconds() -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    running = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    # This is how Linux numbers another process's clock, which Python has no call for.
    clocks = (~int(child) << 3 | 2 for child in running)
    return time.process_time() + ended.ru_utime + ended.ru_stime + sum(map(time.clock_gettime, clocks))


def _seconds(kernel: kernels.Kernel, target: str, plugin: bool) -> float:
    start = processor_seconds()
    kernels.compile_kernel(kernel, target, plugin)
    return processor_seconds() - start


def measure(jobs: list[tuple[kernels.Kernel, str]]) -> dict[str, list[tuple[float, float]]]:
    """Return stock's seconds and ours for each kernel, by target."""
    times: dict[str, list[tuple[float, float]]] = {}
    for kernel, target in jobs:
        if target not in times:
            # A program loads the backend and starts a helper once.
            _seconds(kernel, target, plugin=True)
        pair = _seconds(kernel, target, plugin=False), _seconds(kernel, target, plugin=True)
        times.setdefault(target, []).append(pair)
    return times


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    kernels.add_arguments(parser)
    arguments = parser.parse_args(argv)
    with Workers(arguments.jobs) as pool:
        jobs = kernels.jobs(arguments, pool)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TRITON_ALWAYS_COMPILE="1", TRITON_EXT_STRICT="1")
        for target, pairs in measure(jobs).items():
            geomean = statistics.geometric_mean(ours / stock for stock, ours in pairs)
            stock, ours = map(sum, zip(*pairs, strict=True))
            total = f"{ours / stock:.3f} of {stock:.1f} s"
            print(f"{target}: {len(pairs)} kernels, geomean {geomean:.3f}, in total {total}")


if __name__ == "__main__":
    main()
