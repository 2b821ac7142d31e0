"""Run a program, time each of its kernels with stock's code and with ours, and save the winners."""

import argparse
import os
import shlex
from pathlib import Path

from ..core import files
from ..core.errors import TritonExtError
from ..report import timings
from . import reports, trial

_ROUNDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    trial.add_output(parser, "triton-ext-choices.json", "the winners, for TRITON_EXT_CHOICES")
    parser.add_argument("--html", type=Path, metavar="FILE", help="the page (default: the same, as .html)")
    parser.add_argument(
        "--rounds", type=trial.positive, metavar="N", help=f"turns of each side (default: {_ROUNDS})"
    )
    trial.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    found = trial.find(arguments)
    output = trial.output(arguments.output)
    html = trial.output(arguments.html) if arguments.html else output.with_suffix(".html")
    if html == output:
        raise TritonExtError(f"{output} cannot hold both the winners and the page")
    files.check_writable(html)
    # A file of choices would give our side stock's code.
    os.environ.pop("TRITON_EXT_CHOICES", None)
    limit = trial.start_gpu(arguments)
    from .. import host
    from ..core import choices
    from ..report import page
    from ..trials import clock, timing, watching, winners

    # The virtual GPU's clock always says the same.
    times = timing.Timing(arguments.rounds or (1 if arguments.target else _ROUNDS), limit)
    watching.watch(times, arguments.only)
    timing.watch_autotuners()
    status = trial.run_to_its_end(found)

    kernels = winners.rows_of(times.sites)
    notes = [f"{name}: skipped, since {reason}" for name, reason in times.skipped.items()]
    reports.show_kernels(timings.rows(kernels), numeric=(1, 2, 3, 4, 5))
    reports.say(*notes)
    if status:
        raise TritonExtError(f"the program failed with status {status}, so nothing is written")
    if not kernels:
        raise TritonExtError("no launch could be timed") if notes else trial.no_launch(arguments)
    gpu = clock.find_gpu()
    caveat = timings.caveat(gpu.name, gpu.is_virtual)
    reports.say(*timings.summary(kernels), caveat)
    files.write(output, choices.document(gpu.target, gpu.name, host.VERSION, kernels))
    files.write(html, page.render_timings(shlex.join(found.command), kernels, caveat, notes))
    reports.say(
        f"The page: {html}",
        f"To apply the winners: TRITON_EXT=1 TRITON_EXT_CHOICES={shlex.quote(str(output))}",
    )
    return 0
