"""List what takes a kernel's shared and tensor memory, where and for how long."""

import argparse

from ..report import Report, wording
from . import reports

add_arguments = reports.add_arguments


def _print(kernel: Report) -> None:
    memory = kernel["memory"]
    for space in wording.spaces_of(memory):
        for index, function in enumerate(memory["functions"]):
            rows = wording.buffer_rows(function, space)
            if index and len(rows) > 1:
                reports.say(wording.callee_note(function))
            reports.show(rows, numeric=(0, 3, 4))
        reports.say(wording.totals(memory, space))
    reports.say(*wording.verdicts(kernel))


def run(arguments: argparse.Namespace) -> int:
    return reports.run(arguments, _print)
