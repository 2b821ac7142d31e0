"""What a dry run tells the command that waits for it, and when it stops its program."""

import contextlib
import os
import sys
import sysconfig
import traceback
import uuid
from collections.abc import Iterable
from types import FrameType
from typing import Any, NoReturn

from ..hooks.untraced import PACKAGE
from ..trials.journal import Journal

_LIBRARIES = tuple(os.path.join(sysconfig.get_path(name), "") for name in ("stdlib", "purelib"))
_FRAMEWORKS = ("torch", "triton", "runpy")
_LACKS_DRIVER = ("CUDA driver", "NVIDIA driver", "Backend doesn't support")


def _place(frames: Iterable[tuple[FrameType, int]], scratch: str) -> str:
    """Name the innermost line of the program's own. `frames` has the innermost first."""
    lines = [
        (file, number)
        for frame, number in frames
        if not (file := frame.f_code.co_filename).startswith((PACKAGE, scratch, "<"))
        and frame.f_globals.get("__name__", "").partition(".")[0] not in _FRAMEWORKS
    ]
    own = [line for line in lines if not line[0].startswith(_LIBRARIES) and "-packages/" not in line[0]]
    return "{}:{}".format(*(own or lines)[0]) if lines else "an unknown line"


def _failure(error: BaseException, place: str) -> str:
    if isinstance(error, SystemExit):
        return f"exited at {place} with {error.code!r}"
    # Triton's errors start with a piece of the kernel's source, and keep their message apart.
    cause = f"{type(error).__name__}: {getattr(error, 'error_message', None) or error}"
    return f"failed at {place}: " + cause.partition("\n")[0][:200].rstrip(".: ")


class Run:
    def __init__(self, folder: str, stop_after: int) -> None:
        self._folder, self._stop_after, self._journal = folder, stop_after, Journal(folder)
        self._process, self._calls_since_news = os.getpid(), 0
        self._told: set[str] = set()
        self.has_placeholders = False
        """Whether the program has come to hold anything that a real run would have computed."""
        self.last_read = ""

    @property
    def is_fork(self) -> bool:
        """Such as a worker of a data loader. Its launches and ops do not count."""
        return os.getpid() != self._process

    def scratch_file(self) -> str:
        return os.path.join(self._folder, uuid.uuid4().hex)

    def is_scratch(self, path: str) -> bool:
        return path.startswith(self._folder)

    def tell(self, **entry: Any) -> None:
        self._journal.append(**entry)

    def here(self) -> str:
        return _place(traceback.walk_stack(sys._getframe()), self._folder)

    def note(self, topic: str, sentence: str) -> None:
        """Only the first on each topic is kept."""
        if topic not in self._told:
            self._told.add(topic)
            self.tell(note=sentence)

    def read_placeholder(self) -> None:
        self.last_read = self.here()
        self.note(
            "placeholder",
            f"Values that were never computed were read as placeholders, first at {self.last_read}.",
        )

    def saw_news(self) -> None:
        self._calls_since_news = 0

    def count_call(self, count: int = 1) -> None:
        """A training loop would go on for hours, and tell nothing new after its first steps."""
        self._calls_since_news += count
        if self._calls_since_news > self._stop_after and not self.is_fork:
            calls = f"{self._stop_after:,} launches and torch ops"
            self.stop(f"after {calls} without a new kernel (--stop-after)", is_whole=True)

    def stop(self, reason: str, is_whole: bool = False) -> NoReturn:
        """An exception would run the program's handlers, which may save a checkpoint."""
        self.tell(ending=f"The program was stopped at {self.here()}, {reason}.", is_whole=is_whole)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        os._exit(0)

    def tell_failure(self, error: BaseException) -> None:
        place = _place(reversed([*traceback.walk_tb(error.__traceback__)]), self._folder)
        if isinstance(error, KeyboardInterrupt):
            ending = f"The program was interrupted at {place}."
        elif any(words in str(error) for words in _LACKS_DRIVER):
            ending = f"The program failed at {place}: that call needs a real GPU."
        else:
            ending = f"The program {_failure(error, place)}."
            if self.last_read:
                ending += f" It had last read a placeholder at {self.last_read}, and may need the real value."
        self.tell(ending=ending, is_whole=False)
