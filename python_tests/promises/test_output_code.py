"""An `output_code.py` that inductor saved under a release compiles, with the settings that it holds."""

import json
import subprocess
import sys

import pytest

from promises import RELEASES, STORED
from support import commands

torch = pytest.importorskip("torch", reason="torch is not installed")

PROGRAM = """
import json, runpy, sys
from examples import no_gpu
from hooks.inductor.session import outcome_of
no_gpu.install()
assert "triton_ext" not in sys.modules
saved = runpy.run_path(sys.argv[1])
kernels = {name: value for name, value in saved.items() if hasattr(value, "compile_results")}
print(json.dumps({name: outcome_of(kernel.compile_results[0].kernel) for name, kernel in kernels.items()}))
"""


@pytest.mark.parametrize("release", RELEASES)
def test_it_compiles_in_a_program_that_never_imports_the_package(release, tmp_path):
    path = STORED / release / f"torch_{torch.__version__.partition('+')[0]}" / "output_code.py"
    if not path.exists():
        pytest.skip("inductor's files suit only the torch that wrote them, and none is stored for this one")
    environment = commands.environment(
        TORCHINDUCTOR_CACHE_DIR=str(tmp_path), TORCHINDUCTOR_COMPILE_THREADS="1"
    )
    outcomes = json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM, path], env=environment))
    assert outcomes == {"triton_per_fused_sum_0": "assigned", "triton_poi_fused_add_1": "skipped"}
