"""The sdist, and the wheel that is built from it, installed into a clean environment outside the checkout."""

import json
import re
import sys
import tarfile
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
import triton

from examples.kernels.welford import batch_norm_parts
from installs import ROOT, exports, run
from promises import TRANSPOSE
from triton_ext.host import gpu_target
from triton_ext.simt.compiler import specialise

TEMPLATES = [str(path.relative_to(ROOT)) for path in ROOT.glob("triton_ext/report/templates/*")]
OTHER_NAME = "pytorch_triton_rocm"
PROGRAM = """
import sys, triton
kernel = triton.compile(sys.argv[1], triton.backends.compiler.GPUTarget("cuda", 90, 32))
print(getattr(kernel.metadata, "triton_ext", "stock"))
"""


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    """The sdist of the files that git tracks, and the wheel that pip builds from it with MLIR's wheels.

    So this one build also shows that installing the sdist or a git URL has all that it needs.
    """
    folder = tmp_path_factory.mktemp("dist")
    run("git", "checkout-index", "--all", f"--prefix={folder}/source/", cwd=ROOT)
    # A checkout that has been used also holds binaries, which the sdist must leave out.
    for name in ("triton_ext/libtriton_ext.so", "tools/find_mlir.pyc"):
        (folder / "source" / name).touch()
    run(sys.executable, "-m", "build", "--sdist", "--outdir", ".", "source", cwd=folder)
    (sdist,) = folder.glob("*.tar.gz")
    command = (sys.executable, "-m", "pip", "wheel", "--verbose", "--no-cache-dir", "--no-deps", sdist)
    log = run(*command, cwd=folder, TRITON_EXT_MLIR="wheels")
    assert "xtc-mlir-dev" in log.stdout + log.stderr
    (wheel,) = folder.glob("*.whl")
    return {"wheel": wheel, "sdist": sdist}


@pytest.fixture(scope="module")
def ttir():
    problem = batch_norm_parts(3, 128, "fp32")
    source = specialise(problem.kernel, problem.arguments, "cuda:90")
    return triton.compile(source, gpu_target("cuda:90")).asm["ttir"]


def test_the_wheel_serves_any_python_and_needs_no_llvm(dist, tmp_path):
    assert re.fullmatch(r"triton_ext-[\d.]+-py3-none-linux_\w+\.whl", dist["wheel"].name)
    with zipfile.ZipFile(dist["wheel"]) as wheel:
        wheel.extractall(tmp_path)
    (metadata,) = tmp_path.glob("*.dist-info")
    assert {path.name for path in tmp_path.iterdir()} == {"triton_ext", "triton_ext.pth", metadata.name}
    assert "LLVM Exceptions" in (metadata / "licenses/LICENSE-LLVM.txt").read_text()
    assert TEMPLATES and all((tmp_path / name).is_file() for name in TEMPLATES)
    assert "[torch_dynamo_backends]" in (metadata / "entry_points.txt").read_text()

    (library,) = tmp_path.rglob("*.so")
    declared = re.findall(r"\b(triton_ext_\w+)\(", (ROOT / "lib/Plugin/Interface.h").read_text())
    assert exports(library) == sorted(declared)
    needed = set(re.findall(r"NEEDED.*\[([^.]+)", run("readelf", "-d", library, cwd=ROOT).stdout))
    system = {"libstdc++", "libgcc_s", "libm", "libc", "libdl", "libpthread"}
    assert {name for name in needed if not name.startswith("ld-linux")} <= system


def test_the_sdist_holds_sources_and_no_binary(dist):
    with tarfile.open(dist["sdist"]) as sdist:
        names = {name.partition("/")[2] for name in sdist.getnames()}
    assert {"LICENSE-LLVM.txt", "native/Loader.cpp", "lib/Plugin/exports.map", *TEMPLATES} <= names
    assert not [name for name in names if name.endswith((".so", ".pyc"))]


def test_the_wheel_installs_beside_a_triton_of_another_name_and_runs(dist, ttir, tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    (site,), tools = tmp_path.glob("venv/lib/*/site-packages"), tmp_path / "venv/bin"
    (site / "triton").symlink_to(Path(triton.__file__).parent)
    record = site / f"{OTHER_NAME}-{triton.__version__}.dist-info"
    record.mkdir()
    # Triton finds its backends through these.
    (record / "entry_points.txt").write_text(distribution("triton").read_text("entry_points.txt"))
    (record / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: {OTHER_NAME}\nVersion: {triton.__version__}\n"
    )

    run(tools / "pip", "install", "--no-cache-dir", dist["wheel"], cwd=tmp_path)
    installed = {path.name.partition("-")[0] for path in site.glob("*triton*.dist-info")}
    assert installed == {OTHER_NAME, "triton_ext"}

    report = run(tools / "triton-ext", "doctor", cwd=tmp_path, TRITON_EXT=1).stdout
    assert str(site / "triton_ext") in report
    assert report.split()[-2:] == ["active", "yes"]

    (tmp_path / "kernel.ttir").write_text(ttir)
    comparison = run(tools / "triton-ext", "compare", "kernel.ttir", "--json", cwd=tmp_path).stdout
    (row,) = json.loads(comparison)["kernels"]
    assert row["ours"]["barriers"] < row["stock"]["barriers"]

    assert "data:image/png" in run(tools / "triton-ext", "explain", TRANSPOSE, "--html", cwd=tmp_path).stdout

    program = (tools / "python", "-c", PROGRAM, "kernel.ttir")
    for value, outcome in ((0, "stock\n"), (1, "assigned\n")):
        assert run(*program, cwd=tmp_path, TRITON_EXT=value, TRITON_CACHE_DIR="cache").stdout == outcome
