"""Writes `stored/` with the release that is on the path. Run it in an empty folder, and copy the files.

    PYTHONPATH=RELEASE:RELEASE/python_tests:python_tests python -m promises.store STEP

RELEASE is a built checkout of 74a4d24. `outputs` comes first. Take `reproducer` with each Triton, and
`output_code` with each torch that CI has. The folders of the machine are cut from what is kept.
"""

import json
import os
import pickle
import re
import runpy
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import triton

import triton_ext
from promises import interface

TARGET = triton.backends.compiler.GPUTarget("cuda", 90, 32)


def _without_folders(text):
    return re.sub(r"""(?<=["' ])(/[\w.-]+)+/(?=[\w.-]+\.(py|ttir))""", "", text)


def _ttir(kernel, arguments):
    from simt.compiler import specialise

    return _without_folders(triton.compile(specialise(kernel, arguments, "cuda:90"), TARGET).asm["ttir"])


def _save(name, *command):
    Path(name).write_bytes(subprocess.check_output([sys.executable, "-m", "triton_ext", *command]))


def outputs():
    from buffer_kernels import FLOATS, transpose

    from examples.kernels.tensor_cores import linear_relu

    Path("interface.json").write_text(json.dumps(interface.describe(), indent=1) + "\n")
    Path("error.pickle").write_bytes(pickle.dumps(triton_ext.TritonExtError("a cause"), protocol=0))
    Path("transpose.ttir").write_text(_ttir(transpose, FLOATS))
    _save("compare.json", "compare", "transpose.ttir", "--json")
    _save("transpose_report.json", "explain", "transpose.ttir", "--json")

    problem, product = linear_relu(128, 192, 96, "fp16"), Path("linear_relu.ttir")
    product.write_text(_ttir(problem.kernel, problem.arguments))
    targets = ["--target", "cuda:100", "--target", "hip:gfx942"]
    _save("linear_relu_report.json", "memory", product, *targets, "--json")
    for command in ("memory", "explain"):
        _save(f"linear_relu_{command}.txt", command, product, *targets)
    product.unlink()


def reproducer():
    """Make the release's pass fail, so that it saves what the pass was given."""
    with (
        triton_ext.enabled(),
        mock.patch.object(triton_ext.library, "run", side_effect=triton_ext.TritonExtError("a cause")),
        warnings.catch_warnings(record=True) as caught,
    ):
        triton.compile("transpose.ttir", TARGET)
    saved = Path(re.search(r"Reproducer: (\S+)", " ".join(str(warning.message) for warning in caught))[1])
    Path(f"reproducer_triton_{triton.__version__}.ttgir").write_text(_without_folders(saved.read_text()))


def output_code():
    """Inductor's file for a reduction, and for a pointwise kernel that the settings skip."""
    import torch

    # This checkout's, which imports nothing of the package. The release's `examples` has none.
    no_gpu = SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples/no_gpu.py"))
    os.environ.update(TRITON_EXT_SKIP="_poi_", TRITON_EXT_STRICT="1", TORCHINDUCTOR_COMPILE_THREADS="1")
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
        {step.__name__: step for step in (outputs, reproducer, output_code)}[sys.argv[1]]()
