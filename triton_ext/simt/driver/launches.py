"""Takes the place of Triton's launcher: runs a compiled kernel on the executor, and reports its faults."""

import functools
import math
import operator
import re
import sys
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import triton
from tqdm import tqdm
from triton.runtime import _allocation

from ...launches.code import leaves
from ..compiler import Program
from ..errors import LaunchTooLarge, Race, RaceWarning, UnknownInstruction
from ..grid import Launch
from ..race_verdicts import run_and_judge
from .arguments import Arguments
from .devices import Device

MAX_THREADS = 1 << 22
MAX_BYTES = 1 << 30
_QUIET_SECONDS = 3
_CUDA_GRID_SIDE = 65535
_progress_bar = functools.partial(tqdm, unit="program", leave=False, miniters=0, mininterval=1)
_STREAM = threading.RLock()
"""The launches of all threads take turns."""


@dataclass
class Session:
    """One use of a virtual GPU: its settings, and what has run on it."""

    device: Device
    races: str
    max_threads: int
    launches: int = 0
    instructions: int = 0


class Launcher:
    def __init__(self, session: Session, source: Any, metadata: Any) -> None:
        self._first_session, self._metadata, self._signature = session, metadata, source.signature
        self._written: set[str] = set()
        self.llir: str | None = None

    @property
    def _session(self) -> Session:
        """Triton keeps a kernel for as long as the process lives, and so for later sessions."""
        return getattr(triton.runtime.driver._active, "session", self._first_session)

    def _refuse_unless_runnable(self, programs: int) -> Program:
        metadata, session = self._metadata, self._session
        kernel, lanes = f"kernel `{metadata.name}`", metadata.target.warp_size
        if self.llir is None:
            raise UnknownInstruction(f"{kernel} has no LLVM IR to run: is TRITON_STORE_BINARY_ONLY set?")
        if "setmaxnreg" in self.llir:
            raise UnknownInstruction(f"{kernel}: warp specialization is not modelled")
        if (threads := programs * metadata.num_ctas * metadata.num_warps * lanes) > session.max_threads:
            raise LaunchTooLarge(
                f"{kernel} has {threads:,} threads, and the virtual GPU takes {session.max_threads:,}: "
                "use smaller inputs, or raise --max-threads"
            )
        target, ctas = session.device.target, metadata.num_ctas
        return Program(self.llir, "", (), metadata.num_warps, lanes, metadata.shared, target, ctas)

    def _arguments(self, values: Sequence[Any], programs: int, stream: Any) -> tuple[Arguments, Any]:
        """Also return the scratch memory, which must outlive the launch."""
        arguments, scratch = Arguments(getattr(self._metadata, "tensordesc_meta", None)), None
        for leaf in leaves(self._signature, values):
            arguments.add(*leaf)
        if size := getattr(self._metadata, "global_scratch_size", 0):
            scratch = _allocation._allocator.get()(
                programs * self._metadata.num_ctas * size, self._metadata.global_scratch_align, stream
            )
            arguments.add("scratch memory", "*i8", scratch)
        if arguments.has_bare_addresses or re.search(r"inttoptr .* to ptr addrspace\(1\)", self.llir or ""):
            arguments.follow_addresses()
        return arguments, scratch

    def _run(self, grid: tuple[int, int, int], stream: Any, values: Sequence[Any]) -> None:
        session, name, programs = self._session, self._metadata.name, math.prod(grid)
        program = self._refuse_unless_runnable(programs)
        arguments, _scratch = self._arguments(values, programs, stream)
        regions = list(arguments.regions())
        if (size := sum(region.size for region in regions)) > MAX_BYTES:
            raise LaunchTooLarge(
                f"kernel `{name}` has {size:,} bytes of arrays, and the virtual GPU takes {MAX_BYTES:,}"
            )
        for region in regions:
            region.is_tracked = region.name in self._written
        together = programs if self._metadata.launch_cooperative_grid else session.device.multiprocessors
        launch = Launch(program, grid, arguments.numbers, regions, together)
        # A bar flushes both streams, which the program may have closed.
        is_mute = any(not stream or getattr(stream, "closed", False) for stream in (sys.stdout, sys.stderr))
        with _progress_bar(desc=name, total=programs, delay=_QUIET_SECONDS, disable=is_mute) as bar:
            launch.on_progress = lambda finished: bar.update(finished - bar.n)
            races, error = run_and_judge(launch)
        self._written.update(region.name for region in regions if region.is_tracked)
        if launch.printed:
            sys.stdout.write("".join(launch.printed))
        if races and session.races == "raise":
            raise Race("\n".join(races))
        for race in races:
            warnings.warn(race, RaceWarning, stacklevel=3)
        if error:
            raise error.with_traceback(None)
        launch.commit()
        session.launches += 1
        session.instructions += launch.counts.instructions

    def __call__(self, x: int, y: int, z: int, stream: Any, *rest: Any) -> None:
        _function, _packed_metadata, about, enter, leave, *values = rest
        if enter:
            enter(about)
        grid = operator.index(x), operator.index(y), operator.index(z)
        if self._metadata.target.backend == "cuda" and max(grid[1:]) > _CUDA_GRID_SIDE:
            raise LaunchTooLarge(
                f"kernel `{self._metadata.name}` has the grid {grid}, "
                f"and CUDA takes at most {_CUDA_GRID_SIDE:,} along y and z"
            )
        if min(grid) > 0:
            with _STREAM:
                self._run(grid, stream, values)
        if leave:
            leave(about)
