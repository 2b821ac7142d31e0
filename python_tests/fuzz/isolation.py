"""Calls a function in a child process, because stock's compiler may abort or never end."""

import faulthandler
import os
import pickle
import resource
import signal


def _limit(seconds):
    # Processor time, so that a busy machine changes no verdict. The alarm is for a deadlock.
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, 10 * seconds)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def isolated(function, seconds):
    """Return the function's result, or None if it raises, crashes or takes longer than `seconds`."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            _limit(seconds)
            with open(writing, "wb") as pipe:
                pickle.dump(function(), pipe)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    return None if os.waitpid(child, 0)[1] else pickle.loads(answer)
