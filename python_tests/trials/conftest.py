import json
import textwrap

import pytest

from support.commands import triton_ext

HEAD = """
import sys
import numpy as np
import triton
import triton.language as tl
from support.numpy_tensors import Tensor, counting, zeros
from support.planting import plant
from trials.kernels import *
"""


@pytest.fixture
def verify(tmp_path):
    def call(body, *options, target="cuda:90", **variables):
        (tmp_path / "program.py").write_text(HEAD + textwrap.dedent(body))
        options = "--target", target, "--json", "rows.json", "--reproducers", "saved", *options
        result = triton_ext(tmp_path, "verify", *options, "program.py", "--exact", **variables)
        assert (tmp_path / "rows.json").exists(), result.stderr
        result.rows = {
            row["kernel"]: row for row in json.loads((tmp_path / "rows.json").read_text())["kernels"]
        }
        result.verdicts = {name: row["verdict"] for name, row in result.rows.items()}
        return result

    return call
