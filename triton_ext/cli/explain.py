"""Say what to change in a slow kernel, and why each of its converts is there."""

import argparse
import math
import os
import re
import textwrap
from typing import Any

from ..report import Report, advice, source_lines, wording
from ..report.table import WIDTH, format_table
from . import kernels, modules, reports

_INDENT = "    "
_USUAL_WARPS = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    reports.add_arguments(parser)
    parser.add_argument("--no-advice", action="store_true", help="compile each kernel only once")


def _argument_names(ttir: str) -> list[str]:
    """Triton's parser forgets them."""
    header = re.search(r"tt\.func (?!private)[^(]*\(([^\n]*(?:,\s*\n[^\n]*)*)", ttir)
    return re.findall(r"%([\w.$-]+)\s*:", header[1]) if header else []


def _advise(kernel: kernels.Kernel, target: str, report: Report) -> Report:
    """To be called in a worker."""
    from .. import host
    from ..advice import adviser, builds

    # A variant's report would pass for one of the user's kernels.
    os.environ.pop("TRITON_EXT_REPORT", None)

    def compile_variant(ttir: str, changes: dict[str, int]) -> Any:
        options = {
            name: value for name, value in (kernel.options | changes).items() if changes.get(name) != 0
        }
        return kernels.compile_kernel(kernel._replace(ttir=ttir, options=options), target, plugin=True)

    # The options that advice tries are for this target, whichever one the cache had.
    entry = kernel.entry if kernel.entry.target == target else kernel.entry._replace(target="")
    kernel = kernel._replace(options=kernel.options_for(target), entry=entry)
    subject = builds.Subject(
        modules.generic_form(host.port_ttir(kernel.ttir, host.gpu_target(target).backend), str(kernel.path)),
        _argument_names(kernel.ttir),
        kernel.entry.arguments,
        math.prod(kernel.entry.grid or [0]),
        kernel.options.get("num_warps", _USUAL_WARPS),
        compile_variant,
    )
    return adviser.advise(subject, report)


def _paragraph(text: str, first: str = "") -> None:
    wrapper = textwrap.TextWrapper(WIDTH, first, _INDENT, break_on_hyphens=False)
    print(wrapper.fill(reports.printable(text)))


def _print_advice(kernel: Report) -> None:
    for finding in kernel.get("advice", ()):
        _paragraph(advice.headline(finding))
        for _, _, code in source_lines.of(finding):
            print(f"{_INDENT}| {reports.printable(code)}"[:WIDTH])
        for sentence in advice.details(finding):
            _paragraph(sentence, _INDENT)
        print()
    reports.tell(*advice.notes(kernel))


def _show_converts(rows: wording.Rows) -> None:
    """If the table is too wide, each convert's conflict and alternative go on lines of their own."""
    if len(rows) == 1:
        return
    rows = [list(map(reports.printable, row)) for row in rows]
    if max(map(len, (table := format_table(rows, (3,))).splitlines())) <= WIDTH:
        print(table)
        return
    for line, row in zip(format_table([row[:4] for row in rows], (3,)).splitlines(), rows, strict=True):
        print(line)
        for cell in row[4:]:
            _paragraph(cell, _INDENT)


def _print(kernel: Report) -> None:
    layouts = kernel["layouts"]
    _print_advice(kernel)
    reports.tell(*wording.rewrites(kernel))
    _show_converts(wording.convert_rows(layouts))
    reports.show(wording.side_by_side_rows(layouts), numeric=())
    reports.show(wording.prediction_rows(layouts), numeric=(1, 3, 5, 6))
    reports.tell(*advice.occupancy(kernel), wording.solution(layouts), *wording.overlaps(kernel["memory"]))


def run(arguments: argparse.Namespace) -> int:
    return reports.run(arguments, _print, None if arguments.no_advice else _advise)
