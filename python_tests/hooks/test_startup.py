"""TRITON_EXT in programs that never import the package. Each test starts Python with our start-up file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from triton_ext import TritonExtError, inductor, settings, stamps

ROOT = Path(__file__).parents[1]
COMPILE = """
import triton
from examples.kernels.welford import batch_norm
from simt.compiler import gpu_target, specialise
problem = batch_norm(64, 64, "fp32")
kernel = triton.compile(specialise(problem.kernel, problem.arguments, "cuda:90"), gpu_target("cuda:90"))
print(getattr(kernel.metadata, "triton_ext", "stock"))
"""


@pytest.fixture
def python(tmp_path):
    shutil.copy(ROOT / "tools/triton_ext.pth", tmp_path)

    def run(code, value, start_up_file=True):
        environment = {name: text for name, text in os.environ.items() if not name.startswith("TRITON_EXT")}
        environment.update(PYTHONPATH=os.pathsep.join(sys.path), TRITON_CACHE_DIR=str(tmp_path / "cache"))
        if value is not None:
            environment["TRITON_EXT"] = value
        # With -S, the checkout's file is the only one read, whether or not the package is installed.
        prelude = f"import site, sys; site.addsitedir({str(tmp_path)!r})\n" if start_up_file else ""
        command = [sys.executable, "-S", "-c", prelude + code]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_the_variable_alone_decides_against_one_cache(python):
    assert [python(COMPILE, value).stdout for value in (None, "1", "0")] == [
        "stock\n",
        "assigned\n",
        "stock\n",
    ]


@pytest.mark.parametrize("value", ["1", "true", "on", "TRUE", "Yes", " 1 "])
def test_on_loads_neither_triton_nor_the_library_until_they_are_needed(python, value):
    code = "print(sys.modules['triton_ext'].is_enabled(), {'triton', 'torch', 'ctypes'} & set(sys.modules))"
    assert python(code, value).stdout == "True set()\n"


@pytest.mark.parametrize("value", [None, "", "0", "false", "OFF", "no"])
def test_off_imports_nothing(python, value):
    assert python("print('triton_ext' in sys.modules)", value).stdout == "False\n"


def test_nonsense_fails_every_import_of_triton_and_nothing_else(python):
    code = "print('started')\ntry: import triton\nexcept RuntimeError: print('refused')\nimport triton"
    done = python(code, "maybe")
    assert (done.returncode, done.stdout) == (1, "started\nrefused\n")
    assert "TRITON_EXT='maybe' is neither on" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    "first",
    ["import triton_ext", "import triton, triton_ext", "import triton_ext.host", "import triton_ext.hook"],
)
def test_importing_the_package_obeys_the_variable_in_any_order(python, first):
    done = python(first + COMPILE, "1", start_up_file=False)
    assert done.stdout == "assigned\n", done.stderr


def test_disable_before_triton_loads_overrules_the_variable(python):
    assert python("import triton_ext; triton_ext.disable()" + COMPILE, "1").stdout == "stock\n"


def test_triton_keeps_its_own_loader(python):
    code = "import triton; print(type(triton.__spec__.loader))"
    assert "SourceFileLoader" in python(code, "1").stdout


@pytest.mark.parametrize(
    ("name", "value"),
    [("TRITON_EXT_STRICT", "2"), ("TRITON_EXT_RANDOM_LAYOUTS", "-1"), ("TRITON_EXT_SKIP", "(")],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(TritonExtError, match=f"^{name}='.{{1,2}}' is "):
        settings.current()


@pytest.mark.parametrize("name", settings.NAMES)
def test_every_setting_survives_in_a_kernels_source_and_changes_it(monkeypatch, name):
    monkeypatch.delenv(name, raising=False)
    unset = stamps.write(settings.current())
    monkeypatch.setenv(name, "1")
    stamp = stamps.write(settings.current())
    assert stamp != unset
    assert stamps.read(eval(repr(stamp))) == settings.current()


def test_a_stamp_from_before_there_were_versions_loads():
    stamp = "-triton_ext-0123456789abcdef0123456789abcdef/%5Btrue%2C%207%2C%20%22%5Ea%22%2C%20%22%22%5D"
    assert eval(f"__import__('triton_ext.inductor').inductor.adopt('{stamp}')") == stamp
    assert stamps.read(stamp) == settings.Settings(strict=True, random_seed=7, skip="^a", report="")


def test_a_stamp_of_version_one_loads():
    data = """{"version": 1, "settings": {"strict": false, "random_seed": null, "skip": "", "report": "",
        "disjoint": "b$", "keep_order": true}}"""
    expected = settings.Settings(False, None, "", "", disjoint="b$", keep_order=True)
    assert stamps.read(f"key/{quote(data, safe='')}") == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('{"version": 99, "anything": []}', "stamp of version 99, and this triton_ext reads versions up to"),
        *((data, "cannot be read") for data in ("", "7", "[true]", '{"version": 1, "settings": {"a": 1}}')),
    ],
)
def test_a_stamp_that_cannot_be_read_is_refused_as_the_source_loads(data, cause):
    with pytest.raises(TritonExtError, match=cause):
        inductor.adopt(f"key/{quote(data, safe='')}")


def test_reading_the_settings_imports_no_torch(python):
    code = "from triton_ext import settings; print(settings.current().keep_order, 'torch' in sys.modules)"
    assert python(code, "1").stdout == "False False\n"
