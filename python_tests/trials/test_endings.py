"""The verdicts of `triton-ext verify` reach its status, its table and its JSON, however the program ends."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from support.commands import allow_interrupts, environment

from .conftest import HEAD

pytestmark = pytest.mark.once

LAUNCHES = """
import atexit, multiprocessing, os, signal, subprocess, threading, time
plant("add_one", lambda ttgir: ttgir.replace("1.000000e+00", "2.000000e+00"))

bare = {name: value for name, value in os.environ.items() if not name.startswith("_")}

def wrong():
    add_one[(1,)](counting(256), zeros(256), 256)

def in_worker(method):
    worker = multiprocessing.get_context(method).Process(target=wrong)
    worker.start()
    worker.join()
"""


@pytest.fixture(autouse=True)
def share_planted_kernels(tmp_path, tmp_path_factory):
    (cache := tmp_path_factory.getbasetemp() / "endings").mkdir(exist_ok=True)
    (tmp_path / "planted").symlink_to(cache)


def program(ending):
    return f"{LAUNCHES}\nif __name__ == '__main__':\n{textwrap.indent(textwrap.dedent(ending), '    ')}\n"


ENDINGS = {
    "os._exit": "wrong(); os._exit(0)",
    "exec": "wrong(); os.execv('/bin/true', ['true'])",
    "SIGKILL": "wrong(); os.kill(os.getpid(), signal.SIGKILL)",
    "late thread": "threading.Timer(0.3, wrong).start()",
    "atexit": "atexit.register(wrong)",
    "no descriptors": "sys.stdout.close(); os.closerange(0, 4096); wrong()",
    "chdir": "os.chdir('/'); wrong()",
    "fork": "in_worker('fork')",
    "spawn": "in_worker('spawn')",
    "forkserver": "in_worker('forkserver')",
    "subprocess": "subprocess.run([sys.executable, '-c', 'import program; program.wrong()'])",
    "own environment": "subprocess.run([sys.executable, '-c', 'import program; program.wrong()'], env=bare)",
    "orphan": "os.fork() or (time.sleep(0.5), wrong())",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_wrong_kernel_is_reported(verify, ending, tmp_path):
    result = verify(program(ENDINGS[ending]))
    assert (result.returncode, result.verdicts) == (1, {"add_one": "different"}), result.stderr
    assert "1 kernel: 1 different" in result.stdout and "kernel add_one is different" in result.stderr
    assert result.rows["add_one"]["launches"] == 1
    assert Path(result.rows["add_one"]["reproducer"]).parent == tmp_path / "saved"


def test_the_launches_of_all_processes_are_counted_once(verify):
    result = verify("""
        import os
        from triton_ext.trials import verification

        verification._COUNTED_AT_ONCE = 2
        launch = lambda: add_one[(1,)](zeros(256), zeros(256), 256)
        [launch() for _ in range(5)]
        os.wait() if os.fork() else launch()
    """)
    assert result.returncode == 0 and result.rows["add_one"]["launches"] == 6


@pytest.mark.parametrize("where", ["crash()", "os.wait() if os.fork() else crash()"], ids=["main", "worker"])
def test_a_launch_that_ends_its_process_is_named_and_is_no_pass(verify, where):
    result = verify(f"""
        import os, signal
        from triton_ext.simt.driver import launches

        def crash():
            launches.Launcher._run = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
            add_one[(1,)](zeros(256), zeros(256), 256)

        add_one[(1,)](zeros(256), zeros(256), 256)
        {where}
    """)
    assert (result.returncode, result.verdicts) == (2, {"add_one": "skipped"})
    assert "kernel add_one is not verified, since its comparison never finished" in result.stderr


def test_a_fallback_is_no_pass_until_the_kernel_is_left_to_stock(verify, tmp_path):
    body = "add_one[(1,)](zeros(256), zeros(256), 256); sys.executable = '/bin/false'; sum_columns()"
    body = body.replace("sys.exec", "sys.modules['triton_ext.host.helper']._close_idle(); sys.exec")
    result = verify(body, TRITON_CACHE_DIR=str(tmp_path / "cache"))
    assert (result.returncode, result.verdicts) == (2, {"add_one": "identical", "column_sums": "skipped"})
    assert re.search("column_sums is not verified.*/bin/false.*TRITON_EXT_SKIP", result.stderr)
    assert verify(body, TRITON_CACHE_DIR=str(tmp_path / "cache"), TRITON_EXT_SKIP="sums").returncode == 0


@pytest.mark.parametrize(
    ("launch", "status"),
    [("add_one[(1,)](big, big, 256)", 0), ("column_sums[(1,)](big, zeros(64), 64)", 2)],
    ids=["same", "changed"],
)
def test_a_skipped_launch_matters_only_if_the_code_has_changed(verify, launch, status):
    result = verify(f"sum_columns(); big = zeros(1 << 19); {launch}", "--max-mib", 1)
    assert result.returncode == status and "are allowed" in result.stdout
    assert result.rows["column_sums"]["passes"] == (not status)


def test_a_kernel_that_stock_cannot_compile_has_nothing_to_differ_from(verify):
    result = verify("""
        from triton_ext.trials import sides

        def too_large(*_):
            raise triton.OutOfResources(2, 1, "shared memory")

        add_one[(1,)](zeros(256), zeros(256), 256)
        sides._compile_counterpart = too_large
        sum_columns()
    """)
    assert (result.returncode, result.verdicts["column_sums"]) == (0, "skipped")


def test_a_capture_gets_stocks_code_and_is_no_comparison(verify):
    result = verify(
        program("""
            from triton_ext.trials import watching

            watching.is_capturing = lambda: True
            add_one[(1,)](zeros(256), y := zeros(256), 256)
            print("got", y.array[0])
        """)
    )
    assert result.returncode == 2 and "got 1.0" in result.stdout
    assert "add_one is not verified, since it was launched only while a CUDA graph" in result.stderr


def test_a_cache_of_binaries_alone_hides_no_kernel(verify, tmp_path):
    cache = str(tmp_path / "cache")
    body = """
        triton.knobs.compilation.store_binary_only = True
        column_sums.warmup(zeros(64), zeros(64), 64, grid=[1])
    """
    verify(body, TRITON_CACHE_DIR=cache)
    assert list(Path(cache).glob("*/column_sums.cubin")) and not list(Path(cache).glob("*/column_sums.ttir"))
    assert verify("sum_columns()", TRITON_CACHE_DIR=cache).verdicts == {"column_sums": "within rounding"}


@pytest.fixture
def start(tmp_path):
    """Starts the command in a group of its own, as a shell does."""
    with contextlib.ExitStack() as stack:

        def call(ending, **streams):
            (tmp_path / "program.py").write_text(HEAD + program(ending))
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "triton_ext",
                    *["verify", "--target", "cuda:90", "--json", "rows.json", "program.py"],
                ],
                cwd=tmp_path,
                env=environment(TMPDIR=str(tmp_path)),
                text=True,
                start_new_session=True,
                preexec_fn=allow_interrupts,
                **(dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield call


WAITING = "wrong(); print(os.getpid(), flush=True); time.sleep(60)"


@pytest.mark.parametrize(("number", "whom"), [(signal.SIGINT, "program"), (signal.SIGTERM, "command")])
def test_a_signal_gives_the_verdicts_so_far(start, tmp_path, number, whom):
    command = start(WAITING)
    pids = {"program": int(command.stdout.readline()), "command": command.pid}
    os.kill(pids[whom], number)
    assert "1 different" in command.communicate(timeout=50)[0] and command.returncode == 128 + number
    assert json.loads((tmp_path / "rows.json").read_text())["status"] == 128 + number


@pytest.mark.parametrize(
    ("send", "first"),
    [(os.killpg, ""), (os.kill, ""), (os.killpg, "os.setpgrp()")],
    ids=["group", "alone", "left"],
)
def test_a_program_with_its_own_handler_gets_ctrl_c_once(start, send, first):
    command = start(f"""
        {first}
        heard = []
        signal.signal(signal.SIGINT, lambda *_: heard.append(1))
        print("ready", flush=True)
        while not heard:
            time.sleep(0.01)
        time.sleep(0.5)
        print("heard", len(heard), input())
    """)
    command.stdout.readline()
    send(command.pid, signal.SIGINT)
    assert command.communicate("typed\n", timeout=50)[0] == "heard 1 typed\n" and command.returncode == 130


def test_the_program_dies_with_the_command_which_leaves_the_verdicts_so_far(start, tmp_path):
    command = start(WAITING)
    command.stdout.readline()
    while '"different"' not in (tmp_path / "rows.json").read_text():
        assert command.poll() is None
        time.sleep(0.05)
    command.kill()
    # The pipes close only once the program is gone.
    command.communicate(timeout=30)
    assert json.loads((tmp_path / "rows.json").read_text())["status"] is None


def test_a_worker_that_is_left_running_is_no_pass(verify, tmp_path):
    hook = "from triton_ext.cli import verify; verify._IDLE_SECONDS = verify._BRIEF_SECONDS = 0.2"
    (tmp_path / "sitecustomize.py").write_text(hook)
    result = verify(
        """
        import os, time
        add_one[(1,)](zeros(256), zeros(256), 256)
        command = os.getppid()
        if not os.fork():
            while os.path.exists(f"/proc/{command}/cwd"):
                time.sleep(0.05)
        """,
        PYTHONPATH=f"{tmp_path}:{environment()['PYTHONPATH']}",
    )
    assert result.returncode == 2 and "a worker is still running" in result.stderr


def test_progress_is_shown_on_a_terminal_below_the_programs_line(start):
    terminal, device = pty.openpty()
    command = start("os.write(2, b'begun '); sum_columns(); os.write(2, b'ended')", stderr=device)
    os.close(device)
    shown = b""
    with contextlib.suppress(OSError), open(terminal, "rb", buffering=0) as screen:
        while part := screen.read(4096):
            shown += part
    # Each drawing ends with the cursor where it was.
    drawing = rb"\x1bD\x1bM\x1b7\x1bD\r\x1b\[K([^\x1b\n]*)\x1b8"
    drawn = re.findall(drawing, shown)
    assert b"verify: launch 1, column_sums: run 2 [" in b"".join(drawn) and drawn[-1] == b""
    assert re.sub(drawing, b"", shown) == b"begun ended" and command.wait(50) == 0
