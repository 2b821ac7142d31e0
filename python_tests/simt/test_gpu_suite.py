"""The GPU suite's launch code, unchanged, on the virtual GPU."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")
SUITE = Path(__file__).parents[1] / "gpu/test_kernels.py"


@pytest.mark.once
@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
def test_some_kernels_pass_and_none_skips(target):
    suite = ["-m", "pytest", "--quiet", "-p", "no:cacheprovider", SUITE, "-k", "batch_norm_parts or rotary"]
    command = [sys.executable, "-m", "triton_ext", "run", "--target", target, *suite]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    assert re.search(r"^\d+ passed, \d+ deselected", output, re.M), output
