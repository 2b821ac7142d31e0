"""TRITON_EXT_REPORT reaches inductor's workers, and no cache keeps a kernel from its report."""

import importlib.util
import json
import shutil

import pytest

from hooks.inductor.test_compile import assert_built_by_workers, run_session

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")


@pytest.mark.once
def test_workers_write_a_report_for_each_kernel_in_each_run(tmp_path):
    folder = tmp_path / "reports"
    steps = {
        "only": {"model": "softmax", "switch": "enable", "environment": {"TRITON_EXT_REPORT": str(folder)}}
    }
    for _ in range(2):
        step = run_session(tmp_path, steps)["only"]
        assert_built_by_workers(step, "assigned")
        reported = {json.loads(path.read_text())["kernels"][0]["kernel"] for path in folder.iterdir()}
        assert len(reported) == len(step["kernels"]) > 0
        shutil.rmtree(folder)
