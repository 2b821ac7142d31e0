"""A failure that another run need not meet is retried or reported, and no cache keeps what it changed."""

import itertools
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

import triton_ext
from cases import compile_case
from promises import TRANSPOSE
from triton_ext import host
from triton_ext.compiler import attempt
from triton_ext.core import library
from triton_ext.host import helper, replay

pytestmark = pytest.mark.filterwarnings("error::triton_ext.FallbackWarning")
CASE = "welford_running_stats"


@pytest.fixture(autouse=True)
def new_cache(monkeypatch, tmp_path):
    """Turn the plugin on, with no idle helper. Gives a function that starts another empty cache."""

    def start():
        monkeypatch.setenv("TRITON_CACHE_DIR", tempfile.mkdtemp(dir=tmp_path))

    start()
    monkeypatch.delenv("TRITON_EXT_STRICT", raising=False)
    helper._close_idle()
    with triton_ext.enabled():
        yield start
    helper._close_idle()


def signal_helper_at(monkeypatch, is_due, number=signal.SIGKILL):
    """Send a signal to the helper before each request whose index `is_due`. Return those indices."""
    run, indices, hit = helper._Helper.run, itertools.count(), []

    def run_after_signal(self, *request):
        if is_due(index := next(indices)):
            hit.append(index)
            self._process.send_signal(number)
        return run(self, *request)

    monkeypatch.setattr(helper._Helper, "run", run_after_signal)
    return hit


def outcome(kernel):
    return kernel.asm["ttgir"], kernel.metadata.triton_ext, kernel.metadata.triton_ext_stock_compiles


@pytest.mark.parametrize(("index", "number"), [(0, signal.SIGKILL), (0, signal.SIGABRT), (1, signal.SIGKILL)])
def test_a_helper_that_is_killed_once_changes_nothing(index, number, monkeypatch, new_cache):
    usual = outcome(compile_case(CASE))
    new_cache()
    hit = signal_helper_at(monkeypatch, index.__eq__, number)
    assert outcome(compile_case(CASE)) == usual and hit == [index]


def test_a_new_helper_is_brought_to_the_state_of_the_one_that_it_replaces(monkeypatch):
    asked = []

    def run(self, text, *_):
        asked.append(text)
        if len(asked) == 4:
            raise helper.LostError
        return [text + "'"], ""

    monkeypatch.setattr(helper._Helper, "run", run)
    with helper.Lease() as lease:
        answers = [lease.run(text, [], 1)[0] for text in ("a", "b", "b'", "b''")]
    assert asked[4:] == ["b", "b'", "b''"] and answers[-1] == ["b'''"]


def wrap_python(monkeypatch, folder, script):
    wrapper = Path(folder, "python")
    wrapper.write_text(f"#!/bin/sh\n{script}\n".replace("PYTHON", f'"{sys.executable}" "$@"'))
    wrapper.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(wrapper))


FAILURES = {
    "killed": lambda patch, _: signal_helper_at(patch, lambda _: True),
    "killed after the reference": lambda patch, _: signal_helper_at(patch, lambda index: index > 0),
    "no Python": lambda patch, folder: patch.setattr(sys, "executable", str(folder / "absent")),
    "out of memory": lambda *where: wrap_python(*where, "echo LLVM ERROR: out of memory >&2; exit 134"),
}


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_that_lasts_is_reported_and_its_fallback_is_not_cached(name, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        FAILURES[name](patch, tmp_path)
        with pytest.warns(triton_ext.FallbackWarning, match="its helper process"):
            fallback = compile_case(CASE)
    later = compile_case(CASE)
    assert (fallback.metadata.triton_ext, *outcome(later)[1:]) == ("fallback", "assigned", True)
    # Another process may be reading the real entry.
    assert fallback.metadata_group["kernel.cubin"] != later.metadata_group["kernel.cubin"]


def test_a_helper_that_lost_its_temporary_folder_is_replaced(tmp_path, new_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TMPDIR", folder := tempfile.mkdtemp(dir=tmp_path))
        usual = outcome(compile_case(CASE))
    (first,) = helper._idle
    shutil.rmtree(folder)
    new_cache()
    assert outcome(compile_case(CASE)) == usual and first not in helper._idle


@pytest.mark.parametrize("script", ["echo Activating; exec PYTHON", "printf '\\377'; PYTHON; echo Done"])
def test_a_wrapper_around_python_may_print(script, monkeypatch, tmp_path, capfd):
    wrap_python(monkeypatch, tmp_path, script)
    assert compile_case(CASE).metadata.triton_ext == "assigned" and capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", [RuntimeError, BrokenPipeError, TimeoutError, triton_ext.TritonExtError])
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (helper.subprocess, "Popen"),
        (replay, "send"),
        (replay, "_read"),
        (replay, "parse"),
        (library.Context, "call"),
    ],
)
def test_an_exception_from_a_signal_handler_reaches_the_program(kind, owner, name, monkeypatch):
    error, stock = kind("the program's"), getattr(owner, name)

    def handle_once(*_):
        signal.signal(signal.SIGUSR1, before)
        raise error

    def interrupted(*_, **__):
        monkeypatch.setattr(owner, name, stock)
        signal.raise_signal(signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, handle_once)
    monkeypatch.setattr(owner, name, interrupted)
    with pytest.raises(kind) as caught:
        host.triton.compile(str(TRANSPOSE), host.gpu_target("cuda:90"))
    assert caught.value is error


def test_a_bug_of_ours_still_gives_stocks_code(monkeypatch):
    monkeypatch.setattr(attempt, "_finalize", None)
    with pytest.warns(triton_ext.FallbackWarning, match="not callable"):
        assert compile_case(CASE).metadata.triton_ext == "fallback"
