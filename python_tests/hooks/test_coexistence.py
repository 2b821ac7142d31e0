"""The plugin beside the rest of Triton: other hooks, in-memory caches, threads and the debugging aids."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import triton
import triton.language as tl

import triton_ext
from triton_ext import host
from triton_ext.core import switch
from triton_ext.host import gpu_target
from triton_ext.simt.compiler import TARGETS

SLOT = "add_stages_inspection_hook"
runtime = triton.knobs.runtime


def row_sums(source, sums, COLS: tl.constexpr):
    rows = tl.arange(0, 16)
    tl.store(sums + rows, tl.sum(tl.load(source + rows[:, None] * COLS + tl.arange(0, COLS)), 1))


def compile_sample(cols=64, target="cuda:90"):
    signature = {"source": "*fp32", "sums": "*fp32", "COLS": "constexpr"}
    aligned = {(0,): [["tt.divisibility", 16]]}
    source = triton.compiler.ASTSource(triton.jit(row_sums), signature, {"COLS": cols}, aligned)
    return triton.compile(source, target=gpu_target(target))


def outcome(kernel):
    return getattr(kernel.metadata, "triton_ext", "stock")


def in_new_process(code, prelude="from hooks.test_coexistence import *", **environment):
    """Triton reads some of its variables only once."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "TRITON_EXT": "1", **environment}
    command = [sys.executable, "-c", f"{prelude}\n{code}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(autouse=True)
def plugin_on(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    with triton_ext.enabled():
        yield
        setattr(runtime, SLOT, None)


@pytest.fixture
def device(monkeypatch):
    """Enough of a driver to compile through `@triton.jit`, though not to launch."""
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: gpu_target("cuda:90"),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)


def watching_hook(seen):
    def hook(backend=None, stages=None, options=None, language=None, capability=None):
        if stages is None:
            return f"watching {id(seen)}", "watching"
        inner = stages["ttgir"]
        stages["ttgir"] = lambda module, metadata: seen.append("ttgir") or inner(module, metadata)

    return hook


@pytest.mark.parametrize("theirs_first", [True, False])
def test_another_hook_runs_too_and_keeps_the_slot(theirs_first):
    seen = []
    hook = watching_hook(seen)
    with triton_ext.enabled(not theirs_first):
        setattr(runtime, SLOT, hook)
    assert (outcome(compile_sample()), seen) == ("assigned", ["ttgir"])
    triton_ext.disable()
    assert getattr(runtime, SLOT) is hook
    assert (outcome(compile_sample()), seen) == ("stock", ["ttgir"] * 2)


def test_clearing_the_slot_does_not_turn_the_plugin_off():
    setattr(runtime, SLOT, None)
    assert (outcome(compile_sample()), getattr(runtime, SLOT)) == ("assigned", None)


def test_a_hook_that_chains_ours_runs_it_once_and_only_while_on(monkeypatch):
    from triton_ext.compiler import stage

    calls, replace = [], stage.replace_ttgir
    monkeypatch.setattr(stage, "replace_ttgir", lambda *args: calls.append(1) or replace(*args))
    setattr(runtime, SLOT, first := watching_hook(seen := []))
    previous = getattr(runtime, SLOT)
    setattr(runtime, SLOT, lambda *args: previous(*args))
    assert (outcome(compile_sample()), len(calls), seen) == ("assigned", 1, ["ttgir"])
    triton_ext.disable()
    assert outcome(compile_sample()) == "stock"
    setattr(runtime, SLOT, previous)
    assert getattr(runtime, SLOT) is first


def test_a_hook_that_gives_no_cache_key_still_runs():
    seen = []
    setattr(runtime, SLOT, lambda backend, stages, options, language, capability: seen.append(capability))
    assert (outcome(compile_sample()), seen) == ("assigned", [90])


@pytest.mark.skipif(host.RELEASE < 307, reason="this Triton asks no hook for a cache key")
def test_another_hooks_cache_key_counts():
    alone = compile_sample().hash
    setattr(runtime, SLOT, watching_hook([]))
    assert compile_sample().hash != alone


def test_a_hook_that_drops_our_stage_is_reported(monkeypatch):
    def hook(backend, stages, options, language, capability):
        stages["ttgir"] = lambda module, metadata: backend.make_ttgir(module, metadata, options, capability)

    setattr(runtime, SLOT, hook)
    monkeypatch.setenv("TRITON_EXT_STRICT", "0")
    with pytest.warns(triton_ext.FallbackWarning, match="another stages hook replaces the ttgir stage"):
        assert outcome(compile_sample()) == "stock"
    monkeypatch.setenv("TRITON_EXT_STRICT", "1")
    with pytest.raises(triton_ext.TritonExtError, match="another stages hook"):
        compile_sample()


def test_another_vendors_stages_and_cache_key_are_left_alone():
    stages = {"ttgir": print}
    setattr(runtime, SLOT, lambda backend, stages, options, language, capability: None)
    hook = getattr(runtime, SLOT)
    backend = SimpleNamespace(target=SimpleNamespace(backend="xpu"))
    hook(backend, stages, None, SimpleNamespace(name="TRITON"), None)
    assert (stages, hook()[0]) == ({"ttgir": print}, "")


def test_jits_memory_holds_one_kernel_for_each_state(device, monkeypatch):
    kernel, pointer = triton.jit(row_sums), triton.MockTensor(tl.float32)

    def warm_up():
        return kernel.run(pointer, pointer, 64, grid=(1,), warmup=True)

    on = warm_up()
    with triton_ext.enabled(False):
        off = warm_up()
    assert warm_up() is on
    monkeypatch.setenv("TRITON_EXT_SKIP", "row")
    assert [outcome(each) for each in (on, off, warm_up())] == ["assigned", "stock", "skipped"]


@pytest.mark.parametrize("on_disk", [False, True])
def test_autotune_measures_each_state_once(device, on_disk):
    measured = []

    class Unlaunched(triton.JITFunction):
        def run(self, *args, **kwargs):
            kernel = super().run(*args, **{**kwargs, "warmup": True})
            self.last = outcome(kernel)
            return kernel

    def tuned():
        def benchmark(call, quantiles):
            call()
            measured.append(function.last)
            return [1.0] * len(quantiles)

        function = Unlaunched(row_sums)
        configs = [triton.Config({}, num_warps=warps) for warps in (2, 4)]
        return triton.autotune(configs, ["COLS"], do_bench=benchmark, cache_results=on_disk)(function)

    kernel, pointer = tuned(), triton.MockTensor(tl.float32)
    for on in (True, False, True, False):
        # A new autotuner remembers only what is on disk.
        kernel = tuned() if on_disk else kernel
        with triton_ext.enabled(on):
            assert outcome(kernel[1,](pointer, pointer, 64)) == ("assigned" if on else "stock")
    assert measured == ["assigned"] * 2 + ["stock"] * 2


def test_threads_compile_what_one_thread_does(tmp_path, monkeypatch):
    jobs = [(cols, target) for cols in (32, 64, 256) for target in TARGETS]
    alone = [compile_sample(*job).asm["ttgir"] for job in jobs]
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "other"))
    with ThreadPoolExecutor(len(jobs)) as threads:
        together = list(threads.map(lambda job: compile_sample(*job), jobs))
    assert [kernel.asm["ttgir"] for kernel in together] == alone
    assert {outcome(kernel) for kernel in together} == {"assigned"}


