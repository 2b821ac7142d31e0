"""Decides which of a launch's races matter, and finds both sides of each by running the launch again.

Warps that hold spare copies of a small tile load it too, and so race with the warp that stores it. Nothing
uses what they read. Such a race is dropped if the launch gives the same bytes whatever those reads return.
"""

import contextlib
from collections import defaultdict

import numpy as np

from . import source_lines
from .arrays import Array
from .errors import ExecutionError, Race
from .grid import Launch
from .machine import Machine
from .memory import Access, Conflict
from .parser import Instruction
from .regions import Region

_VERBS = {"read": "read", "write": "written", "update": "updated atomically"}


class _Explained(Exception):
    """Ends a run that has seen all that it came for."""


def _moments(machine: Machine, region: Region, threads: Array, offsets: Array) -> Array:
    """Return a number for each byte in each stretch between barriers. It may wrap round."""
    moments: Array = machine.threads.interval(threads) * region.size + offsets
    return moments


class _FirstRun:
    """Sorts the races into those between a warp's read and another's write, and all others."""

    def __init__(self, launch: Launch) -> None:
        self.certain: dict[str, Conflict] = {}
        self.missing_fence: Race | None = None  # the first
        self.maybe_unused: dict[str, Conflict] = {}
        self.written: dict[Region, list[tuple[Array, Array]]] = defaultdict(list)
        self.error: ExecutionError | None = None
        try:
            launch.run(self._prepare)
        except ExecutionError as error:
            self.error = error

    def _prepare(self, machine: Machine) -> None:
        def note(conflict: Conflict) -> None:
            region = conflict.region
            if conflict.actors == "warps" and conflict.is_with_a_read and region is not machine.shared.region:
                self.maybe_unused.setdefault(region.name, conflict)
                moments = _moments(machine, region, conflict.threads, conflict.offsets)
                self.written[region].append((moments, conflict.writers))
            else:
                self.certain.setdefault(region.name, conflict)

        def note_fence(race: Race) -> None:
            self.missing_fence = self.missing_fence or race

        machine.device.on_race = machine.shared.on_race = note
        machine.on_missing_fence = note_fence


def _ignore_races(machine: Machine) -> None:
    machine.device.on_race = machine.shared.on_race = lambda _: None
    machine.on_missing_fence = None


def _outcome(launch: Launch) -> tuple[list[Array], list[str]]:
    return [region.data for region in launch.arrays], launch.printed


def _is_unused(launch: Launch, written: dict[Region, list[tuple[Array, Array]]]) -> bool:
    """Whether the launch ends the same when each racing read loses its race, or gives zeros, or ones."""
    tables = {}
    for region, parts in written.items():
        moments, writers = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(moments)
        tables[region] = moments[order], writers[order]

    def prepare(machine: Machine) -> None:
        def spoil(access: Access, rows: Array) -> None:
            if access.kind == "read" and access.region in tables:
                (raced, writers), threads = tables[access.region], access.threads[:, None]
                offsets = access.offsets[:, None] + np.arange(access.width)
                moments = _moments(machine, access.region, threads, offsets)
                nearest = np.searchsorted(raced, moments) % len(raced)
                races = (raced[nearest] == moments) & (writers[nearest] != machine.threads.warp_bit[threads])
                first, last = access.region.original[offsets], final[access.region][offsets]
                np.copyto(rows, np.where(rows == last, first, last) if fill is None else fill, where=races)

        _ignore_races(machine)
        machine.device.observers.append(spoil)

    arrays, printed = _outcome(launch)
    final = {region: region.data for region in tables}
    for fill in (None, np.uint8(0), np.uint8(0xFF)):  # noqa: B007
        try:
            launch.run(prepare)
        except ExecutionError:
            return False
        again = _outcome(launch)
        if printed != again[1] or not all(map(np.array_equal, arrays, again[0])):
            return False
    return True


def _explain(launch: Launch, first: Conflict) -> str:
    """Run until the race comes again, noting who touches its byte on the way."""
    touches: list[tuple[str, Instruction | None, Machine, Array]] = []
    byte = first.offsets[0]

    def prepare(machine: Machine) -> None:
        def note(access: Access, _: Array) -> None:
            if access.region.name == first.region.name:
                hits = (access.offsets <= byte) & (byte < access.offsets + access.width)
                if hits.any():
                    touches.append((access.kind, machine.instruction, machine, access.threads[hits]))

        def stop(conflict: Conflict) -> None:
            if (conflict.actors, conflict.place, conflict.offsets[0]) == (first.actors, first.place, byte):
                raise _Explained

        _ignore_races(machine)
        for memory in (machine.device, machine.shared):
            memory.observers.append(note)
            memory.on_race = stop

    with contextlib.suppress(_Explained, ExecutionError):
        launch.run(prepare)

    def side(kind: str, instruction: Instruction | None, machine: Machine, thread: int) -> str:
        where = source_lines.describe(launch.program.llir, instruction)
        return f"\n  {_VERBS[kind]} by {machine.threads.describe(thread)}{where}"

    def actors(machine: Machine) -> Array:
        threads = machine.threads
        return {"lanes": threads.index, "warps": threads.warp_bit}.get(first.actors, threads.in_grid)

    last_kind, last_instruction, last_machine, _ = touches[-1]
    thread, other = int(first.threads[0]), ""
    for kind, instruction, machine, threads in touches:
        others = threads[actors(machine)[threads] != actors(last_machine)[thread]]
        if others.size and (kind != last_kind or kind == "write"):
            other = side(kind, instruction, machine, int(others[0]))
    last = side(last_kind, last_instruction, last_machine, thread)
    return f"kernel `{launch.kernel.name}`: {first.error()}{other}{last}"


def run_and_judge(launch: Launch) -> tuple[list[str], ExecutionError | None]:
    """Run a launch to its end. Return a description of the first race on each array, and any other error.

    The launch is left with the results of threads that run in lockstep, uncommitted.
    """
    first = _FirstRun(launch)
    races = first.certain
    if first.maybe_unused and not first.error and not _is_unused(launch, first.written):
        for region, written in first.written.items():
            launch.run(_ignore_races)
            if len(first.written) == 1 or not _is_unused(launch, {region: written}):
                races.setdefault(region.name, first.maybe_unused[region.name])
        races = races or first.maybe_unused
    descriptions = [_explain(launch, conflict) for conflict in races.values()]
    if first.missing_fence:
        descriptions.append(f"kernel `{launch.kernel.name}`: {first.missing_fence}")
    if races and not first.error:
        launch.run(_ignore_races)
    return descriptions, first.error
