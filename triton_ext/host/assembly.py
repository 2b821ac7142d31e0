"""Runs the stages after ttgir ahead of time, to learn how many registers the code really takes.

When Triton reaches those stages with the same input, it gets the results back, so nothing is compiled twice.
"""

import collections
import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .. import host
from ..core import interruptions

Stage = Callable[[Any, dict[str, Any]], Any]
_REGISTER_COUNT, _FRAME_SIZE = b"\x2f", b"\x11"


class Registers(NamedTuple):
    """Of one thread."""

    used: int
    spills: int


class _Run(NamedTuple):
    """What one stage made of one input."""

    output: Any
    metadata: dict[str, Any]
    """The entries that it set."""
    error: Exception | None = None


def _of_cubin(cubin: bytes) -> Registers:
    """Read the records in `.nv.info` directly: starting cuobjdump would add 4% to a compile."""

    def largest(attribute: bytes) -> int:
        # A record is its format, its attribute, a length of 8, a symbol and the value.
        values = re.findall(rb"\x04" + attribute + rb"\x08\x00..\x00\x00(...\x00)", cubin, re.DOTALL)
        return max(int.from_bytes(value, "little") for value in values)

    # A routine such as sin has a frame too, but then it has one on both sides.
    return Registers(largest(_REGISTER_COUNT), largest(_FRAME_SIZE) // 4)


def _of_amdgcn(amdgcn: str) -> Registers:
    names = "vgpr_count", "vgpr_spill_count"
    return Registers(*(max(map(int, re.findall(rf"\.{name}:\s*(\d+)", amdgcn))) for name in names))


_READERS: dict[str, Callable[[Any], Registers]] = {"cubin": _of_cubin, "amdgcn": _of_amdgcn}
"""By the first stage whose output has the count."""


def registers_of(asm: Mapping[str, Any]) -> Registers:
    """Take a compiled kernel's `asm`. A routine such as sin has an array on the stack, which is no spill."""
    used, frame = next(read(asm[stage]) for stage, read in _READERS.items() if stage in asm)
    arrays = re.findall(r"__local_depot\d+\[(\d+)\]", asm.get("ptx", ""))
    # A frame has a whole number of 8-byte words.
    return Registers(used, max(frame - 2 * math.ceil(sum(map(int, arrays)) / 8), 0))


class Assembler:
    def __init__(self, stages: dict[str, Stage]) -> None:
        """Take over the later stages. Whatever wraps them afterwards sees only the code that ships."""
        names = list(stages)
        self._stages = {name: stages[name] for name in names[names.index("ttgir") + 1 :]}
        self._runs: dict[tuple[str, str], _Run] = {}
        stages.update({name: functools.partial(self._replay, name) for name in self._stages})

    def registers(self, ttgir: str, context: Any, metadata: dict[str, Any]) -> Registers | None:
        """Return None if a stage fails. Should that code ship, the stage raises its error then."""
        # LLVM ends the process on assembly that it cannot place, and the executor never needs that stage.
        if "amdgcn" in self._stages and "tt.elementwise_inline_asm" in ttgir:
            return None
        code = host.parse(ttgir, context)
        for name, stage in self._stages.items():
            # The first stage lowers the module in place.
            key = name, str(code)
            if key not in self._runs:
                self._runs[key] = _run(stage, code, metadata)
            code, changes, error = self._runs[key]
            if error:
                return None
            if name in _READERS:
                return _READERS[name](code)
            metadata = metadata | changes
        return None

    def _replay(self, name: str, code: Any, metadata: dict[str, Any]) -> Any:
        # Another hook or an override may have changed the code since.
        run = self._runs.get((name, str(code))) if self._runs else None
        if not run:
            return self._stages[name](code, metadata)
        if run.error:
            raise run.error
        metadata.update(run.metadata)
        return run.output


def _run(stage: Stage, code: Any, metadata: dict[str, Any]) -> _Run:
    written: Any = collections.ChainMap({}, metadata)
    try:
        return _Run(stage(code, written), written.maps[0])
    except Exception as error:
        interruptions.reraise()
        return _Run(None, {}, error)
