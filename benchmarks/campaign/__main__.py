"""Run the project's whole campaign on a GPU, or go on with the one in FOLDER.

The steps are the GPU's tests, launches with stock's code and ours, the same with every other candidate, and
the commands on training steps. Exits with 1 if a task failed or a result is not stock's, with 2 for bad
input, and otherwise with 3 if it was stopped before its tasks or its budget ended. See docs/campaign.md.
"""

import argparse
import contextlib
import functools
import math
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from benchmarks import gpu_workers
from benchmarks.campaign import commands, journal, launches, summary
from benchmarks.campaign.journal import Entry, Journal
from benchmarks.campaign.schedule import Schedule, Step, Task, Wave
from triton_ext import TritonExtError, host
from triton_ext.cli import signals
from triton_ext.cli.trial import positive
from triton_ext.core import files, settings
from triton_ext.simt import virtual_gpu
from triton_ext.trials import clock, saved_launches

BUDGET_SECONDS = 1140
"""This leaves a minute of twenty for starting up, however many runs it takes."""
_STOPPED = 3


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.campaign", description=__doc__)
    add = parser.add_argument
    add("folder", metavar="FOLDER", type=Path, help="holds the results, and all that a later run needs")
    add("--own", metavar="DIR", nargs="*", type=Path, default=[], help="saved launches whose code is stored")
    add("--launches", metavar="DIR", nargs="*", type=Path, default=[], help="others: only counts and times")
    add("--tests", metavar="PATH", nargs="*", default=[], help="for pytest")
    add("--script", metavar="FILE", type=Path, help="a program in the place of the training steps")
    add("--match", metavar="REGEX", default="", help="only the tasks whose names have this")
    add("--seconds", metavar="N", type=positive, default=math.inf, help="stop this run after so long")
    add("--budget", metavar="N", type=positive, default=BUDGET_SECONDS, help="seconds, for all runs together")
    add("--turn", metavar="N", type=positive, default=20, help="the seconds after which a kernel spins")
    add("--jobs", metavar="N", type=positive, default=gpu_workers.DEFAULT_JOBS, help="compiling processes")
    add("--retry", action="store_true", help="run the tasks that failed again")
    add("--target", help="rehearse on a virtual GPU, such as cuda:90")
    return parser


def _sources(options: argparse.Namespace) -> list[launches.Source]:
    """A launch is named from its given folder on, so that a later run may have that folder elsewhere."""
    found: dict[str, launches.Source] = {}
    # A launch that is given both ways is not ours.
    for folders, is_own in ((options.own, True), (options.launches, False)):
        for folder in map(Path.resolve, folders):
            if not (paths := saved_launches(folder)):
                raise TritonExtError(f"there is no saved launch in {folder}")
            for path in paths:
                name = str(path.relative_to(folder.parent)).removesuffix(".ttir")
                found[name] = launches.of_file(name, path, is_own)
    return sorted(found.values(), key=lambda source: -source.weight)


def _steps(options: argparse.Namespace, is_wanted: re.Pattern[str]) -> list[Step]:
    sources, device = _sources(options), launches.Device(options.target, options.turn)
    scripts = {name: ["-m", "benchmarks.campaign.training", name] for name in ("resnet", "llama")}
    if options.script:
        files.read(str(options.script))
        scripts = {options.script.stem: [str(options.script.resolve())]}

    def timing(step: str, among: Sequence[launches.Source], _: Journal) -> Iterator[Wave]:
        measure = functools.partial(launches.measure, device=device, with_others=step == "candidates")
        yield Wave(
            [Task(f"{step}/{each.name}", functools.partial(measure, each), not each.is_own) for each in among]
        )

    def step(name: str, share: float, waves: Callable[[Journal], Iterable[Wave]]) -> Step:
        def wanted(found: Journal) -> Iterator[Wave]:
            for wave in waves(found):
                yield wave._replace(
                    tasks=[
                        task
                        for task in wave.tasks
                        if is_wanted.search(task.name) or task.name in commands.LISTS
                    ]
                )

        return Step(name, share, wanted)

    with_pairs = [*launches.of_pairs(is_small=bool(options.target)), *sources]
    return [
        step(
            "tests", 0.22, functools.partial(commands.tests, options.tests) if options.tests else lambda _: ()
        ),
        step("launches", 0.2, functools.partial(timing, "launches", sources)),
        step("candidates", 0.2, functools.partial(timing, "candidates", with_pairs)),
        step("programs", 0.38, functools.partial(commands.programs, scripts, options.target)),
    ]


def _machine(target: str | None) -> Entry:
    with virtual_gpu(target) if target else contextlib.nullcontext():
        gpu = clock.find_gpu()
    return {
        "gpu": gpu.name,
        "target": gpu.target,
        "virtual": gpu.is_virtual,
        "unit": gpu.unit,
        "triton": host.VERSION,
    }


def _run(options: argparse.Namespace, is_wanted: re.Pattern[str]) -> int:
    stop = time.monotonic() + options.seconds
    if changed := [
        name for name in ("TRITON_EXT", *settings.NAMES) if os.environ.get(name, "0") not in ("", "0")
    ]:
        raise TritonExtError(f"unset {changed[0]}: a campaign times the plugin as it comes")
    steps = _steps(options, is_wanted)
    with journal.appending(options.folder, _machine(options.target)) as found:
        schedule = Schedule(found, options.jobs, stop, options.retry)
        with contextlib.suppress(KeyboardInterrupt), signals.unwinding_on_sigterm():
            schedule.run(steps, options.budget)
    unfinished, spent = (
        [step.name for step in steps if not schedule.is_finished(step)],
        sum(found.spent.values()),
    )
    is_stopped, faults = bool(unfinished) and spent < options.budget - 1, list(summary.faults(found))
    ending = f"Every task has run, in {spent:.0f} s."
    if unfinished:
        remedy = "Run this again" if is_stopped else "Give a larger --budget"
        ending = f"After {spent:.0f} s, tasks are left in: {', '.join(unfinished)}. {remedy} to go on."
    results = [summary.heading(found), *summary.speedups(found), *faults, ending]
    files.write(options.folder / "report.txt", "\n".join([*results, "", *summary.outputs(found, whole=True)]))
    print("", *summary.outputs(found, whole=False), *results, sep="\n")
    return 1 if faults else _STOPPED * is_stopped


def main(argv: Sequence[str] | None = None) -> int:
    options = (parser := _parser()).parse_args(argv)
    try:
        return _run(options, re.compile(options.match))
    except (TritonExtError, re.error) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
