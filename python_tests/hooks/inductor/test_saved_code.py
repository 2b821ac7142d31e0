"""The caches that hold whole compiled functions: dynamo's, `aot_compile`'s files, and those of programs."""

import importlib
import sys

import pytest

import triton_ext

torch = pytest.importorskip("torch", reason="torch is not installed")


@pytest.fixture
def restart(monkeypatch, tmp_path):
    """Gives a function that leaves only what is on disk, and returns the program's function."""
    from torch._dynamo.precompile_context import PrecompileContext

    def forget():
        torch.compiler.reset()
        PrecompileContext.clear()
        sys.modules.pop("saved_program", None)
        return importlib.import_module("saved_program").square

    (tmp_path / "saved_program.py").write_text("def square(x):\n    return x @ x\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    triton_ext.enable()
    triton_ext.disable()
    # Inductor would otherwise build C++ programs to probe the processor.
    with torch._inductor.config.patch({"cpp.vec_isa_ok": False, "compile_threads": 1}):
        yield forget
    forget()


@pytest.fixture
def precompile():
    with torch._dynamo.config.patch(caching_precompile=True):
        yield


def compiles(function):
    """Call it and save the caches. Return whether dynamo had to compile it."""
    frames = torch._dynamo.utils.counters["frames"]
    before = frames["total"]
    function(torch.ones(2, 2))
    torch.compiler.save_cache_artifacts()
    return frames["total"] > before


def test_the_system_in_a_programs_own_key_tells_the_states_apart(monkeypatch):
    from torch._inductor.codecache import CacheBase

    with triton_ext.enabled():
        on = CacheBase.get_system()
        assert CacheBase.get_system.__wrapped__() == on
        monkeypatch.setenv("TRITON_EXT_SKIP", "some")
        other = CacheBase.get_system()
    off = CacheBase.get_system()
    assert off != on != other != off and "triton_ext" not in repr(off)


def test_each_state_has_its_own_precompiled_functions(restart, precompile, monkeypatch):
    def run(on, backend="inductor"):
        with triton_ext.enabled(on):
            return compiles(torch.compile(restart(), backend=backend))

    assert [run(on) for on in (False, True, False, True)] == [True, True, False, False]
    monkeypatch.setenv("TRITON_EXT_SKIP", "some")
    assert [run(False, "triton_ext"), run(False, "triton_ext"), run(False)] == [True, False, False]


def test_code_of_a_later_state_is_not_saved_under_the_earlier_one(restart, precompile):
    function = torch.compile(restart())
    with triton_ext.enabled():
        assert compiles(function)
    assert compiles(torch.compile(restart()))


@pytest.mark.parametrize("on_before", [False, True])
def test_what_stock_precompiled_is_dropped_when_the_plugin_comes_on(restart, precompile, on_before):
    from torch._C._dynamo.eval_frame import _debug_get_precompile_entries as entries_of

    compiles(torch.compile(restart()))
    with triton_ext.enabled(on_before):
        with triton_ext.enabled(False):
            torch.compile(square := restart())
            assert entries_of(square.__code__)
        if not on_before:
            triton_ext.enable()
        assert not entries_of(square.__code__)


@pytest.mark.parametrize("on", [False, True])
def test_a_file_of_aot_compile_loads_only_in_its_own_state(restart, tmp_path, on):
    def load():
        with open(tmp_path / "saved", "rb") as file:
            return torch.compiler.load_compiled_function(file)

    x = torch.ones(2, 2)
    with triton_ext.enabled(on), torch._dynamo.config.patch(enable_aot_compile=True):
        compiled = torch.compile(restart(), fullgraph=True).aot_compile(((x,), {}))
        compiled.save_compiled_function(str(tmp_path / "saved"))
        assert load()(x).equal(x @ x)
        with triton_ext.enabled(not on), pytest.raises(RuntimeError, match="different PyTorch version"):
            load()
