"""Aligned columns for the terminal."""

from collections.abc import Container, Sequence


def format_table(rows: Sequence[Sequence[str]], numeric: Container[int] | None = None) -> str:
    """Set the `numeric` columns, by default all but the first, flush right and the others flush left."""
    # Here, because the commands' workers import this module and print nothing.
    from tabulate import tabulate

    columns = range(len(rows[0]))
    numeric = columns[1:] if numeric is None else numeric
    sides = ["right" if column in numeric else "left" for column in columns]
    return tabulate(rows, tablefmt="plain", colalign=sides, disable_numparse=True)
