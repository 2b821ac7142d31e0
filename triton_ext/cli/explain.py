"""List the converts that remain in a kernel, and why each one is there."""

import argparse

from ..report import Report, wording
from . import reports

add_arguments = reports.add_arguments


def _print(kernel: Report) -> None:
    reports.say(*wording.rewrites(kernel))
    reports.show(wording.convert_rows(kernel["layouts"]), numeric=(3,))
    reports.show(wording.side_by_side_rows(kernel["layouts"]), numeric=())
    reports.show(wording.prediction_rows(kernel["layouts"]), numeric=(1, 3, 5, 6))
    layouts = kernel["layouts"]
    reports.say(*wording.kept_trees(layouts), wording.solution(layouts), *wording.overlaps(kernel["memory"]))


def run(arguments: argparse.Namespace) -> int:
    return reports.run(arguments, _print)
