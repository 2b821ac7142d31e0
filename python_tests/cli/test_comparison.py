"""What `compare` prints: the changed kernels by effect, with their configurations, within 120 columns."""

import importlib.util
import json
import re

import pytest
import triton
from triton.compiler import ASTSource

import triton_ext
from cli.test_compare import PRODUCT
from triton_ext.cli import comparison, main
from triton_ext.host import gpu_target
from triton_ext.report import constexprs
from triton_ext.report.table import WIDTH

LONG = "triton_red_fused_" + "_to_copy_add_native_layer_norm_backward_" * 2
KERNELS = """
import triton
import triton.language as tl

@triton.jit
def column_softmax(x, ROWS: tl.constexpr, COLS: tl.constexpr, GROUP: tl.constexpr, TWICE: tl.constexpr):
    first = tl.program_id(0) // GROUP
    first *= 2 * GROUP
    at = first + tl.arange(0, ROWS)[:, None] * 64 + tl.arange(0, COLS)[None, :]
    values = tl.load(x + at)
    if TWICE:
        values += values
    tl.store(x + at, tl.softmax(values, 0))
"""


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    (path := tmp_path / "kernels.py").write_text(KERNELS)
    spec = importlib.util.spec_from_file_location("kernels", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def build(kernel, kinds, constants, **options):
    signature = dict(zip(kernel.arg_names, [*kinds, *["constexpr"] * len(constants)], strict=True))
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(kinds))}
    with triton_ext.enabled(False):
        return triton.compile(
            ASTSource(kernel, signature, constants, aligned), gpu_target("cuda:90"), options
        )


def softmax(kernels, rows, twice=False, **options):
    return build(kernels.column_softmax, ["*fp16"], dict(ROWS=rows, COLS=32, GROUP=8, TWICE=twice), **options)


def test_a_cache_entry_and_its_source_file_tell_the_constexprs(kernels, tmp_path):
    ir = softmax(kernels, 32, twice=True).asm["source"]
    assert constexprs.named_in(ir) == {"ROWS": "32", "COLS": "32", "GROUP": "8", "TWICE": "True"}
    for name, text in (("moved", "\n" + KERNELS), ("broken", "def ("), ("gone", None)):
        if text:
            (tmp_path / f"{name}.py").write_text(text)
        assert constexprs.named_in(ir.replace("kernels.py", f"{name}.py")) == {}


@pytest.mark.once
def test_variants_in_a_cache_show_their_configuration(kernels, tmp_path, capsys):
    softmax(kernels, 16)
    softmax(kernels, 64, num_warps=8)
    assert main(["compare", str(tmp_path / "cache"), "--jobs", "1", "--all"]) == 0
    table = capsys.readouterr().out.splitlines()[1:3]
    assert {" ".join(line.split()[:3]) for line in table} == {
        "column_softmax ROWS=16 warps=4",
        "column_softmax ROWS=64 warps=8",
    }


@pytest.mark.once
def test_a_kernel_that_cannot_launch_gets_no_time(kernels, tmp_path, capsys):
    build(*PRODUCT, {}, num_stages=16)
    assert main(["compare", str(tmp_path / "cache"), "--jobs", "1", "--json"]) == 0
    [found] = json.loads(capsys.readouterr().out)["kernels"]
    for side in (found["stock"], found["ours"]):
        assert side["cannot_launch"].startswith(f"it needs {side['shared_bytes']:,} bytes of shared memory")
        assert not any("cycles" in key for key in side)
    comparison.show([found], everything=True)
    printed = capsys.readouterr().out
    assert printed.splitlines()[1].split()[:3] == ["product", "-", "-"] and "product cannot launch" in printed


def row(name, cycles, target="cuda:90", **ours):
    counts = dict.fromkeys(("barriers", "registers", "spill_bytes", "resident_blocks"), 255)
    for prefix in ("", "loop_", "sass_"):
        counts |= {prefix + each: 12345 for each in ("shared_accesses", "global_accesses", "instructions")}
    counts |= {"shared_bytes": 200_000, "sass_local_accesses": 1234, "sass_barriers": 123, "seconds": 1}
    stock = counts | {"full_gpu_cycles": 100_000, "one_wave_cycles": 100_000}
    changed = {key: value + 1024 * (value > 255) + 1 for key, value in counts.items()}
    changed |= {"full_gpu_cycles": cycles, "one_wave_cycles": cycles, "exact": True, "worse": False}
    names = {"kernel": name, "name": name, "config": "BLOCK_SIZE_M=128 BLOCK_SIZE_N=256 warps=8 stages=4"}
    sides = {"stock": stock, "ours": ours if "error" in ours else changed | ours}
    return (
        names
        | sides
        | {"path": f"some/kernels/{name}.ttir", "target": target, "same_code": cycles == 100_000}
    )


ROWS = [
    row(f"{LONG}_1", 80_000),
    row(f"{LONG}_2", 100_000),
    row(f"{LONG}_3", 25_000, "hip:gfx1250"),
    row(f"{LONG}_4", 200_000, worse=True, limits=["it is 100.0% slower " * 9]),
    row(f"{LONG}_5", 1, error=f"Triton crashed on {LONG}_5: " + "very " * 60),
]


@pytest.mark.once
@pytest.mark.parametrize(("everything", "order"), [(False, "5431"), (True, "54312")])
def test_trouble_comes_first_then_the_largest_gain_and_all_fits(capsys, everything, order):
    comparison.show(ROWS, everything)
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= WIDTH
    assert "".join(re.findall(r"^red_\S+(\d) ", printed.partition("\n\n")[0], re.M)) == order
    assert printed.count("\nkernel ") == 8 * everything and "4.00x" in printed
    assert "cuda:90: 2 of 4 changed" in printed and "does not compile with the plugin" in " ".join(
        printed.split()
    )
