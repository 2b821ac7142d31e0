"""A program written against the release keeps working. Later releases may add, but not take away."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import EntryPoint

import numpy as np
import pytest
import triton

import triton_ext
from promises import STORED, TRANSPOSE, interface
from support.buffer_kernels import transpose
from triton_ext import cli, host

RELEASED = json.loads((STORED / "interface.json").read_text())
PROGRAM = """
import json, sys, triton
kernel = triton.compile(sys.argv[1], triton.backends.compiler.GPUTarget("cuda", 90, 32))
print(json.dumps({key: value for key, value in kernel.metadata._asdict().items() if "triton_ext" in key}))
"""


def shape_of(data, path=""):
    """Return the path of each key in a JSON document, with the kind of its value."""
    if isinstance(data, dict):
        return {entry for key, value in data.items() for entry in shape_of(value, f"{path}.{key}")}
    if isinstance(data, list):
        return {(path, "list")}.union(*(shape_of(item, f"{path}[]") for item in data))
    return {(path, "number" if type(data) in (int, float) else type(data).__name__)}


@pytest.fixture
def ttgir(tmp_path):
    path = tmp_path / "transpose.ttgir"
    path.write_text(triton.compile(str(TRANSPOSE), host.gpu_target("cuda:90")).asm["ttgir"])
    return str(path)


def test_classes_keep_their_bases_and_commands_their_flags():
    now = interface.describe()
    for kind in ("classes", "flags"):
        for name, members in RELEASED[kind].items():
            assert set(members) <= set(now[kind][name]), name


@pytest.mark.parametrize("name", RELEASED["functions"])
def test_functions_keep_their_parameters_and_demand_no_more(name):
    then, now = RELEASED["functions"][name], interface.describe()["functions"][name]
    assert now[: len(then)] == then and all("=" in added for added in now[len(then) :])


@pytest.mark.parametrize(
    "name",
    [
        "triton_ext.cli:main",
        "triton_ext.inductor:backend",
        "triton_ext.inductor:adopt",
        "triton_ext.inductor:settings_key",
        "triton_ext.switch:cache_key",
    ],
)
def test_the_names_in_entry_points_saved_kernels_and_saved_guards_resolve(name):
    assert callable(EntryPoint("", name, "").load())


def test_the_executor_answers_to_its_documented_name():
    import simt

    x, y = np.arange(64 * 64, dtype=np.float32).reshape(64, 64), np.zeros((64, 64), np.float32)
    counts = simt.launch(transpose, (1,), {"x": x, "y": y}, "hip:gfx942", num_warps=4)
    assert (y == x.T).all() and counts.barriers > 0
    assert all(
        issubclass(error, simt.ExecutionError)
        for error in (simt.UnknownInstruction, simt.BadAccess, simt.Race)
    )


@pytest.mark.parametrize(
    ("variables", "metadata", "reports"),
    [
        ({"TRITON_EXT": "0"}, {}, 0),
        ({"TRITON_EXT": "1", "TRITON_EXT_SKIP": "^trans"}, {"triton_ext": "skipped"}, 0),
        (
            {"TRITON_EXT": "1", "TRITON_EXT_REPORT": "reports"},
            {"triton_ext": "assigned", "triton_ext_exact": True},
            1,
        ),
    ],
)
def test_the_variables_steer_a_program_and_its_kernels_metadata_tells(tmp_path, variables, metadata, reports):
    environment = os.environ | variables | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", "import triton_ext" + PROGRAM, TRANSPOSE]
    found = json.loads(subprocess.check_output(command, env=environment, cwd=tmp_path))
    assert metadata.items() <= found.items() and bool(found) == bool(metadata)
    assert (
        len([path for path in tmp_path.glob("reports/*") if re.fullmatch(r"transpose-\w+\.json", path.name)])
        == reports
    )


@pytest.mark.parametrize(
    ("name", "value"), [("TRITON_EXT_STRICT", "yes"), ("TRITON_EXT_RANDOM_LAYOUTS", "7")]
)
def test_the_other_variables_still_count(monkeypatch, name, value):
    def key():
        with triton_ext.enabled():
            return triton.compile(str(TRANSPOSE), host.gpu_target("cuda:90")).hash

    monkeypatch.delenv(name, raising=False)
    unset = key()
    monkeypatch.setenv(name, value)
    assert key() != unset


@pytest.mark.parametrize(
    ("command", "stored"), [("compare", "compare.json"), ("explain", "transpose_report.json")]
)
def test_json_keeps_each_key_and_its_kind(command, stored, capsys, tmp_path):
    assert cli.main([command, shutil.copy(TRANSPOSE, tmp_path), "--json", "--jobs", "1"]) == 0
    then, now = json.loads((STORED / stored).read_text()), json.loads(capsys.readouterr().out)
    assert shape_of(then) - shape_of(now) == set()
    assert then.get("format_version") == now.get("format_version")


def test_opt_takes_each_pass_and_option_and_check_accepts_the_result(ttgir, capsys, tmp_path):
    options = "before-matmul before-epilogue stages=3 frugal random-seed=5 explain"
    passes = f"assign-layouts{{{options}}},purge-buffers,place-deallocs,describe-layouts"
    assert cli.main(["opt", ttgir, "--passes", passes, "--report"]) == 0
    module, report = capsys.readouterr()
    findings = json.loads(report)
    assert {"assign-layouts", "explain", "purge-buffers", "place-deallocs", "describe-layouts"} <= set(
        findings
    )
    assert {"variables", "cost", "exact", "barriers_added"} <= set(findings["assign-layouts"])
    (after := tmp_path / "after.ttgir").write_text(module)
    assert cli.main(["check", ttgir, str(after)]) == 0
