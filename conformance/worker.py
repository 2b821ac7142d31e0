"""Runs a share of some pytest files on the virtual GPU: with the plugin, and under stock where that fails."""

import itertools
import os
import random
import re
import signal
import time
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from _pytest.runner import runtestprotocol

import triton_ext
from conformance import outcomes
from conformance.outcomes import Outcome
from triton_ext import simt

_ABOUT_ASSEMBLY = re.compile(r"\basm\b|ptx|amdgcn|ttgir|llir|sass|\bgcn")


class TooSlow(Exception):
    """No `ExecutionError`, which the executor may take for the outcome of a trial run."""


def _give_up(*_: object) -> None:
    raise TooSlow("the test ran out of processor time")


def _classify(error: pytest.ExceptionInfo[BaseException]) -> Outcome:
    message = re.sub(r"kernel `\w+`:? ", "", " ".join(error.exconly(tryshort=True).split()))
    message = re.sub(r"^[\w.]+\.(?=\w+:)", "", message)[:300]
    if error.errisinstance((pytest.skip.Exception, pytest.xfail.Exception)):
        return Outcome("skipped")
    if error.errisinstance((simt.UnknownInstruction, simt.LaunchTooLarge, TooSlow)):
        return Outcome("gap", message)
    statement = " ".join(str(error.traceback[-1].statement).split())
    if error.errisinstance(AssertionError) and _ABOUT_ASSEMBLY.search(statement):
        return Outcome("assembly", statement)
    return Outcome("failed", message)


def in_turns(items: list[pytest.Item], seed: int) -> list[pytest.Item]:
    """Take a random case of each test function in turn, so that any beginning is a broad sample."""
    cases = defaultdict(list)
    for item in sorted(items, key=lambda item: random.Random(f"{seed} {_name(item)}").random()):
        cases[item.path, item.name.partition("[")[0]].append(item)
    return [item for turn in itertools.zip_longest(*cases.values()) for item in turn if item]


def _name(item: pytest.Item) -> str:
    return f"{item.path.name}::{item.name}"


@dataclass(eq=False)
class Worker:
    """A pytest plugin. It goes on where the log ends, so a crash costs one test."""

    target: str
    log: Path
    arguments: list[str]
    share: slice
    count: int | None
    seconds: float
    seed: int
    _outcome: Outcome | None = None

    def run(self) -> None:
        # A fallback would pass for ours.
        os.environ["TRITON_EXT_STRICT"] = "1"
        torch.set_num_threads(1)
        signal.signal(signal.SIGVTALRM, _give_up)
        with simt.virtual_gpu(self.target, races="warn"):
            status = pytest.main(["-qq", "-p", "no:cacheprovider", "-W", "ignore", *self.arguments], [self])
        raise SystemExit(status)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed:
            raise session.Interrupted("a file of tests does not load")
        log, ran = outcomes.read(self.log), 0
        for item in in_turns(session.items, self.seed)[self.share]:
            if ran == self.count:
                break
            known = log.get(_name(item), {})
            ours = known.get("ours") or self._run(item, "ours")
            if outcomes.needs_stock(ours) and "stock" not in known:
                self._run(item, "stock")
            ran += ours.kind != "skipped"
        return True

    def pytest_runtest_makereport(self, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo:
            self._outcome = self._outcome or _classify(call.excinfo)
            # Rendering a failure takes longer than most tests.
            call.excinfo = call.excinfo if call.when == "setup" else None

    def _run(self, item: pytest.Item, side: str) -> Outcome:
        outcomes.append(self.log, _name(item), side, Outcome("crashed", "the process ended"))
        self._outcome = None
        for set_seed in (random.seed, np.random.seed, torch.manual_seed):
            set_seed(self.seed)
        start = time.process_time()
        signal.setitimer(signal.ITIMER_VIRTUAL, self.seconds)
        with triton_ext.enabled(side == "ours"), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", simt.RaceWarning)
            runtestprotocol(item, log=False)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        races = [" ".join(str(w.message).split()) for w in caught if w.category is simt.RaceWarning]
        outcome = self._outcome or (Outcome("race", races[0]) if races else Outcome("passed"))
        outcomes.append(self.log, _name(item), side, outcome, time.process_time() - start)
        return outcome
