"""When each section of the table is installed, and the mechanism that installs them."""

import inspect
import sys
import types

import pytest
import triton

import triton_ext
from hooks.test_coexistence import in_new_process
from triton_ext.core import patching
from triton_ext.hooks import table


def installed(section, *arguments):
    """Return whether all of a section's wrappers are in place, or none. Anything between is an error."""
    found = set()
    for target, patch in section(*arguments).items():
        if callable(patch):
            found.add(patch_is_in(getattr(*patching.find(target)), getattr(patch, "func", patch)))
    (answer,) = found
    return answer


def patch_is_in(function, wrapper):
    if getattr(function, "__code__", None) is None or function.__code__.co_filename != patching.__file__:
        return False
    call = inspect.getclosurevars(function).nonlocals["call"]
    return call.func is wrapper or patch_is_in(call.args[-1], wrapper)


def test_each_of_tritons_sections_waits_for_its_moment():
    code = """
from triton_ext.hooks.control import attach
from hooks.test_table import installed, table
from hooks.test_switch_threads import DRIVER, POINTER
triton.runtime.driver.set_active(DRIVER)
kernel = SimpleNamespace(fn=row_sums, arg_names=["source", "sums", "COLS"], run=lambda *_, **__: None)

def show():
    triton.autotune([triton.Config({})], [])(kernel).run(POINTER, POINTER, 64)
    later = map(installed, (table.triton_when_on, table.triton_when_autotuning))
    print(*map(int, (installed(table.triton_at_import, attach), *later)))

show()
triton_ext.enable()
show()
os.environ["TRITON_EXT_AUTOTUNE"] = "1"
with triton_ext.enabled(False):
    show()
show()
"""
    assert in_new_process(code, TRITON_EXT="0").stdout.splitlines() == ["1 0 0", "1 1 0", "1 1 0", "1 1 1"]


@pytest.mark.parametrize("gone", ["JITFunction._do_compile", "compute_cache_key"])
def test_a_triton_that_lacks_a_target_is_refused_only_when_the_plugin_is_turned_on(gone):
    code = f"""
import triton
del triton.runtime.jit.{gone}
import triton_ext
try:
    triton_ext.enable()
except triton_ext.TritonExtError as error:
    print(error, triton_ext.is_enabled())
"""
    printed = in_new_process(code, prelude="", TRITON_EXT="0").stdout
    expected = f"triton_ext needs triton.runtime.jit.{gone}, which triton {triton.__version__} lacks"
    assert printed == f"{expected} False\n"


def test_a_missing_module_of_tritons_is_named():
    with pytest.raises(triton_ext.TritonExtError, match=r"needs triton\.gone\.function, which triton 3"):
        table.install(lambda: {"triton.gone:function": print})


def adding(suffix):
    return lambda stock: stock() + suffix


@pytest.fixture
def module(monkeypatch):
    monkeypatch.setitem(sys.modules, "sample", sample := types.ModuleType("sample"))
    sample.name = lambda: "stock"
    return sample


def test_a_scope_that_ends_keeps_the_patch_that_was_put_over_its_own(module):
    with patching.Patcher() as scope:
        scope.install({"sample:name": adding(" scoped")})
        patching.Patcher().install({"sample:name": adding(" lasting")})
        assert module.name() == "stock scoped lasting"
    assert module.name() == "stock lasting"


def test_a_function_that_was_kept_from_one_scope_follows_the_next(module):
    stock = module.name
    with patching.Patcher() as scope:
        kept = scope.wrap(module, "name", adding(" first"))
    assert module.name is stock and kept() == "stock"
    with patching.Patcher() as scope:
        scope.wrap(module, "name", adding(" second"))
        assert kept() == "stock second"
