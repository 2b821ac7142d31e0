"""Aligned columns for the terminal."""

from collections.abc import Container, Sequence


def print_table(lines: Sequence[Sequence[str]], numeric: Container[int] | None = None) -> None:
    """Print the `numeric` columns, by default all but the first, flush right and the others flush left."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    numeric = range(1, len(widths)) if numeric is None else numeric
    for line in lines:
        cells = ((cell.rjust if i in numeric else cell.ljust)(widths[i]) for i, cell in enumerate(line))
        print("  ".join(cells).rstrip())
