"""`triton-ext doctor`, in installations that work and in ones that are broken in each way it knows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import triton

ROOT = Path(__file__).parents[2]


@pytest.fixture
def site(tmp_path):
    """The site-packages of a new environment, with a copy of the package and a view of our dependencies."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (folder,) = tmp_path.glob("venv/lib/*/site-packages")
    shutil.copytree(ROOT / "triton_ext", folder / "triton_ext")
    shutil.copy(ROOT / "tools/triton_ext.pth", folder)
    for name in ("triton", "tqdm", "numpy"):
        package = Path(__import__(name).__file__).parent
        for path in (package, *package.parent.glob(f"{name}[-.]*")):
            (folder / path.name).symlink_to(path)
    return folder


def doctor(site, **settings):
    """Return the exit status, and the text of each line by its label."""
    environment = {
        name: text for name, text in os.environ.items() if not name.startswith(("TRITON", "PYTHON"))
    }
    command = [site.parents[2] / "bin/python", "-m", "triton_ext", "doctor"]
    done = subprocess.run(
        command, cwd=site.parent, env=environment | settings, capture_output=True, text=True
    )
    assert done.stderr == ""
    return done.returncode, dict(line.split(maxsplit=1) for line in done.stdout.splitlines())


def test_a_working_installation(site):
    status, lines = doctor(site, TRITON_EXT="1")
    assert (status, lines["active"], lines["torch"]) == (0, "yes", "not installed")
    assert lines["Triton"].startswith(triton.__version__)
    for target in ("cuda:90", "hip:gfx942"):
        assert re.fullmatch(r"compiled a kernel, assigned: shared bytes [1-9]\d* -> 0", lines[target])


@pytest.mark.once
@pytest.mark.parametrize(
    ("settings", "status", "verdict"),
    [
        ({}, 0, "no: TRITON_EXT is not set"),
        ({"TRITON_EXT": "off"}, 0, "no: TRITON_EXT is off"),
        ({"TRITON_EXT": "1", "TRITON_INTERPRET": "1"}, 0, "no: with TRITON_INTERPRET on"),
        ({"TRITON_EXT": "1", "TRITON_EXT_SKIP": "norm"}, 0, "yes, except for kernels that match"),
        ({"TRITON_EXT": "maybe"}, 1, "no: TRITON_EXT='maybe' is neither"),
        ({"TRITON_EXT": "1", "TRITON_EXT_SKIP": "["}, 1, "no: TRITON_EXT_SKIP='[' is not a regular"),
    ],
)
def test_the_environment_decides_the_verdict(site, settings, status, verdict):
    found, lines = doctor(site, **settings)
    assert (found, lines["active"][: len(verdict)]) == (status, verdict)


@pytest.mark.once
@pytest.mark.parametrize(
    ("missing", "cause"),
    [
        ("triton_ext.pth", "does not load the package at start-up"),
        ("triton_ext/libtriton_ext.so", "cannot load the plugin's library"),
        ("triton", "Triton is not installed"),
    ],
)
def test_a_missing_part_is_named(site, missing, cause):
    (site / missing).unlink()
    status, lines = doctor(site, TRITON_EXT="1")
    assert status == 1
    assert cause in lines["active"]


def test_a_misspelt_setting_is_shown(site):
    _, lines = doctor(site, TRITON_EXT="maybe", TRITON_EXT_SKIPS="norm")
    assert lines["setting"] == "TRITON_EXT_SKIPS=norm (not read at run time)"
