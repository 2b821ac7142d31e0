"""What users stored with a release opens whole. `test_output_code.py` has the part that needs torch."""

import html
import json
import re
import subprocess
import sys

import pytest
import triton

import triton_ext
from promises import LAST_RELEASE, RELEASES, STORED, TRANSPOSE
from support import commands
from triton_ext import cli, host
from triton_ext.core import gpu_files, virtual_files

REWORDED = {
    "first cache": "L1",
    "second cache": "L2",
    r"(?<=\d  )memory": "DRAM",
    "a dearer": "a more expensive",
}
"""What CHANGELOG.md says that the tables now print."""
GPU = json.loads((LAST_RELEASE / "gpu.json").read_text())
UNVERSIONED_STAMP = {"strict": True, "random_seed": None, "skip": "_poi_", "report": ""}
STAMPS = {
    "74a4d24": UNVERSIONED_STAMP | {"disjoint": "", "keep_order": False, "gpu": ""},
    "770581d": UNVERSIONED_STAMP
    | {"disjoint": "_per_", "keep_order": True, "autotune": False, "choices": ""},
}
each_release = pytest.mark.parametrize("release", RELEASES)


@pytest.fixture
def virtual(monkeypatch):
    """The stored files were made on the virtual GPU, and apply only there."""
    monkeypatch.setattr(virtual_files, "apply_here", True)


def output(capsys, *arguments):
    assert cli.main(list(map(str, arguments))) == 0
    return capsys.readouterr().out


def leaves(data, path=()):
    if isinstance(data, dict | list):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(value, (*path, key))
    else:
        yield path, data


def speeds_in(setting):
    """Return the speeds that the library predicts with, given the `gpu` of some saved settings."""
    return gpu_files.describe("cuda:90", gpu_files.passes_for(setting, "cuda:90"))["speeds"]


def stored_speeds():
    return {name: figure["value"] for name, figure in GPU["figures"].items()}


@each_release
@pytest.mark.parametrize("command", ["memory", "explain"])
def test_a_report_gives_the_tables_that_it_gave(release, command, capsys):
    then = (STORED / release / f"{command}.txt").read_text()
    for old, new in REWORDED.items():
        then = re.sub(old, new, then)
    now = output(capsys, command, STORED / release / "report.json")
    # A wide table now wraps, and `explain` says what a report cannot be advised on.
    assert re.sub(r"(?m)^not advised: .*", "", now).split() == then.split()


@each_release
def test_a_report_gives_a_page_with_every_buffer_and_convert(release, capsys):
    path = STORED / release / "report.json"
    text, kernels = html.unescape(output(capsys, "explain", path, "--html")), json.loads(path.read_text())
    buffers = [each for kernel in kernels["kernels"] for each in kernel["memory"]["functions"][0]["buffers"]]
    converts = [each for kernel in kernels["kernels"] for each in kernel["layouts"]["converts"]]
    assert text.count("<rect") >= len(buffers) > 0 and text.count("<img") == 2 * len(converts) > 0
    assert all(f"size {buffer['size']}, offset {buffer['offset']}<" in text for buffer in buffers)
    assert all(convert[side]["spelling"] in text for convert in converts for side in ("from", "to"))


@pytest.mark.parametrize(
    ("release", "renamed"),
    [("74a4d24", set()), ("770581d", {("first cache", "L1"), ("second cache", "L2"), ("memory", "DRAM")})],
)
def test_an_upgraded_report_keeps_each_value_and_needs_no_second_upgrade(release, renamed, capsys, tmp_path):
    path = STORED / release / "report.json"
    (upgraded := tmp_path / "upgraded.json").write_text(output(capsys, "explain", path, "--json"))
    then, now = (dict(leaves(json.loads(each.read_text()))) for each in (path, upgraded))
    assert {(value, now[key]) for key, value in then.items() if now[key] != value} == {(1, 2), *renamed}
    assert output(capsys, "explain", upgraded) == output(capsys, "explain", path)


@each_release
def test_a_fallbacks_reproducer_runs_as_its_first_line_says(release, capsys):
    path = STORED / release / f"reproducer_triton_{host.VERSION.partition('+')[0]}.ttgir"
    if not path.exists():
        pytest.skip("the release did not know this Triton")
    passes = re.match(r"// With Triton \S+: triton-ext opt FILE --passes '(.*)'", path.read_text())[1]
    printed = output(capsys, "opt", path, "--passes", passes)
    assert all(op in printed for op in ("tt.func public @transpose", "tt.load", "tt.trans", "tt.store"))
    assert 'buffer_kernels.py":48' in printed


@each_release
def test_a_saved_kernels_stamp_loads_the_plugin_and_gives_its_settings(release):
    sources = [path.read_text() for path in (STORED / release).glob("*/output_code.py")]
    expressions = {each for text in sources for each in re.findall(r"__import__\(.*?\.adopt\('.*?'\)", text)}
    code = f"""
stamps = [{", ".join(expressions)}]
import json, triton_ext.hooks.stamps
print(json.dumps([triton_ext.is_enabled(), *(triton_ext.hooks.stamps.read(s)._asdict() for s in stamps)]))"""
    is_on, *found = json.loads(
        subprocess.check_output([sys.executable, "-c", code], env=commands.environment())
    )
    assert not is_on and found
    for saved in found:
        assert STAMPS[release].items() <= saved.items()
        assert release == "74a4d24" or speeds_in(saved["gpu"]) == stored_speeds()


def test_a_file_of_choices_gives_stock_the_kernel_that_stock_won(monkeypatch, virtual):
    monkeypatch.setenv("TRITON_EXT_CHOICES", str(LAST_RELEASE / "choices.json"))
    with pytest.warns(triton_ext.StaleFileWarning, match="still applies"), triton_ext.enabled():
        kernel = triton.compile(str(TRANSPOSE), host.gpu_target("cuda:90"), {"num_warps": 4, "num_stages": 3})
    assert kernel.metadata.triton_ext == "skipped"


def test_a_gpu_file_gives_each_of_its_speeds_to_the_predictions(monkeypatch, capsys, virtual):
    assert speeds_in(gpu_files.condense(str(LAST_RELEASE / "gpu.json"))) == stored_speeds()
    monkeypatch.setenv("TRITON_EXT_GPU", str(LAST_RELEASE / "gpu.json"))
    assert "predicted for virtual_NVIDIA_H100" in output(capsys, "explain", TRANSPOSE, "--jobs", 1)


def test_a_reproducer_of_verify_shows_the_same_fault_in_the_same_json(tmp_path):
    """The release saved it for this planted fault. The error's values depend on each saved argument."""
    (tmp_path / "sitecustomize.py").write_text(
        "from support.planting import plant\n"
        "plant('scale', lambda ttgir: ttgir.replace('3.000000e+00', '4.000000e+00'))"
    )
    arguments = "verify", "--target", "cuda:90", "--json", "rows.json", LAST_RELEASE / "launch"
    path = f"{tmp_path}:{commands.environment()['PYTHONPATH']}"
    result = commands.triton_ext(tmp_path, *arguments, PYTHONPATH=path)
    assert result.returncode == 1, result.stdout + result.stderr
    then, now = (
        json.loads(each.read_text()) for each in (LAST_RELEASE / "verify.json", tmp_path / "rows.json")
    )
    # A reproducer's run saves no second one.
    then["kernels"][0]["reproducer"] = None
    assert dict(leaves(then)).items() <= dict(leaves(now)).items()
