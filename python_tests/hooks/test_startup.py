"""TRITON_EXT in programs that never import the package. Each test starts Python with our start-up file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from promises import TRANSPOSE

ROOT = Path(__file__).parents[2]
# From TTIR, since the shared kernels and the executor import the package.
COMPILE = f"""
import triton
target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
kernel = triton.compile({str(TRANSPOSE)!r}, target)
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
    [
        "import triton_ext",
        "import triton, triton_ext",
        "import triton_ext.host",
        "import triton_ext.hooks.slot",
        "import triton_ext.compiler.stage",
        "import triton_ext.inductor",
    ],
)
def test_importing_the_package_obeys_the_variable_in_any_order(python, first):
    done = python(first + COMPILE, "1", start_up_file=False)
    assert done.stdout == "assigned\n", done.stderr


def test_disable_before_triton_loads_overrules_the_variable(python):
    assert python("import triton_ext; triton_ext.disable()" + COMPILE, "1").stdout == "stock\n"


def test_triton_keeps_its_own_loader(python):
    code = "import triton; print(type(triton.__spec__.loader))"
    assert "SourceFileLoader" in python(code, "1").stdout


def test_reading_the_settings_imports_no_torch(python):
    code = (
        "from triton_ext.core import settings; print(settings.current().keep_order, 'torch' in sys.modules)"
    )
    assert python(code, "1").stdout == "False False\n"


def test_compiling_and_reporting_load_no_library_that_stock_does_not(python, tmp_path):
    def packages(value):
        report = f"import os; os.environ['TRITON_EXT_REPORT'] = {str(tmp_path / 'reports')!r}"
        done = python(report + COMPILE + "print(*sys.modules)", value)
        outcome, *modules = done.stdout.split()
        return outcome, {name.partition(".")[0] for name in modules} - sys.stdlib_module_names

    (_, stocks), (outcome, ours) = packages("0"), packages("1")
    assert outcome == "assigned" and any((tmp_path / "reports").iterdir())
    assert ours - stocks == {"triton_ext"}
    assert not ours & {"jinja2", "PIL", "tabulate", "tqdm", "numpy"}
