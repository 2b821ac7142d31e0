"""Runs a program in a child process, so that this one is left to report however the program ends.

Both stay in one process group, so the program keeps standard input, the terminal and job control.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_PASSED_ON = (*ENDING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2)
_PR_SET_PDEATHSIG = 1
_WITNESS = """
import os, signal
while asked := os.read(0, 1):
    os.write(1, b"y" if signal.sigtimedwait(asked, 0.05) else b"n")
"""
"""Tells whether a signal reached it too, and so went to the whole group."""


class Supervisor:
    def __init__(self, program: subprocess.Popen[bytes], witness: subprocess.Popen[bytes]) -> None:
        self._program, self._witness = program, witness
        self.signals: list[int] = []
        """Those that this process has received."""
        self._handled = 0

    def _reached_program(self, number: int) -> bool:
        """It did if it went to the whole group, unless the program has left that."""
        assert self._witness.stdin and self._witness.stdout
        with contextlib.suppress(BrokenPipeError):
            self._witness.stdin.write(bytes([number]))
        return self._witness.stdout.read(1) == b"y" and os.getpgid(self._program.pid) == os.getpgrp()

    def wait(self, seconds: float) -> int | None:
        """Return the program's status if it ends in this time: below zero for a signal that killed it."""
        for number in self.signals[self._handled :]:
            self._handled += 1
            if not self._reached_program(number):
                self._program.send_signal(number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._program.wait(seconds)
        return self._program.returncode

    @property
    def interruption(self) -> int | None:
        """The signal that asked either process to end, if any. A shell gives 128 more as the status."""
        status = self._program.returncode or 0
        return next((each for each in (*self.signals, -status, status - 128) if each in ENDING_SIGNALS), None)


def dying_with_this_process() -> Callable[[], None]:
    """Return a child's `preexec_fn`."""
    parent, prctl = os.getpid(), ctypes.CDLL(None).prctl

    def die_with_parent() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            os._exit(1)

    return die_with_parent


@contextlib.contextmanager
def supervising(command: Sequence[str], environment: Mapping[str, str]) -> Iterator[Supervisor]:
    """Until the block ends, signals that would end this process go to the program instead."""
    with contextlib.ExitStack() as stack:
        # A process that ignores this signal gets no exit status.
        stack.callback(signal.signal, signal.SIGCHLD, signal.signal(signal.SIGCHLD, signal.SIG_DFL))
        witness = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WITNESS],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, _PASSED_ON),
        )
        stack.enter_context(witness)
        program = subprocess.Popen(
            command, env=environment, close_fds=False, preexec_fn=dying_with_this_process()
        )
        stack.enter_context(program)
        stack.callback(program.kill)
        supervisor = Supervisor(program, witness)
        for number in _PASSED_ON:
            # What nohup or a shell has made the command ignore, the program ignores too.
            if signal.getsignal(number) is not signal.SIG_IGN:
                before = signal.signal(number, lambda number, _: supervisor.signals.append(number))
                stack.callback(signal.signal, number, before)
        yield supervisor
