"""What stock Triton makes of a kernel: the truth about its layouts and the order of its accesses.

Takes marked TTIR and all of Triton's passes. Gives stock's finished TTGIR, or its layouts, as text.
Changes nothing of the kernel's: the passes run in a helper process.
"""

import contextlib
from collections.abc import Sequence

from .. import host
from ..core import library
from ..core.errors import TritonExtError
from ..host import helper
from ..host.pipeline import Pass

_SECONDS, _SECONDS_PER_BYTE = 10, 1e-4
"""Some hundred times what stock takes, and so a limit only for a run that the screen should have stopped."""
_PATIENCE = 4
"""How many times longer to wait where there is no doing without stock's layouts."""
_LOCALITY = "add_optimize_thread_locality"


class Reference:
    """Takes a kernel's marked TTIR and all of Triton's passes. It runs them when first asked, and apart."""

    def __init__(self, lease: helper.Lease, ttir: str, passes: Sequence[Pass], stalls: bool) -> None:
        self._helper, self._ttir, self._passes = lease, ttir, passes
        self._is_due = not stalls
        self.fails = False
        """Whether stock's passes were seen to abort, or not to end."""
        self._code: str | None = None
        self.start: str | None = None
        """The module before the first RemoveLayoutConversions, once `code` has been made."""
        self._seconds = _SECONDS + _SECONDS_PER_BYTE * len(ttir)

    def _run(self, text: str, stages: Sequence[Sequence[Pass]], seconds: float) -> list[str]:
        if not all(step.is_portable for step in self._passes):
            raise TritonExtError("the pipeline has a pass that is not Triton's own")
        try:
            return self._helper.run(text, stages, seconds)[0]
        except (helper.PassError, helper.TimeLimitError):
            self.fails = True
            raise

    @property
    def code(self) -> str | None:
        """Stock's finished TTGIR, or None if it gives none."""
        # Not a cached_property, whose lock before Python 3.12 is one for all threads and outlives a fork.
        if self._is_due:
            self._is_due = False
            first = next(index for index, step in enumerate(self._passes) if step.is_replaced)
            stages = self._passes[:first], self._passes[first:]
            with contextlib.suppress(TritonExtError):
                self.start, self._code = self._run(self._ttir, stages, self._seconds)
        return self._code

    def layouts(self) -> str:
        """Return what stock's last RemoveLayoutConversions leaves, with the faults that we know mended."""
        seconds, passes = self._seconds * _PATIENCE, self._passes
        text, start = self._ttir, 0
        if locality := next((index for index, step in enumerate(passes) if step.name == _LOCALITY), 0):
            # Stock goes by the order of use lists, which text loses: use this only if it is mended.
            (early,) = self._run(text, [passes[:locality]], seconds)
            if guarded := library.mend(early, host.RELEASE):
                text, start = guarded, locality
        end = max(index for index, step in enumerate(passes) if step.is_replaced) + 1
        chosen, self._code = self._run(text, [passes[start:end], passes[end:]], seconds)
        self._is_due = False
        return library.mend(chosen, host.RELEASE) or chosen
