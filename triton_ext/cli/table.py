"""Aligned columns for the terminal."""

from collections.abc import Sequence


def print_table(lines: Sequence[Sequence[str]]) -> None:
    """Print the first column flush left and the others flush right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
