"""Run a torch program on a virtual GPU, plant faults in its kernels, and count those that verify finds."""

import argparse
import contextlib
import json
import random
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import triton

from triton_ext.cli import program
from triton_ext.core.patching import replaced
from triton_ext.trials import sides, watching
from triton_ext.trials.judging import Verdict

from .trial import Outcome, Trial

TIMES_STOCKS_ERROR = 4
LEAST_CAUGHT = 0.98
_DIFFERENT = str(Verdict.DIFFERENT)


class Planter:
    """A watcher. It takes the first launch of each kernel, and the program goes on unharmed."""

    def __init__(self, faults: int, seed: int) -> None:
        self._faults, self._seed = faults, seed
        self._seen: set[tuple[str, str]] = set()
        self.outcomes: list[Outcome] = []

    def __call__(self, kernel: Any, grid: sides.Grid, values: Sequence[Any]) -> Any:
        if (source := watching.source_of(kernel)) not in self._seen:
            self._seen.add(source)
            dice = random.Random(f"{self._seed} {kernel.name}")
            try:
                with replaced(triton.knobs.compilation, listener=None):
                    trial = Trial(sides.Sides.of(kernel), grid, values)
                    self.outcomes += [*trial.right_code(dice), *trial.faults(self._faults, dice)]
            except Exception as error:
                print(f"{kernel.name} is left out: {sides.first_line(error)}", flush=True)
        return kernel


def _is_serious(outcome: Outcome) -> bool:
    return outcome.is_fault and (outcome.effect or 0) > TIMES_STOCKS_ERROR


def _line(label: str, outcomes: Sequence[Outcome]) -> str:
    return f"{label:56}{sum(each.verdict == _DIFFERENT for each in outcomes):6} of {len(outcomes)}"


def summarise(outcomes: Sequence[Outcome]) -> int:
    """Print the counts, and return the exit status."""
    serious = list(filter(_is_serious, outcomes))
    faults, right = ([each for each in outcomes if each.is_fault == wanted] for wanted in (True, False))
    missed = [each for each in serious if each.verdict != _DIFFERENT]
    alarms = [each for each in right if each.verdict in (_DIFFERENT, str(Verdict.SKIPPED))]
    lines = [f"Called different, in {len({each.kernel for each in outcomes})} kernels:"]
    lines.append(
        _line(f"faults that move an array by over {TIMES_STOCKS_ERROR} times stock's error", serious)
    )
    lines += [_line(f"  {edit}", [each for each in serious if each.edit == edit]) for edit in _edits(serious)]
    smaller = [each for each in faults if each.effect and not _is_serious(each)]
    lines.append(_line("faults that move it less", smaller))
    lines.append(
        _line("faults that fail, or write outside the arrays", [e for e in faults if e.effect is None])
    )
    lines.append(_line("faults with no effect", [each for each in faults if each.effect == 0]))
    lines += [_line(f"right code: {edit}", [e for e in right if e.edit == edit]) for edit in _edits(right)]
    lines += [f"MISSED: {each.edit} in {each.kernel}, {each.effect:.3g} times" for each in missed]
    lines += [f"FALSE ALARM: {each.edit} in {each.kernel} is {each.verdict}" for each in alarms]
    print(*lines, sep="\n")
    return int(not serious or bool(alarms) or len(missed) > (1 - LEAST_CAUGHT) * len(serious))


def _edits(outcomes: Sequence[Outcome]) -> list[str]:
    return [edit for edit, _ in Counter(each.edit for each in outcomes).most_common()]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=3, metavar="N", help="in each kernel (default: 3)")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="the kernels to take")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write each outcome to this file")
    program.add_gpu_arguments(parser, is_virtual=True)
    program.add_arguments(parser)
    options = parser.parse_args(argv)
    found, planter = program.find(options), Planter(options.faults, options.seed)
    program.start_virtual_gpu(options)
    watching.watch(planter, options.only)
    with contextlib.suppress(SystemExit):
        found.run()
    if options.json:
        outcomes = [each._asdict() for each in planter.outcomes]
        options.json.write_text(json.dumps({"format_version": 1, "outcomes": outcomes}), encoding="utf-8")
    return summarise(planter.outcomes)


if __name__ == "__main__":
    sys.exit(main())
