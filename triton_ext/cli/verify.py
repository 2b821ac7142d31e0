"""Run a program, and tell for each of its kernels whether the plugin gives stock's results."""

import argparse
import contextlib
import json
import os
import signal
import tempfile
import time
from pathlib import Path
from typing import Any

from ..core import files
from ..core.errors import TritonExtError
from ..trials import joining
from ..trials.journal import Journal
from . import program, trial, verified
from .supervisor import Supervisor, supervising
from .verdicts import Verdicts, complain

_TICK_SECONDS = 0.1
_BRIEF_SECONDS = 2
_IDLE_SECONDS = 30
"""How long workers that outlive the program may stay silent before the command ends without them."""
_SHARED_OPTIONS = ("target", "races", "max_threads", "max_mib", "launches", "shapes", "exact")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "SCRIPT may also be a saved launch, or a folder of them. Exits with 0 if all kernels agree, with 1 "
        "if one does not, with 2 for bad input, a program that fails or a kernel that could not be "
        "verified, and with 130 after Ctrl-C."
    )
    parser.add_argument("--exact", action="store_true", help="demand equal bits")
    for name, default, purpose in (
        ("--launches", 3, "compare each kernel's first N launches, and N with real data"),
        ("--shapes", 64, "compare each kernel's first N shapes"),
    ):
        about = f"{purpose} (default: {default})"
        parser.add_argument(name, type=trial.positive, default=default, metavar="N", help=about)
    parser.add_argument("--reproducers", type=Path, metavar="DIR", help="by default in Triton's cache")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows to this file")
    trial.add_arguments(parser)


def _environment(arguments: argparse.Namespace, found: program.Program, journal: str) -> dict[str, str]:
    plan = {name: getattr(arguments, name) for name in _SHARED_OPTIONS} | {
        "journal": journal,
        "only": arguments.only.pattern,
        "reproducers": arguments.reproducers and str(arguments.reproducers.absolute()),
        # A saved launch is its own reproducer.
        "saves_reproducers": bool(arguments.reproducers) or not trial.is_replay(found),
    }
    return os.environ | {"TRITON_EXT": "1", joining.VARIABLE: json.dumps(plan)}


def _changes_a_verdict(entry: dict[str, Any]) -> bool:
    return "in_progress" in entry.get("counts", ()) or "reproducer" in entry


class _Follower:
    """Reads the journal while the program runs."""

    def __init__(self, supervisor: Supervisor, journal: Journal, document: Path | None) -> None:
        self._supervisor, self._journal, self._document = supervisor, journal, document
        self.verdicts = Verdicts()

    def catch_up(self) -> bool:
        """Return whether there was news. It is told at once, in case this process is killed too."""
        entries = self._journal.read()
        for row in filter(None, map(self.verdicts.add, entries)):
            with contextlib.suppress(OSError):
                complain(f"kernel {row.name} is {row.verdict}")
        if self._document and any(map(_changes_a_verdict, entries)):
            # If this lasts, the final write reports it.
            with contextlib.suppress(TritonExtError):
                files.write(self._document, self.verdicts.document(None))
        return bool(entries)

    def wait_for_program(self) -> int:
        while (status := self._supervisor.wait(_TICK_SECONDS)) is None:
            self.catch_up()
        return status

    def wait_for_workers(self, has_failed: bool) -> bool:
        """Return whether one that may launch kernels is still running."""
        ended = heard = time.monotonic()
        is_told = False
        while self._journal.is_attended(may_launch=False):
            now = time.monotonic()
            if self.catch_up():
                heard = now
            if now - ended > _BRIEF_SECONDS:
                if has_failed or self._supervisor.interruption or now - heard > _IDLE_SECONDS:
                    break
                if not is_told:
                    complain("the program has ended; waiting for its workers. Ctrl-C stops the wait")
                    is_told = True
            time.sleep(_TICK_SECONDS / 10)
        is_left = self._journal.is_attended(may_launch=True)
        self.catch_up()
        return is_left


def _doubts(arguments: argparse.Namespace, verdicts: Verdicts, status: int, has_workers: bool) -> list[str]:
    """Return each reason why the run is no pass, even if no kernel is different."""
    doubts = verdicts.gaps()
    if status:
        how = f"failed with status {status}" if status > 0 else f"was killed ({signal.strsignal(-status)})"
        doubts.append(f"the program {how}, so some kernels may be missing")
    elif has_workers:
        doubts.append("a worker is still running, so some kernels may be missing. End it with the program")
    if not doubts and not any(row.counts["compared"] for row in verdicts.rows):
        doubts.append("no launch could be compared" if verdicts.rows else trial.launched_nothing(arguments))
    return doubts


def _conclude(
    arguments: argparse.Namespace, supervisor: Supervisor, journal: Journal, document: Path | None
) -> int:
    follower = _Follower(supervisor, journal, document)
    ending = follower.wait_for_program()
    has_workers = follower.wait_for_workers(has_failed=bool(ending))
    if (verdicts := follower.verdicts).refusal:
        raise TritonExtError(verdicts.refusal)
    is_different = any(row.worst.disagrees for row in verdicts.rows)
    if number := supervisor.interruption:
        status = 128 + number
        doubts = [*verdicts.gaps(), f"{signal.Signals(number).name} stopped the run, so it is incomplete"]
    else:
        doubts = _doubts(arguments, verdicts, ending, has_workers)
        status = 1 if is_different else 2 if doubts else 0
    try:
        if document:
            files.write(document, verdicts.document(status))
    finally:
        verdicts.show()
    if is_different and arguments.exact:
        print("--exact demands equal bits, which the plugin promises under TRITON_EXT_KEEP_ORDER=1")
    for doubt in doubts:
        complain(doubt)
    return status


def run(arguments: argparse.Namespace) -> int:
    found = trial.find(arguments)
    document = arguments.json and trial.output(arguments.json)
    program.need_numpy("verify")
    if document:
        # An earlier run's file must not pass for this one's.
        files.write(document, Verdicts().document(None))
    with tempfile.TemporaryDirectory(prefix="triton-ext-", ignore_cleanup_errors=True) as folder:
        (journal := Journal(folder)).create()
        with supervising(verified.command_for(found), _environment(arguments, found, folder)) as supervisor:
            return _conclude(arguments, supervisor, journal, document)
