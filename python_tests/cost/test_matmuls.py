"""The gains in matmul and attention kernels, by their machine code, and that they keep the numbers."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

from cases import compile_kernel
from examples.modes import layouts
from restructure.trial import run
from support.against_stock import both_vendors, whole
from support.guard import always_ours
from triton_ext.host import RELEASE


@triton.jit
def skinny_product(a, b, out, depth):
    """Each weight is used by one warp."""
    m, n, k = tl.arange(0, 16)[:, None], tl.arange(0, 128)[None, :], tl.arange(0, 128)
    total = tl.zeros((16, 128), tl.float32)
    for start in range(0, depth, 128):
        left, right = tl.load(a + m * depth + start + k[None, :]), tl.load(b + n * depth + start + k[:, None])
        total = tl.dot(left, right, total)
    tl.store(out + m * 128 + n, total)


def test_weights_that_no_warps_share_are_loaded_straight_into_the_operand():
    a, b = (whole(rows, 256, dtype=np.float16) for rows in (16, 128))
    arguments = dict(a=a, b=b, out=np.zeros((16, 128), np.float32), depth=256)
    trial = run(skinny_product, arguments, "hip:gfx942", num_stages=1)
    assert re.search(r"load .*128x128.*dot_op<{opIdx = 1", trial.ttgir)
    assert not re.search(r"local_alloc .*128x128", trial.ttgir)
    np.testing.assert_array_equal(trial.out, a.astype(np.float32) @ b.T.astype(np.float32))


def test_a_pipelined_load_keeps_its_buffer():
    types = dict(a="*fp16", b="*fp16", out="*fp32", depth="i32")
    with layouts("cheapest"):
        kernel = compile_kernel(skinny_product, types, {}, types, "cuda:80", num_stages=3)
    assert re.search(r"async_copy_global_to_local .*128x128", kernel.asm["ttgir"])


@triton.jit
def add_products(a, b, out, iterations):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    right = tl.load(b + at)
    for iteration in range(iterations):
        tl.atomic_add(
            out + iteration * 4096 + at, tl.dot(tl.load(a + iteration * 4096 + at), right), sem="relaxed"
        )


def test_a_product_is_added_atomically_from_the_matrix_layout():
    a, b = whole(2, 64, 64, dtype=np.float16), whole(64, 64, dtype=np.float16)
    trial = run(add_products, dict(a=a, b=b, out=np.ones((2, 64, 64), np.float32), iterations=2), "cuda:90")
    assert re.search(r"atomic_rmw .*#mma>", trial.ttgir)
    np.testing.assert_array_equal(trial.out, 1 + a.astype(np.float32) @ b.astype(np.float32))


@triton.jit
def small_products(a, b, out, count, LOOPS: tl.constexpr):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    right = tl.load(b + at)
    if LOOPS:
        for step in range(count):
            tl.store(out + step * 1024 + at, tl.dot(tl.load(a + step * 1024 + at), right))
    else:
        tl.store(out + at, tl.dot(tl.load(a + at), right))


@pytest.mark.parametrize("target", ["cuda:80", "cuda:90"])
@pytest.mark.parametrize(("loops", "width"), [(False, "v4"), (True, "v2")])
def test_a_product_is_stored_in_narrower_vectors_only_in_a_loop(target, loops, width, monkeypatch):
    always_ours(monkeypatch)
    types = dict(a="*fp16", b="*fp16", out="*fp32", count="i32")
    with layouts("cheapest"):
        kernel = compile_kernel(small_products, types, dict(LOOPS=loops), types, target)
    assert set(re.findall(r"st\.global\.(\w+)", kernel.asm["ptx"])) == {width}


@triton.jit
def add_integers(x, out):
    at = tl.arange(0, 1024)
    tl.atomic_add(out + at, tl.load(x + at) * 3, sem="relaxed")


@both_vendors
@pytest.mark.skipif(RELEASE < 308, reason="stock has four there, and one is predicted to slow a lone wave")
def test_integer_atomics_keep_one_element_in_a_thread(target):
    trial = run(add_integers, dict(x=whole(1024, dtype=np.int32), out=np.zeros(1024, np.int32)), target)
    (layout,) = re.findall(r"atomic_rmw .*(#blocked\d*)>", trial.ttgir)
    assert f"{layout} = #ttg.blocked<{{sizePerThread = [1]" in trial.ttgir