def test_one_threads_pin_does_not_reach_another():
    with switch.pinned(None), ThreadPoolExecutor(1) as threads:
        assert outcome(threads.submit(compile_sample).result()) == "assigned"
        assert outcome(compile_sample()) == "stock"


def test_the_interpreter_still_runs():
    code = """
import numpy as np
from triton.runtime.interpreter import GridExecutor
# These two copy torch tensors to the host and back.
GridExecutor._init_args_hst = lambda self, args, kwargs: (args, kwargs)
GridExecutor._restore_args_dev = lambda *_: None
source, sums = np.ones((16, 8), "f"), np.zeros(16, "f")
pointers = [SimpleNamespace(dtype="float32", data_ptr=lambda a=a: a.ctypes.data) for a in (source, sums)]
triton.jit(row_sums)[1,](*pointers, 8)
print(triton_ext.is_enabled(), set(sums.tolist()))
"""
    assert in_new_process(code, TRITON_INTERPRET="1").stdout == "True {8.0}\n"


def test_a_dump_holds_our_module_and_an_override_replaces_it(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    monkeypatch.setenv("TRITON_DUMP_DIR", str(tmp_path / "dump"))
    monkeypatch.setenv("TRITON_OVERRIDE_DIR", str(tmp_path / "dump"))
    with triton_ext.enabled(False):
        stock = compile_sample(target="hip:gfx942")
    with monkeypatch.context() as dumping:
        dumping.setenv("TRITON_KERNEL_DUMP", "1")
        ours = compile_sample(target="hip:gfx942")
    (dumped,) = tmp_path.glob("dump/*/row_sums.ttgir")
    assert dumped.read_text() == ours.asm["ttgir"] != stock.asm["ttgir"]

    for other in set(dumped.parent.iterdir()) - {dumped}:
        other.unlink()
    dumped.write_text(stock.asm["ttgir"])
    binaries = stock.asm["amdgcn"], ours.asm["amdgcn"]
    monkeypatch.setenv("TRITON_KERNEL_OVERRIDE", "1")
    assert compile_sample(target="hip:gfx942").asm["amdgcn"] == binaries[0] != binaries[1]


@pytest.mark.parametrize(
    ("wanted", "dumps"), [("1", True), ("row_sums", True), ("other", False), ("0", False)]
)
def test_mlir_enable_dump_shows_our_pass_among_tritons(wanted, dumps):
    log = in_new_process("compile_sample()", MLIR_ENABLE_DUMP=wanted).stderr
    titles = [line for line in log.splitlines() if "IR Dump Before" in line]
    ours = [index for index, title in enumerate(titles) if "AssignLayouts" in title]
    assert bool(titles) == dumps
    if dumps:
        assert "Coalesce" in "".join(titles[: ours[0]])
        assert "Canonicalizer" in "".join(titles[ours[0] :])


def test_mlir_dump_path_gets_a_second_file_that_each_run_starts_afresh(tmp_path):
    ours = tmp_path / "dump.mlir.triton_ext"
    ours.write_text("an earlier run")
    done = in_new_process(
        "compile_sample()", MLIR_ENABLE_DUMP="1", MLIR_DUMP_PATH=str(tmp_path / "dump.mlir")
    )
    assert "IR Dump Before" not in done.stderr
    assert "Coalesce" in (tmp_path / "dump.mlir").read_text()
    assert ours.read_text().startswith("// -----// IR Dump Before AssignLayouts")


@pytest.mark.parametrize("target", TARGETS)
def test_skip_gives_stocks_code_to_the_kernels_that_it_names(monkeypatch, target):
    with triton_ext.enabled(False):
        stock = compile_sample(target=target)
    monkeypatch.setenv("TRITON_EXT_SKIP", "^sums")
    ours = compile_sample(target=target)
    monkeypatch.setenv("TRITON_EXT_SKIP", "softmax|_sums$")
    skipped = compile_sample(target=target)
    assert (outcome(ours), outcome(skipped)) == ("assigned", "skipped")
    assert skipped.asm["llir"] == stock.asm["llir"] != ours.asm["llir"]


def test_compare_has_a_stock_side_whatever_the_variable_says(tmp_path):
    path = tmp_path / "row_sums.ttir"
    path.write_text(compile_sample().asm["ttir"])
    code = f"from triton_ext.cli import main; main(['compare', {str(path)!r}, '--json', '--jobs', '1'])"
    on, off = (json.loads(in_new_process(code, TRITON_EXT=value).stdout)["kernels"][0] for value in "10")
    assert on["stock"]["shared_bytes"] == off["stock"]["shared_bytes"] > on["ours"]["shared_bytes"]
