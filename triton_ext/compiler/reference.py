"""What stock Triton makes of a kernel: the truth about its layouts and the order of its accesses.

Takes marked TTIR and all of Triton's passes. Gives stock's finished TTGIR, or its layouts, as text.
Changes nothing of the kernel's: the passes run in a helper process.
"""

import itertools
from collections.abc import Sequence

from .. import host
from ..core import interruptions, library
from ..core.errors import TritonExtError
from ..host import helper
from ..host.pipeline import Pass

_SECONDS, _SECONDS_PER_BYTE = 30, 1e-3
"""Of processor time: 50 to 200 times what stock takes on a large kernel. To reach it is a mishap."""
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
        calls = [index for index, step in enumerate(passes) if step.is_replaced]
        self._first, self._end = calls[0], calls[-1] + 1
        self._locality = next((index for index, step in enumerate(passes) if step.name == _LOCALITY), 0)
        self._before: dict[int, str] = {}
        """The module before some of the passes, by their index, once `code` has been made."""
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
        """Stock's finished TTGIR, or None if it gives none. A lost helper is no answer, and raises."""
        # Not a cached_property, whose lock before Python 3.12 is one for all threads and outlives a fork.
        if self._is_due:
            self._is_due = False
            cuts = sorted({0, self._first, self._locality, self._end, len(self._passes)})
            stages = [self._passes[start:end] for start, end in itertools.pairwise(cuts)]
            try:
                self._before = dict(zip(cuts[1:], self._run(self._ttir, stages, self._seconds), strict=True))
                self._code = self._before[cuts[-1]]
            except TritonExtError:
                interruptions.reraise()
        return self._code

    @property
    def start(self) -> str | None:
        """The module before the first RemoveLayoutConversions, or None if stock gives no code."""
        return self.code and self._before.get(self._first)

    def layouts(self) -> str:
        """Return what stock's last RemoveLayoutConversions leaves, with the faults that we know mended."""
        seconds, passes, locality, end = self._seconds * _PATIENCE, self._passes, self._locality, self._end
        text, start, chosen = self._ttir, 0, self._before.get(end)
        if locality:
            # Stock goes by the order of use lists, which text loses: use this only if it is mended.
            early = self._before.get(locality) or self._run(text, [passes[:locality]], seconds)[0]
            if guarded := library.mend(early, host.RELEASE):
                text, start, chosen = guarded, locality, None
        if not chosen:
            chosen, self._code = self._run(text, [passes[start:end], passes[end:]], seconds)
            self._is_due = False
        return library.mend(chosen, host.RELEASE) or chosen
