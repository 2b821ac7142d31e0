"""Run the tests and tutorials of a Triton checkout on a virtual GPU, stock beside ours."""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conformance import outcomes
from conformance.worker import Worker
from triton_ext import TritonExtError
from triton_ext.simt.driver import devices

FILES = ("core", "standard", "random", "matmul", "pipeliner", "tensor_descriptor")
TUTORIALS = Path(__file__).with_name("tutorials.py")


def _supervise(worker: Worker) -> bool:
    """Start the worker again after each crash in a test. Return whether it came to its end."""
    while True:
        before = outcomes.read(worker.log)
        process = multiprocessing.get_context("spawn").Process(target=worker.run)
        process.start()
        process.join()
        if (status := process.exitcode or 0) >= 0 or outcomes.read(worker.log) == before:
            return not status


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.triton_tests", description=__doc__)
    parser.add_argument("checkout", type=Path, help="Triton's source, at the installed release")
    parser.add_argument("--target", default="cuda:90")
    parser.add_argument("--count", type=int, help="run a sample of this many tests; default: all")
    parser.add_argument("--seed", type=int, default=0, help="picks the sample")
    parser.add_argument("--match", default="", metavar="EXPR", help="as pytest's -k")
    parser.add_argument("--seconds", type=float, default=30, help="processor time for one test")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--log", type=Path, help="default: under build/conformance")
    parser.add_argument("--resume", action="store_true", help="keep the outcomes that the log has")
    options = parser.parse_args(argv)
    try:
        target = devices.find(options.target).target
    except TritonExtError as error:
        parser.error(str(error))
    if min(options.jobs, options.seconds, 1 if options.count is None else options.count) <= 0:
        parser.error("--jobs, --seconds and --count must be positive")
    tests = options.checkout.resolve() / "python/test"
    files = [tests / f"unit/language/test_{name}.py" for name in FILES]
    if missing := [path for path in files if not path.is_file()]:
        parser.error(f"{options.checkout} is no checkout of Triton: it lacks {missing[0]}")

    log = options.log or Path("build/conformance") / f"{target.replace(':', '-')}.jsonl"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.open("a" if options.resume else "w").close()
    os.environ["TRITON_TUTORIALS"] = str(tests.with_name("tutorials"))
    arguments = [*map(str, [*files, TUTORIALS]), "-k", options.match, f"--rootdir={tests}", "-c", os.devnull]
    arguments.append(f"--confcutdir={tests}")
    jobs, count = options.jobs, options.count and -(-options.count // options.jobs)
    workers = [
        Worker(target, log, arguments, slice(job, None, jobs), count, options.seconds, options.seed)
        for job in range(jobs)
    ]
    print(f"{target}: each outcome goes to {log}", flush=True)
    with ThreadPoolExecutor(jobs) as threads:
        has_ended = all(list(threads.map(_supervise, workers)))
    summary, is_at_fault = outcomes.summarise(outcomes.read(log))
    print(summary)
    return int(is_at_fault) if has_ended else 2


if __name__ == "__main__":
    sys.exit(main())
