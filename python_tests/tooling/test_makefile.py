"""What the Makefile decides to set up, and what the GPU targets say of a Python that lacks something."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def tree(tmp_path):
    """A checkout with a library that was built elsewhere."""
    for name in ("Makefile", "requirements-dev.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("tools", "triton_ext"):
        shutil.copytree(ROOT / name, tmp_path / name)
    return tmp_path


def make(tree, *arguments, **settings):
    outer = ("MAKE", "MFLAGS", "TRITON_EXT", "GPU_PYTHON")
    environment = {name: text for name, text in os.environ.items() if not name.startswith(outer)} | settings
    command = ["make", f"PYTHON={sys.executable}", *arguments]
    return subprocess.run(command, cwd=tree, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("target", ["test-gpu", "bench-gpu", "campaign"])
def test_the_gpu_targets_set_nothing_up_unless_the_library_is_missing(tree, target):
    plan = make(tree, "--dry-run", target).stdout
    assert sys.executable in plan and "pip install" not in plan and "build_ext" not in plan
    (tree / "triton_ext/libtriton_ext.so").unlink()
    assert "build_ext" in make(tree, "--dry-run", target).stdout


def test_the_gpu_tests_name_what_python_lacks(tree):
    done = make(tree, "test-gpu", f"GPU_PYTHON={sys.executable} -S", PYTHONPATH="")
    assert done.returncode and "lacks torch, triton, numpy, pytest." in done.stderr


def test_the_gpu_benchmark_reports_a_library_that_does_not_load(tree):
    (tree / "torch.py").touch()
    (tree / "triton_ext/libtriton_ext.so").write_text("not for this machine")
    done = make(tree, "bench-gpu")
    assert done.returncode and "cannot load the plugin's library" in done.stderr
    assert "Traceback" not in done.stderr


def test_lint_needs_neither_mlir_nor_the_library(tree):
    plan = make(tree, "--dry-run", "lint").stdout
    assert "requirements-dev.txt" in plan and "mypy" in plan
    assert "find_mlir" not in plan and "CMAKE_ARGS" not in plan


@pytest.mark.parametrize("wanted", ["", "wheels"])
@pytest.mark.parametrize("had", ["", "wheels"])
def test_a_venv_is_set_up_again_for_another_mlir(tree, had, wanted):
    (tree / ".venv").mkdir()
    (tree / ".venv/tools").touch()
    (tree / ".venv/ready").write_text(had + "\n")
    plan = make(tree, "--dry-run", "build", TRITON_EXT_MLIR=wanted).stdout
    assert ("pip install" in plan) == (had != wanted)
