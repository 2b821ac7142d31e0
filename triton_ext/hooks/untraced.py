"""Keeps dynamo from compiling this package's frames as if they were the program's."""

import os
import sys
from typing import Any

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def convert_frame(stock: Any, converter: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
    """Run our frames as they are, with all that they call, as a GPU's driver would run."""
    if not frame.f_code.co_filename.startswith(PACKAGE):
        return stock(converter, frame, *args, **kwargs)
    kinds = sys.modules["torch._dynamo.types"]
    skip = kinds.FrameAction.SKIP
    return kinds.ConvertFrameReturn(frame_exec_strategy=kinds.FrameExecStrategy(skip, skip))
