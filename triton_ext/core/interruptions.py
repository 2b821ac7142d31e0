"""Lets an exception from one of the program's signal handlers pass through our `except` clauses."""

import sys
from types import FrameType


def _is_signal_handler(frame: FrameType) -> bool:
    import signal

    # A handler is given the frame that it interrupted. One that deleted that argument is still registered.
    arguments = (
        each for local in frame.f_locals.values() for each in (local if type(local) is tuple else (local,))
    )
    handlers = map(signal.getsignal, signal.valid_signals())
    return any(type(each) is FrameType and each is frame.f_back for each in arguments) or any(
        getattr(handler, "__code__", None) is frame.f_code for handler in handlers
    )


def reraise() -> None:
    """Raise the exception being handled if a signal handler raised it, whatever its class."""
    entry = sys.exc_info()[2]
    # The first entry is the frame that caught it.
    while entry and (entry := entry.tb_next):
        if _is_signal_handler(entry.tb_frame):
            raise
