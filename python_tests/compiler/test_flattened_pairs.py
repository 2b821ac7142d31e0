"""Triton lets a reshape to one dimension reorder for a reduce, even one that pairs it with other values."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from fuzz import trial
from fuzz.host import reorders_one_operand
from support.against_stock import both_vendors, normal, run
from support.guard import stocks_where_right
from triton_ext import simt


@pytest.fixture(autouse=True)
def no_gain_is_clear(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    stocks_where_right(monkeypatch)


@triton.jit
def flattened(x):
    return tl.reshape(tl.load(x + tl.arange(0, 32)[:, None] + tl.arange(0, 32)[None, :] * 32), (1024,))


@triton.jit
def place_of_largest(x, out):
    tl.store(out, tl.argmax(flattened(x), 0))


@both_vendors
@pytest.mark.parametrize("mode", ["stock", "cheapest", "keep-order"])
def test_only_stock_parts_a_flattened_tile_from_its_indices(mode, target):
    x = np.zeros((32, 32), np.float32)
    x[3, 17] = 1
    found = run(place_of_largest, dict(x=x, out=np.zeros(1, np.int32)), target, mode)["out"]
    assert (found[0] == x.T.argmax()) == (mode != "stock")


def test_the_guard_does_not_take_a_reshape_that_parts_payloads_from_loaded_keys():
    assert trial.run_seed(408079, "cuda:90", "cheapest", kinds=()) is None


@triton.jit
def total(x, out):
    tl.store(out, tl.sum(flattened(x)))


@pytest.mark.parametrize(
    ("kernel", "mode", "parted"),
    [(place_of_largest, "stock", True), (place_of_largest, "cheapest", False), (total, "stock", False)],
    ids=["stock", "ours", "alone"],
)
def test_the_fuzzer_knows_where_stock_is_no_judge(kernel, mode, parted):
    with layouts(mode):
        program = simt.compile_kernel(kernel, dict(x=normal(32, 32), out=normal(1)), "cuda:90")
    assert reorders_one_operand(program.ttgir) == parted


@triton.jit
def add_each(a, b, c, d):
    return a + c, b + d


@triton.jit
def two_sums(x, y, out):
    tl.store(out, tl.reduce((flattened(x), tl.load(y + tl.arange(0, 1024))), 0, add_each)[0])


@triton.jit
def merge_means(a, weight_a, b, weight_b):
    return (a * weight_a + b * weight_b) / (weight_a + weight_b), weight_a + weight_b


@triton.jit
def evenly_weighted(x, y, out):
    tl.store(out, tl.reduce((flattened(x), tl.full((1024,), 1, tl.float32)), 0, merge_means)[0])


@both_vendors
@pytest.mark.parametrize("kernel", [two_sums, evenly_weighted], ids=["apart", "uniform"])
def test_a_reorder_that_parts_nothing_keeps_stocks_bits(kernel, target):
    for seed in range(4):
        arguments = dict(x=normal(32, 32, seed=seed), y=normal(1024), out=np.zeros(1, np.float32))
        stock, ours = (run(kernel, arguments, target, mode)["out"] for mode in ("stock", "keep-order"))
        assert stock.tobytes() == ours.tobytes()
