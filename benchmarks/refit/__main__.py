"""Score the cost model against the timings of campaigns, and fit its table of speeds to them. Needs no GPU.

A quarter of the kernels are held out of the fit. The table is written only if it predicts their times better
than the one that it started from, and lets the guard choose no worse. See docs/campaign.md.
"""

import argparse
import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.campaign import journal, summary
from benchmarks.campaign.journal import Entry, Journal
from benchmarks.refit import fitting, scoring
from benchmarks.refit.predicting import Speeds, TimedLaunch
from benchmarks.refit.scoring import Score
from triton_ext import TritonExtError
from triton_ext.core import files, gpu_files
from triton_ext.report.table import format_table

_HEADING = "kernels", "table", "candidates", "median error", "ranked rightly", "regret", "worst"
_NOISE = 0.002
"""A regret that is larger by less than this is no worse."""


def _open(paths: Sequence[Path]) -> list[Journal]:
    journals = [Journal(path / journal.FILE if path.is_dir() else path) for path in paths]
    for each in journals:
        if not summary.timed_launches(each):
            raise TritonExtError(f"{each.path} has no timed launch")
        if each.machine["gpu"] != journals[0].machine["gpu"]:
            raise TritonExtError(f"{each.path} is of another GPU than {journals[0].path}")
    return journals


def _scorable(journals: Sequence[Journal], speeds: Speeds) -> list[TimedLaunch]:
    # A virtual GPU's instruction stands for a cycle.
    launches, per_microsecond = [], speeds["clock_mhz"] if journals[0].machine["virtual"] else 1
    for entry in (entry for each in journals for entry in summary.timed_launches(each) if "ttir" in entry):
        try:
            (launch := TimedLaunch(entry, per_microsecond)).forecast(speeds)
            launches.append(launch)
        except TritonExtError as error:
            print(f"LEFT OUT {entry['launch']}: {error}")
    return launches


def _cells(score: Score) -> list[str]:
    shares = (f"{each:.1%}" for each in (score.regret, score.worst_regret))
    return [str(score.candidates), f"{score.error:.1%}", f"{score.ranked} of {score.pairs}", *shares]


def _document(machine: Entry, speeds: Speeds, launches: int) -> str:
    """The name of a virtual GPU keeps its file from applying to a real one."""
    document = {
        "format_version": gpu_files.FORMAT_VERSION,
        "name": machine["gpu"],
        "target": machine["target"],
        "figures": {name: {"value": value, "source": "fitted"} for name, value in speeds.items()},
        "sources": {"fitted": f"benchmarks.refit, on {launches} launches in {machine['unit']}"},
    }
    return json.dumps(document, indent=1)


def _run(options: argparse.Namespace) -> None:
    journals = _open(options.paths)
    if options.output:
        files.check_writable(options.output)
    machine = journals[0].machine
    use = gpu_files.passes_for(gpu_files.condense(options.gpu), machine["target"]) if options.gpu else ""
    if options.gpu and not use:
        raise TritonExtError(f"{options.gpu} does not apply to a real {machine['target']}")
    start = gpu_files.describe(machine["target"], use)["speeds"]
    for each in journals:
        print(summary.heading(each), *summary.speedups(each), "", sep="\n")
    fitted, held_out = scoring.split(_scorable(journals, start))
    if not held_out:
        needed = "the code of two kernels or more, which is stored only for the project's own launches"
        if options.output:
            raise TritonExtError(f"a fit takes {needed}")
        print(f"A score would take {needed}.")
        return
    tables = {"given" if use else "built-in": start}
    if options.output:
        tables["refitted"] = fitting.fit(fitted, start)
    scores = {
        (group, name): scoring.score(launches, table)
        for group, launches in (("fitted", fitted), ("held out", held_out))
        for name, table in tables.items()
    }
    print(format_table([_HEADING, *([*key, *_cells(score)] for key, score in scores.items())], range(2, 7)))
    if not options.output:
        return
    speeds = tables["refitted"]
    moved = [
        [name, f"{start[name]:g}", f"{value:g}"] for name, value in speeds.items() if value != start[name]
    ]
    print("", format_table([["figure", *tables], *moved]), sep="\n")
    before, after = (scores["held out", name] for name in tables)
    if after.error >= before.error or after.regret > before.regret + _NOISE:
        print("The refitted table is no better on the held-out kernels, so it is not written.")
        return
    files.write(options.output, _document(machine, speeds, len(fitted)))
    if machine["virtual"]:
        print(f"{options.output} is fitted to counts of instructions, so only a virtual GPU takes it.")
    else:
        print(f"To use it: TRITON_EXT=1 TRITON_EXT_GPU={shlex.quote(str(options.output))}")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.refit", description=__doc__)
    add = parser.add_argument
    add("paths", metavar="PATH", nargs="+", type=Path, help="a campaign's folder, or its file")
    add("-o", "--output", metavar="FILE", type=Path, help="for TRITON_EXT_GPU (default: only score)")
    add("--gpu", metavar="FILE", help="the table to score and to start from (default: the built-in one)")
    try:
        _run(parser.parse_args(argv))
    except TritonExtError as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
