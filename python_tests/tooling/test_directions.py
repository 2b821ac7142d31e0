"""The checks of `make lint` that imports and includes point one way, on trees with planted faults."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOUND = {
    "Low/A.h": "#include <vector>",
    "Low/A.cpp": '#include "Low/A.h"\n#include "mlir/IR/Builders.h"\n// #include "High/C.h"',
    "Low/B.h": '#include "A.h"',
    "High/C.h": '#include "Low/B.h"',
    "High/D.h": "",
}


def check_includes(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, ROOT / "tools/check_includes.py", root]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.returncode, done.stderr


def test_includes_that_point_one_way_pass(tmp_path):
    assert check_includes(tmp_path, SOUND) == (0, "")


@pytest.mark.parametrize(
    ("file", "included", "circle"),
    [
        ("Low/A.cpp", '"Low/B.h"', {"Low/A", "Low/B"}),
        ("Low/E.cpp", '"High/D.h"', {"Low/", "High/"}),
        ("Low/E.cpp", '"../High/D.h"', {"Low/", "High/"}),
        ("Low/Deeper/E.cpp", "<High/D.h>", {"Low/", "High/"}),
    ],
)
def test_a_circle_of_includes_is_named_with_its_lines(tmp_path, file, included, circle):
    status, error = check_includes(tmp_path, SOUND | {file: f"\n#include {included}"})
    first, *lines = error.splitlines()
    assert status == 1 and set(first.partition(": ")[2].split(" -> ")) == circle
    assert len(lines) == 2 and f"  {file}:2: #include {included}" in lines


def test_a_root_without_sources_does_not_pass(tmp_path):
    status, error = check_includes(tmp_path, {})
    assert status == 2 and "holds no .h or .cpp file" in error


@pytest.fixture
def lint_imports(tmp_path):
    """Runs import-linter on a copy of the checkout, with a line added to one file."""
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for name in ("triton_ext", "examples", "benchmarks", "conformance", "python_tests", "tools"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))

    def run(file, line):
        with (tmp_path / file).open("a") as source:
            source.write(line + "\n")
        command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
        wide = os.environ | {"COLUMNS": "500"}
        done = subprocess.run(command, cwd=tmp_path, env=wide, capture_output=True, text=True)
        return done.returncode, done.stdout

    return run


def test_an_import_that_points_down_passes(lint_imports):
    status, out = lint_imports("triton_ext/hooks/slot.py", "from .. import targets")
    assert status == 0, out


@pytest.mark.parametrize(
    ("file", "line", "edge"),
    [
        (
            "triton_ext/core/switch.py",
            "def late():\n    from ..hooks import slot",
            "switch -> triton_ext.hooks.slot",
        ),
        ("triton_ext/compiler/runner.py", "from . import stage", "runner -> triton_ext.compiler.stage"),
        ("triton_ext/simt/races.py", "from . import launch", "races -> triton_ext.simt"),
        ("triton_ext/core/switch.py", 'LATER = "triton_ext.hooks.slot"', "switch -> triton_ext.hooks.slot"),
        ("triton_ext/simt/races.py", "import examples.kernels.tiles", "races -> examples.kernels.tiles"),
        ("benchmarks/counts.py", "from support import against_stock", "benchmarks.counts -> support"),
        ("python_tests/cli/test_cli.py", "from benchmarks import counts", "test_cli -> benchmarks.counts"),
    ],
    ids=["lazy", "in one folder", "through __init__", "in a string", "examples", "tests", "benchmarks"],
)
def test_an_import_that_points_back_is_named(lint_imports, file, line, edge):
    status, out = lint_imports(file, line)
    assert status == 1 and edge in out
