"""Writes a folder of `stored/` with the release that is on the path. Run it in that folder:

    PYTHONPATH=RELEASE:RELEASE/python_tests python PATH/TO/store.py STEP

RELEASE is a built checkout of 770581d, whose own copy of this script wrote the files of 74a4d24. Take
`reproducer` with each Triton, and `output_code` with each torch that CI has. Those two follow `trials`.
`recorded_launch` needs torch, and runs in benchmarks/tests/stored. The machine's folders are cut from paths.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import triton

import triton_ext

TARGET = triton.backends.compiler.GPUTarget("cuda", 90, 32)
TRANSPOSE = Path(__file__).with_name("stored") / "transpose.ttir"
BENCHED = f"""
import triton
from support.numpy_tensors import counting, zeros
from trials.kernels import set_clock
set_clock("assigned")
triton.compile("{TRANSPOSE}", options=dict(num_warps=4, num_stages=3))[1, 1, 1](counting(4096), zeros(4096))
"""
SCALE = """
import triton, triton.language as tl
@triton.jit
def scale(source, result, factor):
    at = tl.arange(0, 128)
    tl.store(result + at, tl.load(source + at) * factor * 3)
"""
VERIFIED = f"""{SCALE}
from support.numpy_tensors import Tensor, counting
from support.planting import plant
plant("scale", lambda ttgir: ttgir.replace("3.000000e+00", "4.000000e+00"))
whole = counting(384)
scale[(1,)](Tensor(whole.array[256:]), whole, 0.5)
"""
RECORDED = f"""{SCALE}
import torch
whole = torch.linspace(1, 2, 384, device="cuda")
scale[(1,)](whole[256:], whole, 0.5)
"""


def _without_folders(text):
    return re.sub(r"""(?<=["' (])(/[\w.+-]+)+/(?=[\w.-]+)""", "", text)


def _command(*arguments, status=0, **variables):
    command = [sys.executable, "-m", "triton_ext", *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True)
    assert result.returncode == status, result.stdout
    return _without_folders(result.stdout)


@contextlib.contextmanager
def _scratch(name, text):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_text(text)
        yield path


def reports():
    """Between them, these kernels are bound by each level of memory."""
    from examples.kernels.movement import channels_last
    from examples.kernels.tensor_cores import linear_relu
    from triton_ext.simt.compiler import specialise

    for command in ("compare", "explain"):
        Path(f"{command}.json").write_text(_command(command, TRANSPOSE, "--json"))
    with tempfile.TemporaryDirectory() as folder:
        for problem in (linear_relu(128, 192, 96, "fp16"), channels_last(3, 6, 50, "fp32")):
            kernel = triton.compile(specialise(problem.kernel, problem.arguments, "cuda:90"), TARGET)
            Path(folder, f"{kernel.name}.ttir").write_text(kernel.asm["ttir"])
        given = [folder, "--target", "cuda:100", "--target", "hip:gfx942"]
        Path("report.json").write_text(_command("memory", *given, "--json"))
        for command in ("memory", "explain"):
            Path(f"{command}.txt").write_text(_command(command, *given))


def trials():
    virtual = "--target", "cuda:90"
    _command("calibrate", *virtual, "-o", "gpu.json")
    with _scratch("program.py", BENCHED) as program:
        _command("bench", *virtual, "-o", "choices.json", "--html", program.with_suffix(".html"), program)
    with _scratch("program.py", VERIFIED) as program:
        options = "--json", "verify.json", "--reproducers", program.parent
        settings = {"TRITON_EXT_GPU": "gpu.json", "TRITON_EXT_DISJOINT": "scale"}
        _command("verify", *virtual, *options, program, status=1, **settings)
        shutil.move(*program.parent.glob("scale-*"), "launch")
    shutil.rmtree("planted")
    for path in map(Path, ("verify.json", "launch/kernel.json", "launch/kernel.ttir")):
        path.write_text(_without_folders(path.read_text()))


def recorded_launch():
    with _scratch("program.py", RECORDED) as program:
        _command("run", "--target", "cuda:90", "-m", "benchmarks.gpu_record", ".", program)


def reproducer():
    """Make the release's pass fail, so that it saves what the pass was given."""
    from triton_ext.core import library

    run = library.run

    def fail(module, passes, host):
        if "assign-layouts" in passes:
            raise triton_ext.TritonExtError("a cause")
        return run(module, passes, host)

    with (
        triton_ext.enabled(),
        mock.patch.dict(os.environ, TRITON_EXT_GPU="gpu.json"),
        mock.patch.object(library, "run", fail),
        warnings.catch_warnings(record=True) as caught,
    ):
        triton.compile(str(TRANSPOSE), TARGET)
    saved = Path(re.search(r"Reproducer: (\S+)", " ".join(str(warning.message) for warning in caught))[1])
    Path(f"reproducer_triton_{triton.__version__}.ttgir").write_text(_without_folders(saved.read_text()))


def output_code():
    """Inductor's file for a reduction, and for a pointwise kernel that the settings skip."""
    import torch

    from examples import no_gpu

    os.environ.update(TRITON_EXT_SKIP="_poi_", TRITON_EXT_STRICT="1", TORCHINDUCTOR_COMPILE_THREADS="1")
    os.environ.update(TRITON_EXT_DISJOINT="_per_", TRITON_EXT_KEEP_ORDER="1", TRITON_EXT_GPU="gpu.json")
    no_gpu.install()
    from torch._inductor import config
    from torch._inductor.graph import GraphLowering

    sources = []
    GraphLowering.save_output_code = sources.append
    config.triton.autotune_pointwise = False
    inputs = torch.empty(64, 64, device="meta"), torch.empty(256, device="meta")
    with triton_ext.enabled():
        no_gpu.kernels_of(torch.compile(lambda x, y: (x.sum(1), y + 1)), *inputs)
    folder = Path(f"torch_{torch.__version__.partition('+')[0]}")
    folder.mkdir()
    (folder / "output_code.py").write_text(_without_folders(sources[-1]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(TRITON_CACHE_DIR=cache, TORCHINDUCTOR_CACHE_DIR=cache)
        steps = reports, trials, recorded_launch, reproducer, output_code
        {step.__name__: step for step in steps}[sys.argv[1]]()
