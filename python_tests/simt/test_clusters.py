"""Programs of several blocks, which read each other's shared memory."""

import dataclasses
import re

import numpy as np
import pytest
import triton
import triton.language as tl

import triton_ext
from triton_ext import simt


@triton.jit
def column_stats(x, sums, transposed, places, SIZE: tl.constexpr):
    index = tl.arange(0, SIZE)
    at = tl.program_id(0) * SIZE * SIZE + index[:, None] * SIZE + index[None, :]
    tile = tl.load(x + at)
    tl.store(sums + tl.program_id(0) * SIZE + index, tl.sum(tile, 1) + tl.sum(tile, 0))
    tl.store(transposed + at, tl.trans(tile))
    tl.store(places + tl.program_id(0), tl.num_programs(0) * 10 + tl.program_id(0))


def arguments():
    x = np.random.default_rng(0).integers(-99, 99, (3, 64, 64), np.int32)
    outputs = {"sums": np.zeros((3, 64), np.int32), "transposed": np.zeros_like(x)}
    return {"x": x, **outputs, "places": np.zeros(3, np.int32), "SIZE": 64}


@pytest.mark.parametrize(("num_ctas", "ours"), [(2, False), (2, True), (4, True)])
def test_blocks_exchange_a_tile(num_ctas, ours):
    given = arguments()
    with triton_ext.enabled(ours):
        simt.launch(column_stats, (3,), given, "cuda:90", num_ctas=num_ctas)
    np.testing.assert_array_equal(given["sums"], given["x"].sum(1) + given["x"].sum(2))
    np.testing.assert_array_equal(given["transposed"], given["x"].transpose(0, 2, 1))
    assert given["places"].tolist() == [30, 31, 32]


def test_a_blocks_own_barrier_does_not_order_the_cluster():
    with triton_ext.enabled(False):
        program = simt.compile_kernel(column_stats, arguments(), "cuda:90", num_ctas=2)
    wait = r"(?<=call void )@llvm\.nvvm\.barrier\.cluster\.wait[\w.]*\(\)"
    llir, count = re.subn(wait, "@llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)", program.llir)
    assert count
    with pytest.raises(simt.Race, match="blocks race on shared byte"):
        simt.execute(dataclasses.replace(program, llir=llir), (3,), arguments())


@triton.jit
def reverse_through_memory(x, scratch, out, SUM: tl.constexpr):
    at = tl.arange(0, 1024)
    values = tl.load(x + at)
    tl.store(scratch + at, values)
    total = tl.sum(values, 0) if SUM else 0
    tl.store(out + at, tl.load(scratch + 1023 - at) + total)


def test_a_clusters_barrier_orders_its_blocks_in_global_memory():
    """The sum over both blocks brings the barrier."""
    x, scratch, out = np.tile(np.arange(1, 1025, dtype=np.int32), (3, 1)) * np.int32([[1], [0], [0]])
    given = {"x": x, "scratch": scratch, "out": out}
    with triton_ext.enabled(False):
        with pytest.raises(simt.Race, match=r"programs race on byte \d+ of `scratch`"):
            simt.launch(reverse_through_memory, (1,), given | {"SUM": False}, "cuda:90", num_ctas=2)
        simt.launch(reverse_through_memory, (1,), given | {"SUM": True}, "cuda:90", num_ctas=2)
    np.testing.assert_array_equal(out, x[::-1] + x.sum())
