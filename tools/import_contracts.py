"""A contract for import-linter, whose own contracts see neither names in strings nor a circle through
a folder's `__init__.py`. pyproject.toml applies it."""

import ast
import graphlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, fields, output


def _names_in_strings(module: str) -> Iterator[str]:
    """Yield the dotted names in a module's strings, other than its docstrings."""
    stem = Path(*module.split("."))
    for file in filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py")):
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                yield from re.findall(r"\w+(?:\.\w+)+", node.value)


class NoCircles(Contract):
    """No module leads back to itself, by imports at any depth of its code or by naming modules in strings."""

    only_named = fields.ListField(subfield=fields.StringField(), default=[])
    """Each `A -> B` for which A writes B's name into a file, and never loads it."""

    def check(self, graph: ImportGraph, verbose: bool, **kwargs: object) -> ContractCheck:
        excused = cast(list[str], self.only_named)
        uses = {
            module: graph.find_modules_directly_imported_by(module)
            | {
                name
                for name in _names_in_strings(module)
                if name != module and f"{module} -> {name}" not in excused
            }
            for module in graph.modules
        }
        try:
            graphlib.TopologicalSorter(uses).prepare()
        except graphlib.CycleError as error:
            return ContractCheck(kept=False, metadata={"circle": error.args[1][::-1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check: ContractCheck) -> None:
        output.print_error(" -> ".join(check.metadata["circle"]))
