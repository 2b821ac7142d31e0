"""Finds the values of a cached kernel's constexprs, which Triton's cache does not record.

The cache has the IR from before any optimization, as NAME.source. Each op there names its place in the Python
source, so a range that ends at 128 in the place of `tl.arange(0, BLOCK)` tells that BLOCK is 128.
"""

import ast
import functools
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..core import files
from ..core.errors import TritonExtError
from . import configs

_OPERATORS = {"arith.muli": ast.Mult, "arith.divsi": ast.FloorDiv, "arith.remsi": ast.Mod}
_PLACE = re.compile(r'^(#loc\d*) = loc\("([^"]+)":(\d+):(\d+)\)$', re.M)
_NAMED_PLACE = re.compile(r'^(#loc\d*) = loc\("[^"]*"\((#loc\d*)\)\)$', re.M)
_OP = re.compile(r"^ *(?:(%\S+) = )?(\S+) (.*)loc\((#loc\d*)\)$", re.M)


class _Op(NamedTuple):
    name: str
    line: int
    column: int
    numbers: list[str | None]
    """The bounds of a range, or else each operand's value if it is a constant."""


@functools.lru_cache(maxsize=16)
def _functions(path: str) -> dict[int, tuple[ast.FunctionDef, str]]:
    """Return each function of a file, and its text, by line. The file may be gone, or be anything by now."""
    if not (path.endswith(".py") and os.path.isfile(path)):
        return {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text := files.read(path))
    except (TritonExtError, SyntaxError, ValueError, RecursionError):
        return {}
    lines, functions = (
        text.split("\n"),
        (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)),
    )
    return {each.lineno: (each, "\n".join(lines[each.lineno : each.end_lineno])) for each in functions}


def _ops(body: str, places: dict[str, tuple[str, int, int]], path: str) -> Iterator[_Op]:
    values: dict[str, str | None] = {}
    for result, name, rest, location in _OP.findall(body):
        number = re.match(r"(?:dense<)?(-?\d+)>? :", rest)
        values[result] = number[1] if number and name == "arith.constant" else None
        if location in places and places[location][0] == path:
            bounds = re.findall(r"= (\d+) : i32", rest)[::-1] if name == "tt.make_range" else []
            operands = [values.get(operand) for operand in re.findall(r"%[^\s,]+", rest)]
            yield _Op(name, *places[location][1:], bounds or operands)


def _operands(node: ast.AST, op: str) -> list[ast.expr] | None:
    """Return those of a node that may have become this op."""
    if isinstance(node, ast.Call) and op == "tt.make_range":
        return node.args if ast.unparse(node.func).rpartition(".")[2] == "arange" else None
    if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) is _OPERATORS.get(op):
        return [node.left, node.right] if isinstance(node, ast.BinOp) else [node.target, node.value]
    return None


def _numbers(function: ast.FunctionDef, ops: list[_Op]) -> Iterator[tuple[str, str]]:
    by_line = defaultdict(list)
    for node in ast.walk(function):
        if isinstance(node, ast.Call | ast.BinOp | ast.AugAssign):
            for line in range(node.lineno, (node.end_lineno or 0) + 1):
                by_line[line].append(node)
    for op in ops:
        nodes = [node for node in by_line[op.line] if _operands(node, op.name) is not None]
        # Triton's releases give different columns within the node, and shift those of an indented function.
        if len(nodes) > 1 and not function.col_offset:
            nodes = [
                node
                for node in nodes
                if (node.lineno, node.col_offset)
                <= (op.line, op.column)
                <= (node.end_lineno, node.end_col_offset)
            ]
        if len(nodes) == 1:
            for operand, number in zip(_operands(nodes[0], op.name) or (), op.numbers, strict=False):
                if isinstance(operand, ast.Name) and number:
                    yield operand.id, number


def _flags(function: ast.FunctionDef, ops: list[_Op]) -> Iterator[tuple[str, str]]:
    """Only the branch that a constexpr takes leaves any ops."""
    lines = {op.line for op in ops}
    for node in ast.walk(function):
        if isinstance(node, ast.If) and isinstance(node.test, ast.Name):
            for value, branch in (("True", node.body), ("False", node.orelse)):
                if branch and not lines.isdisjoint(range(branch[0].lineno, (branch[-1].end_lineno or 0) + 1)):
                    yield node.test.id, value


def _unanimous(findings: Iterator[tuple[str, str]]) -> dict[str, str]:
    values = defaultdict(set)
    for name, value in findings:
        values[name].add(value)
    return {name: found.pop() for name, found in values.items() if len(found) == 1}


def named_in(ir: str) -> dict[str, str]:
    """Return those constexprs of a kernel that its unoptimized IR and its source file tell together."""
    places = {alias: (path, int(line), int(column)) for alias, path, line, column in _PLACE.findall(ir)}
    places |= {alias: places[inner] for alias, inner in _NAMED_PLACE.findall(ir) if inner in places}
    kernel = re.search(r'tt\.func public @"?([^"(]+).*?\n(.*?)^  } loc\((#loc\d*)\)', ir, re.M | re.S)
    if not kernel or kernel[3] not in places:
        return {}
    path, line, _ = places[kernel[3]]
    function, text = _functions(path).get(line, (None, ""))
    if not function or function.name != kernel[1]:
        return {}
    ops = list(_ops(kernel[2], places, path))
    found = _unanimous(_flags(function, ops)) | _unanimous(_numbers(function, ops))
    names = [
        each.arg
        for each in function.args.args
        if each.annotation and "constexpr" in ast.unparse(each.annotation)
    ]
    return {name: found[name] for name in names if name in found} | configs.declared_in(text)
