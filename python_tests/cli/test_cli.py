"""`triton-ext opt`, `check` and `compare`, as a user calls them."""

import json
import sys

import pytest

from cases import compile_case
from support.lit_files import FOLDER, line_of
from triton_ext.cli import main

WELFORD = FOLDER / "welford.mlir"


@pytest.fixture
def run(capsys):
    def call(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    compile_case("welford_running_stats")
    return tmp_path / "cache"


def test_check_tells_same_from_different(run, tmp_path):
    after = tmp_path / "after.mlir"
    after.write_text(run("opt", WELFORD, "--passes", "assign-layouts")[1])
    assert run("check", WELFORD, after) == (0, "same program\n", "")
    after.write_text(WELFORD.read_text().replace("math.rsqrt", "math.sqrt"))
    status, out, _ = run("check", WELFORD, after)
    assert status == 1 and line_of("welford", "math.rsqrt").replace("welford", "after") in out


def test_a_file_saved_on_windows_reads_the_same(run, tmp_path):
    saved = tmp_path / "WELFORD.MLIR"
    saved.write_bytes(b"\xef\xbb\xbf\r\n" + WELFORD.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert run("opt", saved) == run("opt", WELFORD)


def test_opt_keeps_the_locations_that_it_is_given(run, tmp_path):
    located = tmp_path / "located.mlir"
    located.write_text(WELFORD.read_text().replace("tt.return\n", 'tt.return loc("kernel.py":7:3)\n'))
    assert 'loc("kernel.py":7:3)' in run("opt", located)[1]


def test_compare_reads_a_triton_cache_for_both_vendors(run, cache):
    status, out, _ = run(
        "compare", cache, "--target", "cuda:90", "--target", "HIP:gfx942", "--json", "--jobs", 1
    )
    rows = json.loads(out)["kernels"]
    assert status == 0 and [row["target"] for row in rows] == ["cuda:90", "hip:gfx942"]
    for row in rows:
        stock, ours = row["stock"], row["ours"]
        assert stock["barriers"] > ours["barriers"] and stock["shared_bytes"] > ours["shared_bytes"] == 0
        assert stock["instructions"] > ours["instructions"] > ours["global_accesses"] > 0 < ours["registers"]
        assert ours["exact"] is True


@pytest.mark.parametrize("command", [["opt"], ["check", WELFORD], ["compare"]], ids=lambda words: words[0])
@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b" \n", "empty"), (b"\xff\xfe", "not UTF-8"), (b"\n\nmodule { oops", "line 3")],
)
def test_a_bad_file_gets_one_line(run, tmp_path, command, content, cause):
    path = tmp_path / "bad.ttir"
    if content:
        path.write_bytes(content)
    status, out, error = run(*command, path)
    assert (status, out, error.count("\n")) == (2, "", 1) and "bad.ttir" in error and cause in error


@pytest.mark.once
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["opt", WELFORD, "--passes", "assign-layouts,nonsense"], "unknown pass"),
        (["opt", WELFORD, "--passes", "assign-layouts{nonsense}"], "unknown pass or option"),
        (["compare", WELFORD, "--target", "cuda:9000"], "unknown target 'cuda:9000'"),
        (["compare", WELFORD], "expected TTIR"),
        (["compare", WELFORD, "--num-warps", "3"], "num_warps is 3"),
        (["compare", FOLDER], "no .ttir files"),
        (["nonsense"], "invalid choice"),
    ],
)
def test_a_bad_argument_gets_one_line(run, arguments, cause):
    status, out, error = run(*arguments)
    assert (status, out, error.count("\n")) == (2, "", 1) and cause in error


@pytest.mark.once
def test_a_missing_library_gets_one_line(run, cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "tabulate", None)
    status, out, error = run("compare", cache, "--jobs", 1)
    assert (status, out, error.count("\n")) == (2, "", 1) and "tabulate" in error
