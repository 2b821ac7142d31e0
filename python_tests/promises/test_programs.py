"""A program that follows the docs of 770581d keeps working. Each name here is one that those docs show."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
import triton

import triton_ext
from promises import LAST_RELEASE, TRANSPOSE
from support import commands
from support.buffer_kernels import transpose
from support.numpy_tensors import counting, zeros
from triton_ext import cli, host, simt

VIRTUAL_GPU = "--target --races --max-threads"
TRIAL = f"{VIRTUAL_GPU} -m --only --max-mib"
KERNELS = "--target --num-warps --num-stages --num-ctas --json"
FLAGS = {
    "": "--version",
    "verify": f"{TRIAL} --exact --launches --reproducers --json",
    "bench": f"{TRIAL} --rounds --html -o",
    "calibrate": "--target -o",
    "compare": f"{KERNELS} --fail-on-worse --jobs",
    "run": f"{VIRTUAL_GPU} -m",
    "opt": "--passes --report",
    "check": "",
    "memory": f"{KERNELS} --html",
    "explain": f"{KERNELS} --html",
    "doctor": "",
}
PROGRAM = """
import json, sys, triton, triton_ext
kernel = triton.compile(sys.argv[1], triton.backends.compiler.GPUTarget("cuda", 90, 32))
print(json.dumps({key: value for key, value in kernel.metadata._asdict().items() if "triton_ext" in key}))
"""
ASSIGNED = {
    "triton_ext": "assigned",
    "triton_ext_exact": True,
    "triton_ext_disjoint": True,
    "triton_ext_keep_order": True,
    "triton_ext_stock_compiles": True,
}


def shape_of(data, path=""):
    """Return the path of each key in a JSON document, with the kind of its value."""
    if isinstance(data, dict):
        return {entry for key, value in data.items() for entry in shape_of(value, f"{path}.{key}")}
    if isinstance(data, list):
        return {(path, "list")}.union(*(shape_of(item, f"{path}[]") for item in data))
    return {(path, "number" if type(data) in (int, float) else type(data).__name__)}


def compiled():
    return triton.compile(str(TRANSPOSE), host.gpu_target("cuda:90"))


@pytest.mark.parametrize("command", FLAGS)
def test_each_command_keeps_its_flags(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([*command.split(), "--help"])
    assert set(FLAGS[command].split()) <= set(re.findall(r"(?<= )--?[\w-]+", capsys.readouterr().out))


def test_the_errors_and_warnings_keep_their_names():
    assert issubclass(triton_ext.TritonExtError, Exception)
    for name in ("FallbackWarning", "ReportWarning", "StaleFileWarning", "UntriedReleaseWarning"):
        assert issubclass(getattr(triton_ext, name), Warning)
    for name in ("Race", "BadAccess", "DeviceAssertion", "UnknownInstruction", "LaunchTooLarge"):
        assert issubclass(getattr(simt, name), simt.ExecutionError)
    assert issubclass(simt.RaceWarning, Warning)


def test_the_switch_and_the_launch_option_choose_the_compiler(monkeypatch):
    monkeypatch.setenv("AMDGCN_USE_BUFFER_OPS", "0")

    def outcome(**option):
        kernel = transpose[(1,)](counting(4096), zeros(4096), **option)
        return getattr(kernel.metadata, "triton_ext", None)

    with simt.virtual_gpu("hip:gfx942", races="warn", max_threads=256), triton_ext.enabled(False):
        assert (outcome(), outcome(triton_ext=True)) == (None, "assigned")
        triton_ext.enable()
        assert triton_ext.is_enabled() and (outcome(), outcome(triton_ext=False)) == ("assigned", None)
        triton_ext.disable()
        assert not triton_ext.is_enabled()


def test_the_executor_launches_on_numpy_arrays_and_counts():
    bits = np.arange(64 * 64, dtype=np.uint16).reshape(64, 64)
    x, y = bits.view(simt.BF16), np.zeros_like(bits).view(simt.BF16)
    counts = simt.launch(transpose, (1,), {"x": x, "y": y}, "hip:gfx942", num_warps=4)
    assert (y.view(np.uint16) == bits.T).all()
    assert min(counts.instructions, counts.sectors, counts.wavefronts, counts.barriers) > counts.shuffles == 0


@pytest.mark.parametrize(
    ("variables", "metadata", "reports"),
    [
        ({}, {}, 0),
        ({"TRITON_EXT": "1", "TRITON_EXT_SKIP": "^trans"}, {"triton_ext": "skipped"}, 0),
        (
            {"TRITON_EXT": "yes", "TRITON_EXT_REPORT": "reports"}
            | {"TRITON_EXT_DISJOINT": "pose", "TRITON_EXT_KEEP_ORDER": "on"},
            ASSIGNED,
            1,
        ),
    ],
)
def test_the_variables_steer_a_program_and_its_kernels_metadata_tells(tmp_path, variables, metadata, reports):
    command = [sys.executable, "-c", PROGRAM, TRANSPOSE]
    found = json.loads(subprocess.check_output(command, env=commands.environment(**variables), cwd=tmp_path))
    assert metadata.items() <= found.items() and bool(found) == bool(metadata)
    assert metadata != ASSIGNED or found["triton_ext_layouts"] in ("ours", "stock")
    assert len(list(tmp_path.glob("reports/transpose-*.json"))) == reports


@pytest.mark.parametrize(
    ("name", "value"),
    [("TRITON_EXT_STRICT", "yes"), ("TRITON_EXT_RANDOM_LAYOUTS", "7"), ("TRITON_EXT_AUTOTUNE", "1")],
)
def test_the_other_variables_still_count(monkeypatch, name, value):
    def key():
        with triton_ext.enabled():
            return compiled().hash

    monkeypatch.delenv(name, raising=False)
    unset = key()
    monkeypatch.setenv(name, value)
    assert key() != unset


@pytest.mark.parametrize("command", ["compare", "explain"])
def test_json_keeps_each_key_and_its_kind(command, capsys):
    assert cli.main([command, str(TRANSPOSE), "--json", "--jobs", "1"]) == 0
    then = json.loads((LAST_RELEASE / f"{command}.json").read_text())
    lost = shape_of(then) - shape_of(json.loads(capsys.readouterr().out))
    # The docs never showed the first two, and let the last be null or a reason.
    solution = ".kernels[].layouts.solutions[]"
    assert lost <= {
        (f"{solution}.shared_bound", "number"),
        (f"{solution}.shared_limit", "number"),
        (f"{solution}.keeps_stock", "NoneType"),
    }


@pytest.mark.parametrize(
    "passes",
    [
        "assign-layouts{before-matmul before-epilogue stages=3 frugal disjoint random-seed=5 explain}",
        "assign-layouts{after-stock keep-order keep-layouts held=1,128,0 full-gpu dump=solve verify}",
        "use-gpu{name=mine speeds=clock_mhz:1000},tile-fma-dots,purge-buffers,place-deallocs{dry-run},"
        "estimate-cost,describe-layouts,describe-ops{names=tt.load,tt.dot},list-barriers,list-held-accesses",
        "narrow-loads",
        "defer-reduces",
    ],
)
def test_opt_takes_each_pass_and_option_and_check_accepts_the_result(passes, capsys, tmp_path):
    before, after = tmp_path / "before.ttgir", tmp_path / "after.ttgir"
    with triton_ext.enabled(False):
        before.write_text(compiled().asm["ttgir"])
    assert cli.main(["opt", str(before), "--passes", passes, "--report"]) == 0
    module, report = capsys.readouterr()
    names = set(re.sub(r"\{.*?\}", "", passes).split(","))
    assert names - {"tile-fma-dots"} <= json.loads(report.splitlines()[-1]).keys()
    after.write_text(module)
    assert cli.main(["check", str(before), str(after)]) == 0
