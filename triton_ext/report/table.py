"""Aligned columns for the terminal, and names and sentences that fit it."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence

WIDTH = 120
_GAP, _CUT = 2, ".."
_SHORTEST_NAME = 24
"""Leaves one of inductor's kernels its kind, an op or two, and its number."""
_NAME_IN_A_SENTENCE = 48
_INDUCTORS_PREFIX = re.compile(r"^triton_([a-z]+)_fused_+")


def format_table(rows: Sequence[Sequence[str]], numeric: Container[int] | None = None) -> str:
    """Set the `numeric` columns, by default all but the first, flush right and the others flush left."""
    # Here, because the commands' workers import this module and print nothing.
    from tabulate import tabulate

    columns = range(len(rows[0]))
    numeric = columns[1:] if numeric is None else numeric
    sides = ["right" if column in numeric else "left" for column in columns]
    return tabulate(rows, tablefmt="plain", colalign=sides, disable_numparse=True)


def _ends(name: str, width: int) -> str:
    tail = width // 3
    return name if len(name) <= width else name[: width - tail - len(_CUT)] + _CUT + name[-tail:]


def _around(name: str, position: int, width: int) -> str:
    """Keep a little of both ends, and the word at `position`."""
    end = width // 5
    start = max(name.rfind("_", 0, position) + 1, position - end)
    return f"{name[:end]}{_CUT}{_ends(name[start:], width - end - len(_CUT))}"


def shorten(names: Iterable[str], width: int = _NAME_IN_A_SENTENCE) -> dict[str, str]:
    """Give each name a form of at most `width` letters that no other has."""
    names = list(dict.fromkeys(names))
    short = {name: name for name in names if len(name) <= width}
    plain = {name: _INDUCTORS_PREFIX.sub(r"\1_", name) for name in names if name not in short}
    alike, taken = defaultdict(list), set(short)
    for name in plain:
        alike[_ends(plain[name], width)].append(name)
    for ends, group in alike.items():
        columns = enumerate(zip(*(plain[name] for name in group), strict=False))
        parting = next((place for place, letters in columns if len(set(letters)) > 1), 0)
        for name in group:
            is_alone = len(group) == 1 or len(plain[name]) <= width
            form = first = ends if is_alone else _around(plain[name], parting, width)
            number = 1
            while form in taken:
                number += 1
                form = _ends(f"{first}~{number}", width)
            taken.add(form)
            short[name] = form
    return short


def fit_table(rows: Sequence[Sequence[str]], numeric: Container[int] | None = None) -> str:
    """Format a table of kernels within `WIDTH`. The first row is the heading.

    The first column has names, which are shortened. The second has configurations, which are wrapped and may
    have several lines. It is left out if it is empty. By default all further columns are numeric.
    """
    numeric = range(2, len(rows[0])) if numeric is None else numeric
    names, configs, *others = (
        max(len(line) for cell in column for line in cell.split("\n")) for column in zip(*rows, strict=True)
    )
    if not any(row[1] for row in rows[1:]):
        configs = 0
    room = WIDTH - sum(others) - _GAP * (len(others) + bool(configs))
    # A name survives cutting better than a row survives wrapping, so the names give way first.
    names = min(names, max(room - configs, room // 2, _SHORTEST_NAME))
    short = shorten((row[0] for row in rows), names)
    wrapper = textwrap.TextWrapper(max(room - names, len(rows[0][1])), break_on_hyphens=False)
    cells = [
        [short[name], "\n".join(map(wrapper.fill, config.split("\n"))), *rest] for name, config, *rest in rows
    ]
    kept = [column for column in range(len(rows[0])) if column != 1 or configs]
    flush_right = [place for place, column in enumerate(kept) if column in numeric]
    text = format_table([[row[column] for column in kept] for row in cells], flush_right)
    return "\n".join(map(str.rstrip, text.split("\n")))


def wrap(sentence: str) -> str:
    """A word that is too long stays whole, since it is a path or a name that the reader may copy."""
    return textwrap.fill(
        sentence, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
