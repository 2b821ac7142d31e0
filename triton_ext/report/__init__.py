"""What a kernel does with on-chip memory, and why its converts are there (docs/memory.md)."""

import json
from typing import Any

FORMAT_VERSION = 2
Report = dict[str, Any]


def document(kernels: list[Report]) -> str:
    return json.dumps({"format_version": FORMAT_VERSION, "kernels": kernels}, indent=1)
