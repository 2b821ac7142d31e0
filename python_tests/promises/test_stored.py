"""What users stored with the release opens whole. `test_output_code.py` has the part that needs torch."""

import html
import json
import os
import pickle
import re
import subprocess
import sys

import pytest

import triton_ext
from promises import STORED
from triton_ext import cli, host
from triton_ext.cli import explain, memory, reports
from triton_ext.report import page

REPORT = json.loads((STORED / "linear_relu_report.json").read_text())


@pytest.mark.parametrize(("command", "stored"), [(memory, "memory"), (explain, "explain")])
def test_a_report_gives_the_tables_that_it_gave(command, stored, capsys):
    assert REPORT["format_version"] == 1
    reports.print_tables(REPORT["kernels"], command._print, with_paths=False)
    assert capsys.readouterr().out == (STORED / f"linear_relu_{stored}.txt").read_text()


def test_a_report_gives_a_page_with_every_buffer_and_convert():
    text, kernels = html.unescape(page.render(REPORT["kernels"])), REPORT["kernels"]
    buffers = [buffer for kernel in kernels for buffer in kernel["memory"]["functions"][0]["buffers"]]
    converts = [convert for kernel in kernels for convert in kernel["layouts"]["converts"]]
    assert text.count("<rect") >= len(buffers) > 0 and text.count("<img") == 2 * len(converts) > 0
    assert all(f"size {buffer['size']}, offset {buffer['offset']}<" in text for buffer in buffers)
    assert all(convert[side]["spelling"] in text for convert in converts for side in ("from", "to"))


def test_a_reproducer_runs_as_its_first_line_says(capsys):
    path = STORED / f"reproducer_triton_{host.VERSION.partition('+')[0]}.ttgir"
    if not path.exists():
        pytest.skip("the release did not know this Triton")
    stored = path.read_text()
    passes = re.match(r"// With Triton \S+: triton-ext opt FILE --passes '(.*)'", stored)[1]
    assert cli.main(["opt", str(path), "--passes", passes]) == 0
    printed = capsys.readouterr().out
    assert all(op in printed for op in ("tt.func public @transpose", "tt.load", "tt.trans", "tt.store"))
    assert 'buffer_kernels.py":48' in printed


@pytest.mark.parametrize("path", sorted(STORED.glob("*/output_code.py")), ids=lambda path: path.parent.name)
def test_a_saved_kernels_stamp_loads_the_plugin_and_gives_its_settings(path):
    (expression,) = set(re.findall(r"__import__\(.*?\.adopt\('.*?'\)", path.read_text()))
    code = f"""
stamp = {expression}
import json, triton_ext.hooks.stamps
print(json.dumps([triton_ext.is_enabled(), triton_ext.hooks.stamps.read(stamp)._asdict()]))"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "TRITON_EXT": "0"}
    is_on, found = json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))
    saved = dict(strict=True, random_seed=None, skip="_poi_", report="")
    assert not is_on and (saved | {"disjoint": "", "keep_order": False}).items() <= found.items()


def test_a_pickled_error_loads():
    error = pickle.loads((STORED / "error.pickle").read_bytes())
    assert (type(error), str(error)) == (triton_ext.TritonExtError, "a cause")
