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
