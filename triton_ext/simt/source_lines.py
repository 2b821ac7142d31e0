"""Finds the line of a kernel's source that an instruction came from, in the module's debug information."""

import linecache
import os
import re

from .parser import Instruction


def _node(llir: str, number: str | None) -> dict[str, str]:
    found = re.search(rf"^{number} = .*", llir, re.M) if number else None
    return dict(re.findall(r'(\w+): "?((?<=")[^"]*|[!\w]+)', found[0])) if found else {}


def describe(llir: str, instruction: Instruction | None) -> str:
    """Return indented lines with each call that led to the instruction, outermost first, as Python does."""
    if instruction is None:
        return ""
    found = re.search(r", !dbg (!\d+)", instruction.text)
    location, lines = _node(llir, found and found[1]), []
    while location:
        file, line = _node(llir, _node(llir, location["scope"]).get("file")), int(location.get("line", 0))
        if file and line:
            path = os.path.join(file["directory"], file["filename"])
            lines.append(f"\n    {path}:{line}: {linecache.getline(path, line).strip()}")
        location = _node(llir, location.get("inlinedAt"))
    return "".join(reversed(lines)) + f"\n    in `{instruction.text.partition(', !')[0][:200]}`"
