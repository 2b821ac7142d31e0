"""Follows which programs' accesses happen before which others', by releases, acquires and fences.

A program's run is cut into *segments* at its releases. A release leaves at an address all the segments that
the program knows to be over, and an acquire learns those that a read found there. A set of segments is the
bits of an integer. As both vendors compile them, an atomic that releases is a fence and then a relaxed
atomic, and one that acquires is a relaxed atomic and then a fence.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .arrays import Array
from .errors import RunAgain
from .parser import Instruction
from .threads import Threads

_WORD_BYTES = 4
_WITHIN_A_PROGRAM = frozenset({"cta", "block", "workgroup", "wavefront", "singlethread"})
# Kernels spin on volatile loads where Triton gives them no load that acquires.
_ACQUIRING = frozenset({"acquire", "acq_rel", "seq_cst", "volatile"})
_RELEASING = frozenset({"release", "acq_rel", "seq_cst"})


class Semantics(NamedTuple):
    """What a fence, or an atomic or volatile access, does for other programs."""

    acquires: bool = False
    releases: bool = False
    # A program that drops what it read cannot tell who came before it, so it may not rely on that.
    observes: bool = False

    @classmethod
    def of(cls, words: Collection[str], observes: bool = False) -> "Semantics":
        """`words` has the ordering and the scope, as PTX or LLVM spells them."""
        if not _WITHIN_A_PROGRAM.isdisjoint(words):
            return cls(observes=observes)
        return cls(not _ACQUIRING.isdisjoint(words), not _RELEASING.isdisjoint(words), observes)

    @classmethod
    def in_llvm(cls, instruction: Instruction) -> "Semantics":
        return cls.of(re.findall(r"(?<![%@!\w.])\w+", instruction.text), instruction.is_used)


RELAXED, FULL_FENCE = Semantics(), Semantics(acquires=True, releases=True)


@dataclass
class Releases:
    """What one batch of programs leaves for the next.

    Most launches have no two programs that meet at a byte. So nothing is followed until two do, of which
    the later has observed an atomic, and then the launch starts again.
    """

    are_followed: bool = False
    segments: int = 0  # numbered from 1
    by_word: dict[int, int] = field(default_factory=dict)


class ProgramOrder:
    """What each program of a batch knows. Its threads count as one, whichever of them makes an atomic."""

    def __init__(self, threads: Threads, releases: Releases) -> None:
        self._threads, self._releases, count = threads, releases, threads.programs
        self._segment = np.arange(count, dtype=np.int32) + (releases.segments + 1)
        self.first_segment = self._segment.copy()  # names a program throughout the launch
        releases.segments += count
        self._is_empty, self._has_observed = np.ones(count, bool), np.zeros(count, bool)
        # The segments that are over for each, those that its last release covers, and those that its next
        # acquire will add.
        self._known, self._released, self._observed = [0] * count, [0] * count, [0] * count

    def segment(self, programs: Array) -> Array:
        current: Array = self._segment[programs]
        return current

    def note_access(self, programs: Array) -> None:
        """Only a segment with an access ends at a release, so spinning on a lock makes no new ones."""
        if self._releases.are_followed:
            self._is_empty[programs] = False

    def may_be_concurrent(self, earlier: Array, programs: Array) -> Array:
        """Return which of a table of segments are not known to be over, for each row's program. 0 is none."""
        suspects: Array = (earlier != 0) & (earlier != self._segment[programs])
        if self._releases.are_followed and suspects.any():
            count = self._threads.programs
            keys, places = np.unique(
                (earlier.astype(np.int64) * count + programs)[suspects], return_inverse=True
            )
            answers = [not self._known[key % count] >> key // count & 1 for key in keys.tolist()]
            suspects[suspects.copy()] = np.array(answers)[places]
        return suspects

    def are_concurrent(self, earlier: Array, programs: Array) -> Array:
        suspects = self.may_be_concurrent(earlier, programs)
        if not self._releases.are_followed and (suspects & self._has_observed[programs]).any():
            self._releases.are_followed = True
            raise RunAgain
        return suspects

    def fence(self, threads: Array, semantics: Semantics) -> None:
        if not self._releases.are_followed or semantics == RELAXED:
            return
        for program in np.flatnonzero(np.bincount(self._threads.program[threads])).tolist():
            if semantics.acquires:
                self._known[program] |= self._observed[program]
            if semantics.releases:
                self._release(program)

    def _release(self, program: int) -> None:
        if not self._is_empty[program]:
            self._known[program] |= 1 << int(self._segment[program])
            self._releases.segments += 1
            self._segment[program], self._is_empty[program] = self._releases.segments, True
        self._released[program] = self._known[program]

    def access(
        self, threads: Array, addresses: Array, width: int, semantics: Semantics, writes: bool
    ) -> None:
        """Note an atomic or volatile access, which the threads made in turn."""
        programs = self._threads.program[threads]
        self._has_observed[programs] |= semantics.observes
        if not self._releases.are_followed:
            return
        self.fence(threads, Semantics(releases=semantics.releases))
        # All the threads of a program may read one flag, and then one stands for all.
        new = np.append(True, (programs[1:] != programs[:-1]) | (addresses[1:] != addresses[:-1]))
        words = addresses[new, None].astype(np.int64) // _WORD_BYTES + np.arange(-(-width // _WORD_BYTES))
        by_word = self._releases.by_word
        for program, row in zip(programs[new].tolist(), words.tolist(), strict=True):
            for word in row:
                found = by_word.get(word, 0)
                if semantics.observes:
                    self._observed[program] |= found
                if writes and (released := self._released[program]):
                    by_word[word] = found | released if found else released
        self.fence(threads, Semantics(acquires=semantics.acquires))

    def cluster_barrier(self, threads: Array) -> None:
        """The blocks of each cluster release, and then acquire, at an address that no array has."""
        places = -_WORD_BYTES * (1 + self._threads.in_grid[threads] // self._threads.cluster_size)
        self.access(threads, places, 1, Semantics(releases=True), writes=True)
        self.access(threads, places, 1, Semantics(acquires=True, observes=True), writes=False)
