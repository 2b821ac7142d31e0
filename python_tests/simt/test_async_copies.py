"""`cp.async` and `wgmma` in a pipelined loop, and what happens when a wait is taken out of stock's code."""

import functools
import re
from dataclasses import replace

import numpy as np
import pytest
import triton
import triton.language as tl

from support.against_stock import whole
from triton_ext import simt

A, B = whole(2, 64, 144, dtype=np.float16, seed=1), whole(144, 32, dtype=np.float16, seed=2)
WAIT = r"(@llvm\.nvvm\.cp\.async\.wait\.group\(i32 )([1-9]\d*)\)"


@triton.jit
def pipelined(a, b, out, depth):
    row, step = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.arange(0, 32)
    total = tl.zeros((64, 32), tl.float32)
    for start in range(0, depth, 32):
        at = start + step
        left = tl.load(a + row * depth + at[None, :], at[None, :] < depth)
        total = tl.dot(left, tl.load(b + at[:, None] * 32 + step[None, :], at[:, None] < depth), total)
    tl.store(out + row * 32 + step[None, :], total)


def arguments():
    return dict(a=A, b=B, out=np.zeros((2, 64, 32), np.float32), depth=len(B))


@functools.cache
def compiled(target):
    return simt.compile_kernel(pipelined, arguments(), target, num_stages=3)


def run(target, pattern, replacement):
    program, given = compiled(target), arguments()
    llir, edits = re.subn(pattern, replacement, program.llir)
    assert edits
    simt.execute(replace(program, llir=llir), (2,), given)
    return given["out"]


on_both = pytest.mark.parametrize("target", ["cuda:80", "cuda:90"])


@on_both
def test_a_pipelined_product_fills_its_masked_copies_with_zeros(target):
    np.testing.assert_array_equal(run(target, WAIT, r"\g<0>"), A @ B)


@on_both
@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rf".*call void {WAIT}.*\n", ""),
        (WAIT, lambda wait: f"{wait[1]}{int(wait[2]) + 1})"),
        (r".*call void @llvm\.nvvm\.cp\.async\.commit.*\n", ""),
    ],
    ids=["no wait", "one group too few", "no commit"],
)
def test_a_read_before_the_wait_names_both_threads_and_their_lines(target, pattern, replacement):
    with pytest.raises(simt.Race, match=r"shared byte \d+ is read before the wait") as caught:
        run(target, pattern, replacement)
    copy, read = str(caught.value).split("\n  read by thread ")
    assert re.search(r"issued by thread \d+ \(warp \d\) of program \(0, 0, 0\)\n.*tl\.load", copy)
    assert re.search(r"ldmatrix|wgmma", read)


@on_both
def test_a_wait_covers_other_warps_copies_only_after_a_barrier(target):
    wait_then_barrier = r"(.*cp\.async\.wait\.group\(i32 [1-9].*\n)(.*nvvm\.barrier.*\n)"
    with pytest.raises(simt.Race, match="read with no barrier after another warp's wait"):
        run(target, wait_then_barrier, r"\2\1")


def test_a_copy_over_the_operand_of_a_running_wgmma_is_a_race():
    with pytest.raises(simt.Race, match=r"(?s)written before the wait for an asynchronous read.*wgmma"):
        run("cuda:90", r"wgmma\.wait_group\.sync\.aligned 1;", "wgmma.wait_group.sync.aligned 2;")


@pytest.mark.parametrize(
    ("fence", "message"),
    [
        (r"fence\.proxy\.async", r"(?s)no `fence.proxy.async` between a write.*cp\.async.*read by.*wgmma"),
        (r"wgmma\.fence", r"(?s)no `wgmma.fence`.*read by thread 0 .*tl\.dot"),
    ],
    ids=["proxy", "wgmma"],
)
def test_a_missing_fence_is_a_race(fence, message):
    with pytest.raises(simt.Race, match=message):
        run("cuda:90", rf".*call void.*{fence}.*\n", "")


def test_a_fence_before_the_loop_does_not_cover_later_copies():
    fence_in_loop = r"(?s)(  br [^\n]*\n.*)(\n[^\n]*call void[^\n]*fence\.proxy\.async[^\n]*)"
    with pytest.raises(simt.Race, match=r"no `fence\.proxy\.async`"):
        run("cuda:90", fence_in_loop, r"\2\n\1")


@triton.jit
def two_products(a, b, c, out):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    first = tl.dot(tl.load(a + at), tl.load(b + at)).to(tl.float16)
    tl.store(out + at, tl.dot(first, tl.load(c + at)))


@pytest.mark.parametrize("fence", [r"fence\.proxy\.async", r"wgmma\.fence"])
def test_each_of_two_products_needs_its_own_fences(fence):
    given = {name: whole(64, 64, dtype=np.float16, seed=seed) % 3 for seed, name in enumerate("abc")}
    program = simt.compile_kernel(two_products, given := given | {"out": np.zeros((64, 64), "f4")}, "cuda:90")
    simt.execute(program, (1,), given)
    np.testing.assert_array_equal(given["out"], (given["a"] @ given["b"]).astype("f4") @ given["c"])
    first, second = re.finditer(rf".*call void.*{fence}.*\n", program.llir)
    for line in (first, second):
        llir = program.llir[: line.start()] + program.llir[line.end() :]
        with pytest.raises(simt.Race, match=f"no `{fence}`"):
            simt.execute(replace(program, llir=llir), (1,), given)


def test_a_copy_may_read_only_the_start_of_its_source():
    found = run("cuda:80", r"(select i1 %\S+, i32) 16, i32 0", r"\1 6, i32 0")
    np.testing.assert_array_equal(found, A * (np.arange(144) % 8 < 3) @ (B * (np.arange(32) % 8 < 3)))
