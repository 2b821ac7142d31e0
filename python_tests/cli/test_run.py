"""`triton-ext run`, as a user meets it."""

import os
import subprocess
import sys

import pytest

from triton_ext import cli, host

PROGRAM = """
import sys
import triton
import triton.language as tl
from support.numpy_tensors import counting, zeros

@triton.jit
def total(x, y, SIZE: tl.constexpr):
    tl.store(y, tl.sum(tl.load(x + tl.arange(0, SIZE))))

if __name__ == "__main__":
    y, has_torch = zeros(1), "torch" in sys.modules
    kernel = total[(1,)](counting(int(sys.argv[1])), y, 64)
    print(y.array[0], getattr(kernel.metadata, "triton_ext", "stock"), sys.argv[2:], has_torch)
    sys.exit(7)
"""


def run(folder, *arguments, switch="0"):
    (folder / "program.py").write_text(PROGRAM, newline="\r\n")
    environment = os.environ | {"TRITON_EXT": switch, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P" if sys.version_info >= (3, 11) else "-B", "-m", "triton_ext", "run"]
    return subprocess.run([*command, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("target", "program", "switch", "compiler"),
    [("CUDA:90", ["program.py"], "0", "stock"), ("hip:gfx942", ["-m", "program"], "1", "assigned")],
)
def test_a_program_keeps_its_arguments_and_status(tmp_path, target, program, switch, compiler, monkeypatch):
    if host.RELEASE < 308:
        # Their ROCm launcher imports torch to see whether buffer ops reach an argument.
        monkeypatch.setenv("AMDGCN_USE_BUFFER_OPS", "0")
    result = run(tmp_path, "--target", target, *program, "64", "--target", "-m", switch=switch)
    assert result.stdout == f"2016.0 {compiler} ['--target', '-m'] False\n", result.stderr
    assert result.returncode == 7


def test_a_fault_shows_the_launch_and_the_kernels_line(tmp_path):
    result = run(tmp_path, "--target", "cuda:80", "program.py", "63")
    assert result.returncode == 1
    for part in ("total[(1,)](", "BadAccess", "program.py:9", "thread 63"):
        assert part in result.stderr
    assert "runpy" not in result.stderr and "interpreter.py" not in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--target", "cuda:90"], "give a script"),
        (["--target", "cuda:90", "absent.py"], "there is no script absent.py"),
        (["--target", "cuda:90", "-m", "absent"], "there is no module 'absent'"),
        (["--target", "cuda:120", __file__], "no virtual GPU for cuda:120"),
    ],
)
def test_bad_input_is_named(arguments, words, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert cli.main(["run", *arguments]) == 2
    assert words in capsys.readouterr().err


def test_the_gpu_outlasts_a_script_that_moves_away(tmp_path):
    late = "import atexit, os\nos.chdir('/')" + PROGRAM.partition("if __name__")[0]
    (tmp_path / "late.py").write_text(
        late + "atexit.register(lambda: print(total[(1,)](zeros(1), zeros(1), 1).name))"
    )
    result = run(tmp_path, "--target", "cuda:90", "--", "late.py")
    assert result.stdout == "total\n", result.stderr


def test_a_module_that_the_program_lacks_is_its_own_error(tmp_path):
    (tmp_path / "lacking.py").write_text("import absent")
    result = run(tmp_path, "--target", "cuda:90", "lacking.py")
    assert result.returncode == 1
    assert result.stderr.endswith("ModuleNotFoundError: No module named 'absent'\n")
