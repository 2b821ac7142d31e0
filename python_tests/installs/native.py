"""The library for Triton's own plugin loader, built for Triton 3.7.1 from MLIR 22.1.8's headers."""

import json
import os
import re
import sys

import pytest

from installs import ROOT, exports, run
from triton_ext import TritonExtError, host
from triton_ext.core import library

RELEASES = ROOT / ".venv/releases"
MODULE = 'module attributes {"ttg.num-warps" = 4 : i32} { tt.func @kernel() { tt.return } }'
LIST_PASSES = """
from triton._C.libtriton import passes
print(*(name for name in dir(passes.plugin) if name.startswith("add_")))
"""


def install(folder, source, release, check=True, **settings):
    """Install without isolation, since unpacking MLIR again would take longer than all the rest."""
    options = ("--no-build-isolation", "--no-deps", "--target", "site")
    settings.update(TRITON_EXT_NATIVE=RELEASES / release / "triton", CMAKE_ARGS="-DTRITON_EXT_WERROR=ON")
    return run(sys.executable, "-m", "pip", "install", *options, source, cwd=folder, check=check, **settings)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    """Share CMake's folder with `make build`, so that only the loader is compiled."""
    folder = tmp_path_factory.mktemp("native")
    # Setuptools would otherwise stage the package in the checkout, beside files that it staged earlier.
    config = folder / "setuptools.cfg"
    config.write_text(f"[build]\nbuild_base = {folder}/build\n")
    install(folder, ROOT, "3.7.1", TRITON_EXT_BUILD_DIR=ROOT / "build/cmake", DIST_EXTRA_CONFIG=config)
    return folder / "site/triton_ext/libtriton_ext_native.so"


def python(plugin, release, *arguments, **settings):
    site = plugin.parents[1]
    path = os.pathsep.join(map(str, [site, RELEASES / release, ROOT, ROOT / "python_tests"]))
    settings.update(PYTHONPATH=path, TRITON_PLUGIN_PATHS=plugin, TRITON_CACHE_DIR=site.parent / "cache")
    return run(sys.executable, *arguments, cwd=site, check=False, **settings)


def test_it_exports_only_the_entry_point(plugin):
    assert exports(plugin) == ["tritonGetPluginInfo"]


def test_it_offers_every_pass_of_the_library(plugin):
    with pytest.raises(TritonExtError, match="the passes are") as refusal:
        library.run(host.generic_form(host.parse(MODULE, host.new_context())), "no-such-pass", host.RELEASE)
    names = re.findall(r"[\w-]+", str(refusal.value).partition("the passes are")[2])
    offered = python(plugin, "3.7.1", "-c", LIST_PASSES).stdout.split()
    assert offered == sorted("add_" + name.replace("-", "_") for name in names)


def test_the_layouts_are_the_python_hooks(plugin):
    done = python(plugin, "3.7.1", "-m", "installs.native_run", TRITON_ALWAYS_COMPILE=1, TRITON_EXT_STRICT=1)
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert [name for name, code in results.items() if code["native"] != code["hook"]] == []
    assert sum(code["native"] != code["stock"] for code in results.values()) >= 4
    assert results["assembly"]["native"] == results["assembly"]["stock"]


def test_a_bad_option_fails_the_pass_with_its_cause(plugin):
    code = f"""
from triton._C.libtriton import ir, passes
from triton_ext import host
module = host.parse({MODULE!r}, host.new_context())
manager = ir.pass_manager(module.context)
passes.plugin.add_assign_layouts(manager, ["no-such-option"])
manager.run(module, "test")
"""
    done = python(plugin, "3.7.1", "-c", code)
    assert done.returncode == 1
    assert "triton_ext: assign-layouts: unknown pass or option" in done.stderr


def test_loading_it_into_another_llvm_is_refused(plugin):
    code = f"from triton._C.libtriton import passes; passes.plugin.extend_with({str(plugin)!r})" + LIST_PASSES
    done = python(plugin, "3.9.0", "-c", code, TRITON_PLUGIN_VERSION_CHECK=0)
    assert "the native plugin offers no passes" in done.stderr
    assert "add_" not in done.stdout


@pytest.mark.parametrize(
    ("release", "cause"),
    [
        ("3.9.0", "headers do not match Triton 3.9.0"),
        ("3.6.0", "no plugin loader"),
        ("0", "not Triton's package"),
    ],
)
def test_building_it_for_another_host_is_refused(tmp_path, release, cause):
    done = install(tmp_path, f"git+{ROOT.as_uri()}", release, check=False)
    assert done.returncode != 0
    assert cause in done.stdout + done.stderr
