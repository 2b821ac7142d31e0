"""What the costs and candidates gain over stock, and what Triton's later passes must still find."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

from cases import compile_case, compile_kernel
from examples.kernels.executor import run_case
from examples.kernels.suite import CASES
from examples.modes import layouts
from support.guard import always_ours
from support.stage_passes import watch
from triton_ext import simt
from triton_ext.measure.machine_code import measure

for_both_vendors = pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])


def stock_and_ours(make):
    with layouts("stock"):
        stock = make()
    with layouts("cheapest"):
        return stock, make()


def compile_both(fn, types, target, options=(), **constexprs):
    """`types` lists the leading arguments, which are all multiples of 16."""
    signature = dict(zip(fn.arg_names, types.split(), strict=False))
    every = signature | dict.fromkeys(constexprs, "constexpr")
    return stock_and_ours(lambda: compile_kernel(fn, every, constexprs, signature, target, **dict(options)))


def copies(kernel):
    return kernel.asm["ttgir"].count("async_copy_global_to_local")


@triton.jit
def transpose(x, y, n, TILE: tl.constexpr):
    row, col = tl.arange(0, TILE)[:, None], tl.arange(0, TILE)[None, :]
    tl.store(y + col * n + row, tl.load(x + row * n + col))


def test_a_transpose_that_memory_bounds_keeps_its_rows_in_order():
    """Rows in pairs would halve its shared accesses, and were simulated at 0.64 of its speed."""
    stock, ours = compile_both(transpose, "*fp32 *fp32 i32", "cuda:90", TILE=32)
    assert measure(ours) == measure(stock)


@triton.jit
def column_sums(x, y, n, ROWS: tl.constexpr, COLS: tl.constexpr):
    col = tl.arange(0, COLS)[None, :]
    at = tl.arange(0, ROWS)[:, None] * n + col
    tl.store(y + at, tl.cumsum(tl.load(x + at), 0), col < n)


@for_both_vendors
def test_a_scan_down_columns_keeps_neighbouring_rows_in_a_thread(target, monkeypatch):
    always_ours(monkeypatch)
    stock, ours = map(measure, compile_both(column_sums, "*fp32 *fp32 i32", target, ROWS=128, COLS=32))
    assert ours["instructions"] < 0.7 * stock["instructions"]
    assert ours["global_accesses"] == stock["global_accesses"]


@triton.jit
def scale_by_total(x, n, BLOCK: tl.constexpr):
    first, total = tl.load(x).to(tl.float32), 0.0
    for start in range(0, n, BLOCK):
        total += tl.sum(tl.load(x + start + tl.arange(0, BLOCK)).to(tl.float32))
    for start in range(0, n, BLOCK):
        at = x + start + tl.arange(0, BLOCK)
        tl.store(at, tl.load(at) * first / total)


@for_both_vendors
def test_a_second_pass_relies_on_the_barriers_of_the_first(target):
    stock, ours = map(measure, compile_both(scale_by_total, "*fp16 i32", target, BLOCK=4096))
    assert 0 < ours["barriers"] <= stock["barriers"]


def test_a_tile_added_to_a_product_is_stored_from_the_matrix_layout():
    stock, ours = stock_and_ours(lambda: compile_case("matmul_add_tile", "hip:gfx942"))
    assert re.search(r"store .*, #mma>", ours.asm["ttgir"])
    assert measure(ours)["barriers"] <= measure(stock)["barriers"]


@triton.jit
def batch_of_one(a, b, out, n, N: tl.constexpr):
    at = tl.arange(0, N)[None, :, None] * N + tl.arange(0, N)[None, None, :]
    total = tl.zeros((1, N, N), tl.float32)
    for step in range(n):
        total = tl.dot(tl.load(a + step * N * N + at), tl.load(b + step * N * N + at), total)
    tl.store(out + at, total)


def test_an_accumulator_that_every_warp_holds_stays_in_the_matrix_layout(monkeypatch):
    always_ours(monkeypatch)
    options = {"num_warps": 8, "num_stages": 1}
    _, ours = compile_both(batch_of_one, "*fp16 *fp16 *fp32 i32", "hip:gfx942", options, N=128)
    assert re.search(r"scf.for .*xf32, #mma>", ours.asm["ttgir"])


GRADIENT_TYPES = "*fp16 *fp16 *fp32 *fp32 i32"


@triton.jit
def key_gradient(q, k, peaks, out, n, M: tl.constexpr, N: tl.constexpr, D: tl.constexpr):
    """Each tile of `q` is an operand twice, once transposed, and one counter serves loads and a mask."""
    key, feature = tl.arange(0, N), tl.arange(0, D)
    keys = tl.load(k + key[:, None] * D + feature[None, :])
    total, start = tl.zeros((N, D), tl.float32), tl.program_id(0) * M
    for _ in range(n):
        row = start + tl.arange(0, M)
        queries = tl.load(q + row[None, :] * D + feature[:, None], row[None, :] < n, other=0.0)
        peak = tl.load(peaks + row, row < n, other=float("inf"))
        weights = tl.where(row[None, :] >= key[:, None], tl.exp(tl.dot(keys, queries) - peak[None, :]), 0.0)
        total = tl.dot(weights.to(tl.float16), tl.trans(queries), total)
        start += M
    tl.store(out + key[:, None] * D + feature[None, :], total)


@pytest.mark.parametrize("target", ["cuda:80", "cuda:90", "cuda:100"])
def test_an_operand_that_is_also_transposed_stays_pipelined(target):
    stock, ours = compile_both(key_gradient, GRADIENT_TYPES, target, {"num_stages": 3}, M=32, N=128, D=64)
    # Two loads, each in the loop and twice before it.
    assert copies(ours) >= max(copies(stock), 6)


def test_a_kernel_that_would_not_fit_is_assigned_again_frugally(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    calls = watch(monkeypatch)
    options = {"num_warps": 8, "num_stages": 3}
    _, ours = compile_both(key_gradient, GRADIENT_TYPES, "hip:gfx942", options, M=128, N=64, D=128)
    assert any("frugal" in passes for passes, _ in calls) and ours.metadata.shared <= 64 << 10
    assert ours.metadata.triton_ext_layouts == "ours"


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("channels_last-3-16-48-bf16-w8", "cuda:90"),  # one side would go across the rows
        ("per_matrix_mode-5-20-fp32-w2", "cuda:90"),  # misaligned rows would be cut in two
        ("per_matrix_mode-5-20-fp32-w2", "hip:gfx942"),
    ],
)
def test_a_few_barriers_are_not_bought_with_many_sectors(name, target):
    case = next(case for case in CASES if case.name == name)
    stock, ours = stock_and_ours(lambda: run_case(case, target))
    assert ours.sectors <= 1.05 * stock.sectors


@triton.jit
def store_product(a, b, c, d, old, HAZARD: tl.constexpr, N: tl.constexpr):
    row, col = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    at = row * N + col
    product = tl.dot(tl.load(a + at), tl.load(b + at))
    if HAZARD == "read before":
        tl.store(old + at, tl.load(c + at))
    elif HAZARD == "written before":
        tl.store(c + at, 0.0)
    tl.store(c + at, -product)
    tl.store(d + at, product)
    if HAZARD == "written after":
        tl.store(d + at, 0.0, row == col)


@pytest.mark.parametrize("hazard", ["read before", "written before", "written after"])
def test_a_store_that_amds_epilogue_moves_to_other_threads_stays_in_order(hazard):
    identity, values = np.eye(64, dtype=np.float16), np.arange(4096, dtype=np.float32).reshape(64, 64) % 7
    arrays = dict(a=identity, b=values.astype(np.float16), c=values + 1, d=values + 2, old=values + 3)
    with layouts("cheapest"):
        simt.launch(store_product, (1,), arrays | dict(HAZARD=hazard, N=64), "hip:gfx942", num_warps=4)
    np.testing.assert_array_equal(arrays["c"], -values)
    np.testing.assert_array_equal(arrays["d"], values * (1 - identity * (hazard == "written after")))
    np.testing.assert_array_equal(arrays["old"], values + (1 if hazard == "read before" else 3))


@triton.jit
def products_without_diagonals(a, b, c, iterations, N: tl.constexpr):
    row, col = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    for iteration in range(iterations):
        at = iteration * N * N + row * N + col
        tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at)))
        tl.store(c + at, 0.0, row == col)


def test_order_within_a_matmuls_loop_is_kept_without_a_barrier_that_stops_the_pipeliner():
    a, b = np.stack([np.eye(64, dtype=np.float16)] * 3), np.ones((3, 64, 64), np.float16)
    arguments = dict(a=a, b=b, c=np.zeros((3, 64, 64), np.float32), iterations=3, N=64)
    with layouts("cheapest"):
        program = simt.compile_kernel(products_without_diagonals, arguments, "hip:gfx942", num_stages=2)
    simt.execute(program, (1,), arguments)
    np.testing.assert_array_equal(arguments["c"], 1 - a)
    assert "ttg.local_store" in program.ttgir
