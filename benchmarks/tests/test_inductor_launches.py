"""The launches that inductor's code makes on meta tensors. They come from a child, since torch is changed."""

import importlib.util
import os
import subprocess
import sys

import pytest

from benchmarks.clock import launches
from benchmarks.clock.measuring import measure

pytestmark = [pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="inductor is in torch")]

GENERATE = """
import sys, torch
from pathlib import Path
from benchmarks import inductor_launches
from triton_ext.trials import recorded

inductor_launches.stop_before_compiling()
folder = Path(sys.argv[1])
x, weight = (torch.empty(shape, device="meta") for shape in ((512, 4096), (4096, 4096)))
rows = torch.empty(100, dtype=torch.int64, device="meta")

def model(x, weight, rows):
    twice = (x @ weight).sum(1), (x @ weight.T @ weight).sum(1)
    return twice, (x @ weight.T).sum(1).sigmoid() @ x, weight[rows]

for launch in inductor_launches.launches_of("m", (model, [x, weight, rows]), folder / "cache"):
    recorded.save(folder, launch.ttir, launch.record)
"""


def test_launches_have_their_counts_their_floors_and_grids_that_fit_their_arrays(tmp_path):
    variables = {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "inductor"),
    }
    subprocess.run([sys.executable, "-c", GENERATE, tmp_path], env=os.environ | variables, check=True)
    found = list(map(launches.read, tmp_path.glob("*.ttir")))
    kernels = {each.record["kernel"]: (each.record["launches"], each.floor_bytes) for each in found}
    # A sum reads a matrix and writes a column. The gather reads its indices, and only the rows it writes.
    row_sum, gather = 4 * (512 * 4096 + 512), 8 * 100 + 2 * 4 * 100 * 4096
    assert sorted(kernels.values()) == [(1, gather), (1, row_sum), (2, row_sum)]
    # The tracer refuses an access outside its array.
    assert all(measure(each, False, tmp_path / "cache").us > 1 for each in found)
