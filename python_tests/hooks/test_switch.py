"""Turning the plugin on and off, what it leaves alone, and its fallback."""

import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource

import triton_ext
from cases import compile_case
from support.guard import always_ours
from triton_ext import cli, host
from triton_ext.core import library

CASE = "welford_running_stats"


@pytest.fixture(autouse=True)
def fresh_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("TRITON_EXT_STRICT", raising=False)


def test_the_switch_nests_and_survives_an_error():
    assert not triton_ext.is_enabled()
    with pytest.raises(KeyError), triton_ext.enabled():
        with triton_ext.enabled():
            triton_ext.enable()
        assert triton_ext.is_enabled()
        raise KeyError
    assert not triton_ext.is_enabled()


def test_on_and_off_share_no_cache_entry():
    stock = compile_case(CASE)
    with triton_ext.enabled():
        ours = compile_case(CASE)
    again = compile_case(CASE)
    assert stock.hash == again.hash != ours.hash
    assert again.metadata.shared > ours.metadata.shared == 0


@pytest.mark.once
def test_two_builds_share_no_cache_entry(tmp_path):
    def entry(folder):
        script = f"""
import sys
sys.path[:0] = {[str(folder), str(Path(__file__).parents[1])]!r}
import cases, triton_ext
triton_ext.enable()
print(cases.compile_case({CASE!r}).hash)"""
        return subprocess.check_output([sys.executable, "-c", script], text=True)

    package = shutil.copytree(library.PATH.parent, tmp_path / "triton_ext")
    same = entry(tmp_path)
    with (package / library.PATH.name).open("ab") as file:
        file.write(b"\0")
    assert entry(library.PATH.parents[1]) == same != entry(tmp_path)


def test_source_lines_survive():
    def lines(kernel):
        return set(re.findall(rf'{CASE}\.py":(\d+)', kernel.asm["ttgir"]))

    stock = compile_case(CASE)
    with triton_ext.enabled():
        ours = compile_case(CASE)
    assert lines(ours) == lines(stock) and len(lines(ours)) > 15
    assert "triton_ext" not in re.sub(r'loc\(".*', "", ours.asm["ttgir"])


@gluon.jit
def detour(source):
    at = source + gl.arange(0, 1024, gl.BlockedLayout([4], [32], [4], [0]))
    value = gl.convert_layout(gl.load(at), gl.BlockedLayout([1], [32], [4], [0])) + 1
    gl.store(at, gl.convert_layout(value, at.type.layout))


def test_gluon_keeps_its_authors_layouts():
    def ttgir():
        return triton.compile(GluonASTSource(detour, {"source": "*fp32"}), host.gpu_target("cuda:90")).asm[
            "ttgir"
        ]

    stock = ttgir()
    with triton_ext.enabled():
        assert ttgir() == stock and stock.count("convert_layout") == 2


@pytest.fixture(params=["pass", "checker", "host"])
def cause(request, monkeypatch):
    """Make the call of our pass go wrong, and return the expected cause."""
    run = library.Module.run

    def failing(module, passes, reference=None):
        def edited(old, new):
            return library.Module(module.context, module.text.replace(old, new))

        if "assign-layouts" not in passes:
            return run(module, passes, reference)
        if request.param == "pass":
            return run(edited('"tt.splat"', '"tt.join"'), passes)
        if request.param == "checker":
            raise triton_ext.TritonExtError(
                library.check(module.text, edited("arith.divf", "arith.mulf").text)
            )
        return edited("tt.splat", "tt.nonsense"), run(module, passes)[1]

    always_ours(monkeypatch)
    monkeypatch.setattr(library.Module, "run", failing)
    return {"pass": "do not fit it", "checker": "stands where 'arith.divf' was", "host": "tt.nonsense"}[
        request.param
    ]


def test_a_failure_gives_stocks_code_one_warning_and_a_reproducer(cause, capfd):
    with triton_ext.enabled(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ours = compile_case(CASE)
    (message,) = (
        str(warning.message) for warning in caught if warning.category is triton_ext.FallbackWarning
    )
    assert "kernel kernel:" in message and cause in message
    assert capfd.readouterr().err == ""
    assert ours.asm["ptx"] == compile_case(CASE).asm["ptx"]

    reproducer = Path(re.search(r"Reproducer: (\S+)", message)[1])
    passes = re.search(r"--passes '(.*)'", reproducer.read_text())[1]
    assert cli.main(["opt", str(reproducer), "--passes", passes]) == 0
    assert "tt.func public @kernel" in capfd.readouterr().out


def test_strict_raises_instead(cause, monkeypatch):
    monkeypatch.setenv("TRITON_EXT_STRICT", "1")
    with triton_ext.enabled(), pytest.raises(triton_ext.TritonExtError, match=cause):
        compile_case(CASE)


def test_an_untried_release_gets_a_warning_and_works(monkeypatch):
    monkeypatch.setattr(host, "VERSION", "3.99.0")
    with pytest.warns(triton_ext.UntriedReleaseWarning, match="3.99.0"), triton_ext.enabled():
        assert compile_case(CASE).metadata.shared == 0
