"""Stand-ins that answer the program and torch's own code differently, and so must tell who calls them."""

import sys
from types import CodeType
from typing import Any

from ....core import patching

_FOR_THE_PROGRAM = (
    # These make the calls of the program that dynamo traces.
    "torch._dynamo.variables",
    # This moves a model's tensors to the host.
    "torch.nn.modules.module",
    # This pins its batches only if there is a GPU.
    "torch.utils.data.dataloader",
)


def is_program(module: str) -> bool:
    return module.partition(".")[0] != "torch" or module.startswith(_FOR_THE_PROGRAM)


def picks_a_path(code: CodeType) -> bool:
    """Whether this is one of flex attention's checks, which refuse to train unless tensors are on `cuda`."""
    is_check = code.co_name in ("_validate_device", "_apply_kernel_options")
    return is_check and code.co_filename.endswith("flex_attention.py")


def asker() -> Any:
    """Return the frame that called the stand-in that is running."""
    frame: Any = sys._getframe(1)
    while frame.f_globals.get("__name__", "").startswith((__package__, patching.__name__)):
        frame = frame.f_back
    return frame


def program_asks() -> bool:
    return is_program(asker().f_globals.get("__name__", ""))
