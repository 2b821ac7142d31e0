"""The processes that run Triton's passes."""

import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cases import compile_case
from examples.modes import layouts
from triton_ext.host import helper


@pytest.fixture(autouse=True)
def fresh_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))


def test_a_helper_that_dies_between_kernels_is_replaced():
    with layouts("cheapest"):
        compile_case("update_in_place")
        for idle in helper._idle:
            idle._process.kill()
            idle._process.wait()
        assert compile_case("join_tree").metadata.triton_ext == "assigned"


@pytest.mark.once
def test_a_program_may_close_a_helpers_descriptors_and_reuse_their_numbers():
    script = """
import os, cases, triton_ext
triton_ext.enable()
cases.compile_case("update_in_place")
os.closerange(3, 4096)
own = [open(os.devnull, "w") for _ in range(12)]
cases.compile_case("join_tree")
assert all(os.path.samestat(os.fstat(file.fileno()), os.stat(os.devnull)) for file in own)"""
    env = os.environ | {"TRITON_EXT_STRICT": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], env=env, check=True)


def test_a_forked_child_has_a_helper_of_its_own_and_none_outlives_its_program():
    script = """
import os, sys, cases, triton_ext
from triton_ext.host import helper
triton_ext.enable()
cases.compile_case("update_in_place")
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0
cases.compile_case("join_tree" if child else "pack_nibbles")
print(helper._idle[0]._process.pid, flush=True)"""
    env = os.environ | {"TRITON_EXT_STRICT": "1"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[1], env=env)
    first, second = map(int, output.split())
    assert first != second and not any(Path(f"/proc/{pid}").exists() for pid in (first, second))


def test_a_helper_outlives_its_thread_but_not_its_killed_parent():
    """The helper is stopped, so like one in a long pass it reads nothing. A forked child lives on."""
    script = """
import os, signal, sys, threading, cases, triton_ext
from triton_ext.host import helper
triton_ext.enable()
thread = threading.Thread(target=cases.compile_case, args=["update_in_place"])
thread.start(), thread.join()
(first,) = helper._idle
cases.compile_case("join_tree")
assert helper._idle.pop() is first
first._process.send_signal(signal.SIGSTOP)
if not os.fork():
    print(first._process.pid, flush=True)
sys.stdin.read()"""
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[1], **pipes) as parent:
        pid = int(parent.stdout.readline())
        # The helper alone reads this pipe, which reports an error once it has no reader.
        requests = os.open(f"/proc/{pid}/fd/0", os.O_WRONLY)
        parent.kill()
        watch = select.poll()
        watch.register(requests, 0)
        if not (ended := watch.poll(60_000)):
            os.kill(pid, signal.SIGKILL)
        os.close(requests)
    assert ended
