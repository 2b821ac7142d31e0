"""`triton-ext compare` as a gate: on the kernels that a cache holds, with an exit status and no leftovers."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import triton
import triton.language as tl
from triton.compiler import ASTSource

from support.commands import allow_interrupts, environment, triton_ext
from triton_ext.cli import main, worker
from triton_ext.host import RELEASE, gpu_target
from triton_ext.measure import machine_code


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compared(capsys):
    def call(*arguments):
        assert main(["compare", *map(str, arguments), "--json", "--jobs", "1"]) == 0
        return json.loads(capsys.readouterr().out)["kernels"]

    return call


@triton.jit
def softmax(x, y):
    at = tl.program_id(0) * 16384 + tl.arange(0, 16384)
    tl.store(y + at, tl.softmax(tl.load(x + at), 0))


@triton.jit
def product(a, b, c, K):
    at, total = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :], tl.zeros([64, 64], tl.float32)
    for k in range(K):
        total = tl.dot(tl.load(a + k * 4096 + at), tl.load(b + k * 4096 + at), total)
    tl.store(c + at, total)


@triton.jit
def specialized_product(a, b, c, K):
    total = tl.zeros([128, 128], tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        total = tl.dot(a.load([0, k]), b.load([0, k]).T, total)
    c.store([0, 0], total.to(tl.float16))


def build(kernel, kinds, target, **options):
    source = ASTSource(kernel, dict(zip(kernel.arg_names, kinds, strict=True)))
    return triton.compile(source, gpu_target(target), options)


PRODUCT = product, ("*fp16", "*fp16", "*fp32", "i32")
TILE = "tensordesc<fp16[128, 64]>"


@pytest.mark.parametrize(
    ("kernel", "kinds", "target", "options"),
    [
        (softmax, ("*fp32", "*fp32"), "cuda:90", {"maxnreg": 80}),
        (*PRODUCT, "hip:gfx942", {"matrix_instr_nonkdim": 16, "waves_per_eu": 4, "num_stages": 1}),
        pytest.param(
            specialized_product,
            (TILE, TILE, "tensordesc<fp16[128, 128]>", "i32"),
            "cuda:100",
            {"num_warps": 8},
            marks=pytest.mark.skipif(RELEASE < 308, reason="earlier releases cannot read this TTIR back"),
        ),
    ],
    ids=["maxnreg", "nonkdim", "warp_specialize"],
)
def test_stocks_side_is_the_kernel_that_the_cache_holds(cache, compared, kernel, kinds, target, options):
    cached = machine_code.measure(build(kernel, kinds, target, **options))
    [row] = compared(cache, "--target", "cached")
    assert row["target"] == target and row["stock"].items() >= cached.items()
    assert cached != machine_code.measure(build(kernel, kinds, target))


def test_spills_blocks_loops_sass_and_predictions(cache, compared):
    build(softmax, ("*fp32", "*fp32"), "cuda:90", maxnreg=32)
    build(*PRODUCT, "cuda:90")
    rows = {row["kernel"]: row["stock"] for row in compared(cache)}
    spilling, looping = rows["softmax"], rows["product"]
    assert spilling["spill_bytes"] > 0 < spilling["sass_local_accesses"] and looping["spill_bytes"] == 0
    assert (spilling["resident_blocks"], spilling["loop_instructions"]) == (16, 0)
    assert 0 < looping["loop_global_accesses"] < looping["global_accesses"] == looping["sass_global_accesses"]
    assert looping["one_wave_cycles"] > looping["full_gpu_cycles"] > 0


@pytest.mark.once
def test_with_no_path_it_finds_inductors_cache_too(cache, compared, tmp_path, monkeypatch):
    build(*PRODUCT, "cuda:90")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    with monkeypatch.context() as inside:
        inside.setenv("TRITON_CACHE_DIR", str(tmp_path / "inductor/triton/0"))
        build(*PRODUCT, "cuda:90", num_warps=8)
    assert [Path(row["path"]).relative_to(tmp_path).parts[0] for row in compared()] == ["cache", "inductor"]


@triton.jit
def column_softmax(x, y):
    at = tl.program_id(0) * 4096 + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(y + at, tl.softmax(tl.load(x + at), 0))


@pytest.mark.once
@pytest.mark.parametrize(
    ("seed", "flags", "status"), [("1", [], 0), ("1", ["--fail-on-worse"], 1), ("", ["--fail-on-worse"], 0)]
)
def test_random_layouts_fail_the_gate_and_the_guards_pass(cache, monkeypatch, capsys, seed, flags, status):
    build(column_softmax, ("*fp32", "*fp32"), "cuda:90")
    monkeypatch.setenv("TRITON_EXT_RANDOM_LAYOUTS", seed)
    assert main(["compare", str(cache), "--jobs", "1", *flags]) == status
    limit = r"clearly worse: column_softmax: it is [\d.]+% slower .* \([\d,]+ -> [\d,]+ cycles.* limit is 4%"
    assert bool(re.search(limit, " ".join(capsys.readouterr().out.split()))) == bool(seed)


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.once
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_it_and_leaves_no_worker_or_file(cache, tmp_path, number, status):
    build(softmax, ("*fp32", "*fp32"), "cuda:90")
    targets = [f"--target=cuda:{arch}" for arch in (80, 86, 89, 90, 100, 120)]
    (scratch := tmp_path / "scratch").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "triton_ext", "compare", cache, *targets, "--jobs", "2"],
        env=environment(TMPDIR=str(scratch)),
        stderr=subprocess.PIPE,
        preexec_fn=allow_interrupts,
    ) as process:
        # Both workers, and a helper or an assembler of theirs.
        while len(children := worker._descendants(process.pid)) < 3:
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (status, b"")
    deadline = time.monotonic() + 10
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
    assert not os.listdir(scratch)


def test_the_version(tmp_path):
    from triton_ext import __version__

    assert triton_ext(tmp_path, "--version").stdout == f"triton-ext {__version__}\n"
