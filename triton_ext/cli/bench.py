"""Time each kernel of a program both ways and save the winners. Then run it twice more, to time a step."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from ..core import files
from ..core.errors import TritonExtError
from ..report import timings
from . import program, reports, reruns, trial


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    trial.add_output(parser, "triton-ext-choices.json", "the winners, for TRITON_EXT_CHOICES")
    parser.add_argument("--html", type=Path, metavar="FILE", help="the page (default: the same, as .html)")
    parser.add_argument(
        "--rounds", type=trial.positive, metavar="N", help="turns of each side (default: 7 to 100)"
    )
    about = "further runs of the program with the plugin off, and as many with it on (default: 1; 0 for none)"
    parser.add_argument("--reruns", type=_count, default=1, metavar="N", help=about)
    trial.add_arguments(parser)


def _announce_reruns(count: int, found: program.Program) -> int:
    """Say now how often the program will run, since it may have effects that should not be repeated."""
    if not count or trial.is_replay(found):
        return 0
    if reruns.has_other_ranks():
        print("triton-ext: one rank cannot run again alone, so no step is measured", file=sys.stderr)
        return 0
    print(
        f"triton-ext: the program will run {2 * count} more times after this, to measure a step "
        "with the plugin off and on. `--reruns 0` prevents that",
        file=sys.stderr,
    )
    return count


def run(arguments: argparse.Namespace) -> int:
    found = trial.find(arguments)
    output = trial.output(arguments.output)
    html = trial.output(arguments.html) if arguments.html else output.with_suffix(".html")
    if html == output:
        raise TritonExtError(f"{output} cannot hold both the winners and the page")
    files.check_writable(html)
    again = reruns.Reruns(arguments)
    # A file of choices would give our side stock's code.
    os.environ.pop("TRITON_EXT_CHOICES", None)
    limit = trial.start_gpu(arguments)
    from .. import host
    from ..core import choices
    from ..report import page
    from ..trials import clock, timing, watching, winners

    rerun_count = _announce_reruns(arguments.reruns, found)
    times = timing.Timing(arguments.rounds, limit)
    watching.watch(times, arguments.only)
    status = trial.run_to_its_end(found)

    notes = [f"{name}: skipped, since {reason}" for name, reason in times.skipped.items()]
    if times.sites:
        gpu = clock.find_gpu()
        findings = timings.Findings(gpu.name, gpu.unit, winners.rows_of(times.sites, gpu.unit), notes)
        reports.show_kernels(findings.rows(), numeric=(1, 2, 3, 4, 5))
    reports.say(*notes)
    if status:
        raise TritonExtError(f"the program failed with status {status}, so nothing is written")
    if not times.sites:
        raise TritonExtError("no launch could be timed") if notes else trial.no_launch(arguments)

    def save() -> None:
        text = choices.document(
            gpu.target, gpu.name, host.VERSION, findings.kernels, program=findings.program
        )
        files.write(output, text)
        files.write(html, page.render_timings(shlex.join(found.command), findings))

    reports.say(*findings.summary(), findings.caveat())
    # The winners are safe from here on, whatever becomes of the further runs.
    save()
    reports.say(f"The page: {html}", trial.how_to_apply("TRITON_EXT_CHOICES", output, arguments.target))
    if rerun_count:
        print("\nRunning the program again, with the plugin off and with those winners...", flush=True)
        try:
            findings.program = again.measure(rerun_count, output, gpu.unit)
        except TritonExtError as error:
            notes.append(f"No step was measured: {error}")
        reports.say(*findings.program_summary() or notes[-1:])
        save()
    return 0
