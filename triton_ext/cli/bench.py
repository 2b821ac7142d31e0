"""Time each kernel of a program both ways and save the winners. Then run it twice more, to time a step."""

import argparse
import functools
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..core import files
from ..core.errors import TritonExtError
from ..report import timings
from ..report.table import shorten
from . import program, reports, reruns, trial

if TYPE_CHECKING:
    from ..trials.timing import Timing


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
        f"triton-ext: the program will run {2 * count} more times, to measure a step with the plugin "
        "off and on. `--reruns 0` prevents that",
        file=sys.stderr,
    )
    return count


class _Results:
    """Made before the watched run, which may change the folder and the environment."""

    def __init__(self, arguments: argparse.Namespace, found: program.Program) -> None:
        self._arguments, self._command = arguments, shlex.join(found.command)
        self._output = output = trial.output(arguments.output)
        self._html = trial.output(arguments.html) if arguments.html else output.with_suffix(".html")
        if self._html == output:
            raise TritonExtError(f"{output} cannot hold both the winners and the page")
        files.check_writable(self._html)
        self._reruns = reruns.Reruns(arguments)

    def _save(self, findings: timings.Findings, target: str) -> None:
        from .. import host
        from ..core import choices
        from ..report import page

        text = choices.document(
            target, findings.gpu, host.VERSION, findings.kernels, program=findings.program
        )
        files.write(self._output, text)
        files.write(self._html, page.render_timings(self._command, findings))

    def _rerun(self, count: int, findings: timings.Findings) -> None:
        print("\nRunning the program again, with the plugin off and with those winners...", flush=True)
        try:
            findings.program = self._reruns.measure(count, self._output, findings.unit)
        except TritonExtError as error:
            findings.notes.append(f"No step was measured: {error}")
        reports.tell(*findings.program_summary() or findings.notes[-1:])

    def conclude(self, times: "Timing", rerun_count: int, status: int, is_abrupt: bool) -> int:
        from ..trials import clock, winners

        skipped = dict(times.skipped)
        notes = [f"{short}: skipped, since {skipped[name]}" for name, short in shorten(skipped).items()]
        failure = f"the program ended with status {status}"
        # An interruption can come between a site's timing and its first launch.
        if not (sites := [site for site in times.sites if site.launches]):
            reports.tell(*notes)
            if status:
                raise TritonExtError(f"{failure} before a launch was timed, so nothing is written")
            raise TritonExtError("no launch could be timed") if notes else trial.no_launch(self._arguments)
        if status:
            # Each winner holds, but an earlier file may have more of them.
            self._output, self._html = (
                path.with_stem(f"{path.stem}.partial") for path in (self._output, self._html)
            )
            notes.append(f"These are only the launches until {failure}.")
        elif rerun_count and is_abrupt:
            notes.append("No step was measured: the program ends by os._exit.")
        gpu = clock.find_gpu()
        findings = timings.Findings(gpu.name, gpu.unit, winners.rows_of(sites, gpu.unit), notes)
        # The winners are safe from here on, whatever becomes of the terminal and of the further runs.
        self._save(findings, gpu.target)
        reports.show_fitted(findings.rows(), numeric=range(2, 7))
        reports.tell(*notes, *findings.summary(), findings.caveat(), f"The page: {self._html}")
        reports.say(*trial.how_to_apply("TRITON_EXT_CHOICES", self._output, self._arguments.target))
        if status:
            raise TritonExtError(f"{failure}, so the winners so far are in {self._output}")
        if rerun_count and not is_abrupt:
            self._rerun(rerun_count, findings)
            self._save(findings, gpu.target)
        return 0


def run(arguments: argparse.Namespace) -> int:
    found = trial.find(arguments)
    results = _Results(arguments, found)
    # A file of choices would give our side stock's code.
    os.environ.pop("TRITON_EXT_CHOICES", None)
    limit = trial.start_gpu(arguments)
    from ..trials import timing, watching

    rerun_count = _announce_reruns(arguments.reruns, found)
    watching.watch(times := timing.Timing(arguments.rounds, limit), arguments.only)
    return trial.run_to_its_end(found, functools.partial(results.conclude, times, rerun_count))
