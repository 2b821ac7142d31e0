"""Shares a budget of time among the steps, and runs the tasks that a journal does not have yet."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from benchmarks import gpu_workers
from benchmarks.campaign.journal import Entry, Journal, OpenJournal
from triton_ext.core import library


class Task(NamedTuple):
    name: str
    action: Callable[[], Entry]
    """It runs in a worker."""
    is_foreign: bool = False
    """Whether it is about other people's code, which an error's details may quote."""


class Wave(NamedTuple):
    tasks: Sequence[Task]
    is_serial: bool = False
    """For commands that time, and know nothing of turns."""


class Step(NamedTuple):
    name: str
    share: float
    waves: Callable[[Journal], Iterable[Wave]]
    """A wave may depend on the entries of those before it."""


def _act(task: Task) -> Entry:
    return task.action()


def _entry(task: Task, answer: Entry | gpu_workers.TaskError) -> Entry:
    if isinstance(answer, gpu_workers.TaskError):
        return {"error": answer.args[0] if task.is_foreign else str(answer)}
    return answer


class Schedule:
    def __init__(self, journal: OpenJournal, jobs: int, stop: float, retries: bool) -> None:
        """`stop` is the monotonic time at which this run ends, whatever the budget."""
        self._journal, self._jobs, self._stop = journal, jobs, stop
        self._done = {name for name, entry in journal.entries.items() if not (retries and "error" in entry)}

    def is_finished(self, step: Step) -> bool:
        return all(task.name in self._done for wave in step.waves(self._journal) for task in wave.tasks)

    def _run_step(self, step: Step, seconds: float) -> None:
        start, before = time.monotonic(), self._journal.spent.get(step.name, 0)
        if (deadline := min(start + seconds, self._stop)) <= start or self.is_finished(step):
            return

        def note(**entry: object) -> None:
            spent = round(before + time.monotonic() - start, 2)
            self._journal.append({"step": step.name, "spent": spent, **entry})

        try:
            for wave in step.waves(self._journal):
                tasks = [task for task in wave.tasks if task.name not in self._done]
                answers = gpu_workers.run(_act, tasks, 1 if wave.is_serial else self._jobs, deadline)
                with contextlib.closing(answers):
                    for task, answer in answers:
                        note(task=task.name, build=library.build_id(), **_entry(task, answer))
                        self._done.add(task.name)
                        failure = answer if isinstance(answer, Exception) else answer.get("error")
                        print(f"{task.name}: {f'FAILED: {failure}' if failure else 'done'}", flush=True)
        finally:
            # The time of the tasks that were cut off counts too.
            note()

    def run(self, steps: Sequence[Step], budget: float) -> None:
        """A step gets its share, and what those before it left. What the last one leaves goes round again."""
        spent = self._journal.spent
        for shares in (itertools.accumulate(step.share for step in steps), itertools.repeat(1)):
            for number, (step, share) in enumerate(zip(steps, shares, strict=False), 1):
                own = share * budget - sum(spent.get(each.name, 0) for each in steps[:number])
                self._run_step(step, min(own, budget - sum(spent.values())))
