"""Stand-ins that answer the program and torch's own code differently, and so must tell who calls them."""

import sys
from typing import Any

from ....core import patching


def is_program(module: str) -> bool:
    """Dynamo's variables make calls for the program that they trace."""
    return module.partition(".")[0] != "torch" or module.startswith("torch._dynamo.variables")


def program_asks() -> bool:
    """Whether the stand-in that is running was called from outside torch."""
    frame: Any = sys._getframe(1)
    while (module := frame.f_globals.get("__name__", "")).startswith((__package__, patching.__name__)):
        frame = frame.f_back
    return is_program(module)
