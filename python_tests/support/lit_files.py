"""The lit tests' modules in generic form, as material for other tests."""

import functools
import re
from pathlib import Path

from triton_ext import host

FOLDER = Path(__file__).parents[2] / "test" / "Assign"


@functools.cache
def generic(name):
    """Return the module with each op's location written out in place, as a line of `name`.mlir."""
    text = host.generic_form(host.parse((FOLDER / f"{name}.mlir").read_text(), host.new_context()))
    lines = dict(re.findall(r'^(#loc\d*) = loc\(".*":(\d+):\d+\)$', text, re.M))
    text = re.sub(r"^#loc\d* = .*\n", "", text, flags=re.M)
    return re.sub(
        r'loc\((?:(#loc\d*)|"[^"]*":(\d+):\d+)\)',
        lambda m: f'loc("{name}.mlir":{lines.get(m[1], m[2])}:1)',
        text,
    )


def line_of(name, fragment):
    """Return "name.mlir:N" for the first line of the file that holds `fragment`."""
    lines = (FOLDER / f"{name}.mlir").read_text().splitlines()
    return f"{name}.mlir:{next(number for number, line in enumerate(lines, 1) if fragment in line)}"
