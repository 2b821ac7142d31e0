"""Run a full-size program with no GPU and no memory for its tensors, and predict what its kernels gain."""

import argparse
import contextlib
import json
import os
import shlex
import signal
import sys
import tempfile
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .. import targets
from ..core import files, settings
from ..core.errors import TritonExtError
from ..report import Report, estimates
from ..trials.journal import Journal
from . import program, record, reports, trial
from .supervisor import Supervisor, supervising
from .worker import Worker, Workers

_TICK_SECONDS = 0.2
_MOST_JOBS = 8
_WHAT_COUNTS = (
    "Only the kernels of torch.compile and of triton.jit count, in the program's first process, and only for "
    "tensors on `cuda`, not on `cpu` or `meta`."
)
_VARIABLES = {
    # The program gets no real GPU, and the workers alone run the plugin.
    **dict.fromkeys(("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"), ""),
    **dict.fromkeys(("TRITON_EXT", "TRITON_EXT_AUTOTUNE", "TRITON_INTERPRET"), "0"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits with 0 for a whole estimate, with 1 if the program ended early or a kernel has no time, and "
        "with 2 for bad input or no launch."
    )
    add, jobs = parser.add_argument, min(len(os.sched_getaffinity(0)), _MOST_JOBS)
    add("--target", required=True, help="such as cuda:90 or hip:gfx942")
    add("--all", action="store_true", help="list every kernel, and not only those that take most of the time")
    add("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    add("--html", type=Path, metavar="FILE", help="also draw each kernel against its floor")
    add("--save", type=Path, metavar="DIR", help="save the launches, for `verify`, `bench` and `explain`")
    about = "stop the program after N launches and torch ops without a new kernel (default: 50000)"
    add("--stop-after", type=trial.positive, default=50_000, metavar="N", help=about)
    add(
        "--jobs",
        type=trial.positive,
        default=jobs,
        metavar="N",
        help=f"compiling processes (default: {jobs})",
    )
    program.add_arguments(parser)


class _Follower:
    """Reads the journal while the program runs, and has each new launch predicted at once."""

    def __init__(self, journal: Journal, pool: Workers, arguments: argparse.Namespace) -> None:
        from ..estimation.predicting import Gpu

        self._journal, self._pool, self._saves = journal, pool, bool(arguments.save)
        self.gpu = Gpu.of(arguments.target)
        self.kernels: list[Report] = []
        self.predictions: list[Future[tuple[Report, list[Any]]]] = []
        self.notes: list[str] = []
        self.ending: Report | None = None

    def _predict(self, entry: Report, worker: Worker) -> tuple[Report, list[Any]]:
        """Also return the launches that are to be saved."""
        from ..estimation.choosing import Search

        try:
            search = Search(entry, self.gpu, worker.call)
        except TritonExtError as error:
            return {side: {"us": None, "obstacle": str(error)} for side in ("stock", "ours")}, []
        result, launches = search.result(), search.launches if self._saves and entry["can_replay"] else []
        return result, [each for number, each in enumerate(launches) if search.is_offered(number, "stock")]

    def catch_up(self) -> None:
        for entry in self._journal.read():
            if "launch" in entry:
                self.kernels[entry["launch"]]["launches"] += 1
            elif "configurations" in entry:
                self.kernels.append({"kernel": entry["name"], "shape": entry["shape"], "launches": 0})
                self.predictions.append(self._pool.submit(self._predict, entry))
            elif "note" in entry:
                self.notes.append(entry["note"])
            else:
                self.ending = entry

    def wait_for(self, supervisor: Supervisor) -> None:
        while (status := supervisor.wait(_TICK_SECONDS)) is None:
            self.catch_up()
        self.catch_up()
        if not self.ending and (status or supervisor.interruption):
            how = "was interrupted" if supervisor.interruption else _how_it_ended(status)
            self.ending = {"ending": f"The program {how}.", "is_whole": False}


def _how_it_ended(status: int) -> str:
    if status == -signal.SIGSEGV:
        return (
            "was killed by SIGSEGV at the line above, as happens when native code reads a tensor of the GPU"
        )
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"


def _save(folder: Path, kernel: Report, launches: list[Any]) -> None:
    from ..trials import recorded

    if launches:
        sizes = [launches[0].record[name] for name in ("grid", "arrays", "arguments")]
        digest = recorded.digest(kernel["kernel"], launches[0].ttir, sizes)
        entries = {"kernel": f"{files.stem(kernel['kernel'])[:60]}_{digest}", "launches": kernel["launches"]}
        kernel["saved"] = [recorded.save(folder, each.ttir, each.record | entries).name for each in launches]


def _estimate(arguments: argparse.Namespace) -> estimates.Estimate:
    with (
        tempfile.TemporaryDirectory(prefix="triton-ext-", ignore_cleanup_errors=True) as folder,
        Workers(arguments.jobs) as pool,
    ):
        (journal := Journal(folder)).create()
        follower = _Follower(journal, pool, arguments)
        plan = {name: getattr(arguments, name) for name in ("module", "script", "target", "stop_after")}
        command = [sys.executable, "-m", f"{__package__}.dry", json.dumps(plan | {"journal": folder})]
        # Nothing that was tuned or compiled for a made-up GPU may reach a real one.
        caches = {"TRITON_CACHE_DIR": f"{folder}/triton", "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor"}
        scratch = {"TMPDIR": tempfile.mkdtemp(dir=folder)}
        with supervising(command, os.environ | _VARIABLES | caches | scratch) as supervisor:
            follower.wait_for(supervisor)
        waiting = tqdm(follower.predictions, "predicting", leave=False, disable=None)
        for kernel, prediction in zip(follower.kernels, waiting, strict=True):
            result, launches = prediction.result()
            kernel.update(result)
            _save(arguments.save, kernel, launches)
    ending = follower.ending
    notes = follower.notes + ([ending["ending"]] if ending else [])
    return estimates.Estimate(
        arguments.target, follower.gpu.name, follower.kernels, notes, not ending or ending["is_whole"]
    )


def run(arguments: argparse.Namespace) -> int:
    arguments.target, found = targets.known_name(arguments.target), program.find(arguments)
    program.need_numpy("estimate")
    settings.current()
    for path in filter(None, (arguments.json, arguments.html)):
        files.check_writable(path)
    if arguments.save:
        record.prepare(arguments.save)
    estimate = _estimate(arguments)
    if not estimate.kernels:
        hints = [_WHAT_COUNTS] if estimate.is_whole else []
        raise TritonExtError(" ".join(["the program launched no Triton kernel.", *estimate.notes, *hints]))
    with contextlib.ExitStack() as afterwards:
        # A reader that has closed the terminal's pipe must not cost the files.
        afterwards.callback(_write_files, arguments, estimate, shlex.join(found.command))
        if estimate.timed:
            reports.show_fitted(estimate.rows(arguments.all), range(2, 8))
        reports.tell(*estimate.remarks())
        if saved := sum(len(kernel.get("saved", ())) for kernel in estimate.kernels):
            folder = shlex.quote(str(arguments.save))
            reports.tell(f"{saved} launches in {folder}, for `triton-ext verify`, `bench` and `explain`.")
        if estimate.timed:
            reports.tell(*estimate.conclusion())
    return int(not estimate.is_whole or len(estimate.timed) < len(estimate.kernels))


def _write_files(arguments: argparse.Namespace, estimate: estimates.Estimate, command: str) -> None:
    if arguments.json:
        files.write(arguments.json, estimate.document())
    if arguments.html:
        from ..report import page

        files.write(arguments.html, page.render_estimate(command, estimate))
