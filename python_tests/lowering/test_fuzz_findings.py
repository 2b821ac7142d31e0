"""Layouts that verify but that some Triton release lowers wrongly are never chosen."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from lowering import shuffles
from triton_ext import host, simt
from triton_ext.core import library

# Two warps' worth of elements, eight to a thread, so that two more warps hold copies.
REPLICATED_ATOMIC = """
#copies = #ttg.blocked<{sizePerThread = [2, 4], threadsPerWarp = [32, 1],
                        warpsPerCTA = [4, 1], order = [1, 0]}>
#once = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [1, 0]}>
!at = tensor<128x4x!tt.ptr<i32>, #copies>
!values = tensor<128x4xi32, #copies>
!at_once = tensor<128x4x!tt.ptr<i32>, #once>
!once = tensor<128x4xi32, #once>
!rows = tensor<128xi32, #ttg.slice<{dim = 1, parent = #copies}>>
!cols = tensor<4xi32, #ttg.slice<{dim = 0, parent = #copies}>>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @fetch_and_add(%base: !tt.ptr<i32>, %values: !values) {
    %r = tt.make_range {start = 0 : i32, end = 128 : i32} : !rows
    %c = tt.make_range {start = 0 : i32, end = 4 : i32} : !cols
    %r1 = tt.expand_dims %r {axis = 1 : i32} : !rows -> tensor<128x1xi32, #copies>
    %c1 = tt.expand_dims %c {axis = 0 : i32} : !cols -> tensor<1x4xi32, #copies>
    %r2 = tt.broadcast %r1 : tensor<128x1xi32, #copies> -> !values
    %c2 = tt.broadcast %c1 : tensor<1x4xi32, #copies> -> !values
    %four = arith.constant dense<4> : !values
    %starts = arith.muli %r2, %four : !values
    %offsets = arith.addi %starts, %c2 : !values
    %line = arith.constant dense<64> : !values
    %scattered = arith.muli %offsets, %line : !values
    %bases = tt.splat %base : !tt.ptr<i32> -> !at
    %at = tt.addptr %bases, %scattered : !at, !values
    %at_once = ttg.convert_layout %at : !at -> !at_once
    %once = ttg.convert_layout %values : !values -> !once
    %old = tt.atomic_rmw add, relaxed, gpu, %at_once, %once : (!at_once, !once) -> !once
    %back = ttg.convert_layout %old : !once -> !values
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : !values
    tt.return
  }
}
"""


def assign_layouts(ttgir, release):
    generic = host.generic_form(host.parse(ttgir, host.new_context()))
    return library.run(generic, "assign-layouts", release).module or generic


@pytest.mark.parametrize(("release", "avoided"), [(306, True), (307, True), (308, False)])
def test_old_releases_get_no_replicated_atomic_whose_results_they_would_permute(release, avoided):
    assert ("ttg.convert_layout" in assign_layouts(REPLICATED_ATOMIC, release)) == avoided


# The two layouts are equal. Each result of the branch would take the spelling of its own print.
ONE_VALUE_IN_TWO_SPELLINGS = """
#rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 64], warpsPerCTA = [1, 1], order = [1, 0]}>
#cols = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 64], warpsPerCTA = [1, 1], order = [0, 1]}>
!rows = tensor<1x64xf32, #rows>
!cols = tensor<1x64xf32, #cols>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx942",
                   "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @either(%flag: i1, %x: !rows, %y: !rows, %z: !cols) {
    %same = ttg.convert_layout %x : !rows -> !cols
    %pair:2 = scf.if %flag -> (!rows, !cols) {
      scf.yield %x, %same : !rows, !cols
    } else {
      scf.yield %y, %z : !rows, !cols
    }
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %pair#0 : !rows
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %pair#1 : !cols
    tt.return
  }
}
"""


@pytest.mark.parametrize(("release", "spellings"), [(307, 1), (308, 2)])
def test_old_rocm_releases_get_one_spelling_of_a_layout_in_branches(release, spellings):
    yields = re.search(r'"scf.yield".*', assign_layouts(ONE_VALUE_IN_TWO_SPELLINGS, release))[0]
    assert len(set(re.findall(r"tensor<[^>]*>", yields))) == spellings


@triton.jit
def swap_zeros(slots, values, old):
    at = tl.arange(0, 256)
    value = tl.load(values + at[:, None] * 4 + tl.arange(0, 4)[None, :])
    fetched = tl.atomic_cas(slots + at, tl.zeros_like(at), tl.sum(value, 1))
    tl.store(old + at, fetched + tl.sum(value))


@pytest.mark.parametrize("target", simt.TARGETS)
@pytest.mark.parametrize("seed", range(4))
def test_a_compare_and_swap_acts_once(seed, target):
    before = np.arange(256, dtype=np.int32) % 3
    slots, old = before.copy(), np.zeros_like(before)
    with layouts("random", seed):
        simt.launch(swap_zeros, (1,), dict(slots=slots, values=np.ones(1024, np.int32), old=old), target)
    np.testing.assert_array_equal(slots, np.where(before, before, 4))
    np.testing.assert_array_equal(old, before + 1024)


@triton.jit
def weighted_total(x, y, weights, out):
    at = tl.arange(0, 256)
    both = tl.cat(tl.load(x + at), tl.load(y + at), can_reorder=True)
    tile = tl.load(weights + tl.arange(0, 512)[:, None] * 16 + tl.arange(0, 16)[None, :])
    tl.store(out + tl.arange(0, 16), tl.sum(both[:, None] * tile, 0))


@pytest.mark.parametrize("target", simt.TARGETS)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore:.*can_reorder")
def test_a_cat_keeps_every_element_whatever_layout_its_user_takes(seed, target):
    x, out = np.arange(256, dtype=np.int32) ** 2, np.zeros(16, np.int32)
    arguments = dict(x=x, y=x + 7, weights=np.ones((512, 16), np.int32), out=out)
    with layouts("random", seed):
        simt.launch(weighted_total, (1,), arguments, target)
    np.testing.assert_array_equal(out, (2 * x + 7).sum())


def test_bytes_survive_a_convert_within_a_warp():
    pairs = [shuffles.random_pair(seed) for seed in range(40)]
    assert bool(shuffles.wrong_pairs(pairs, 8)) == (host.RELEASE < 308)
    assert shuffles.wrong_pairs(pairs, 8, finish=True) == []


# The warp along the axis lies between two of the other dimension.
REDUCE_AMID_WARPS = """
#amid = #ttg.linear<{register = [[2, 0], [4, 0], [8, 0], [16, 0]],
                     lane = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]],
                     warp = [[0, 32], [1, 0], [0, 64]], block = []}>
#rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [2, 4], order = [1, 0]}>
!sums = tensor<128xf32, #ttg.slice<{dim = 0, parent = #rows}>>
!out = tensor<128xf32, #ttg.slice<{dim = 0, parent = #amid}>>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90"} {
  tt.func public @sum(%x: tensor<32x128xf32, #amid>) {
    %y = ttg.convert_layout %x : tensor<32x128xf32, #amid> -> tensor<32x128xf32, #rows>
    %sums = "tt.reduce"(%y) <{axis = 0 : i32}> ({
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tt.reduce.return %c : f32
    }) : (tensor<32x128xf32, #rows>) -> !sums
    %out = ttg.convert_layout %sums : !sums -> !out
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %out : !out
    tt.return
  }
}
"""


@pytest.mark.parametrize(("release", "avoided"), [(307, True), (308, False)])
def test_old_releases_get_no_reduce_whose_warps_they_would_misplace(release, avoided):
    assert ('"tt.reduce"(%arg0)' not in assign_layouts(REDUCE_AMID_WARPS, release)) == avoided


# The lane bit of the other dimension stands between those of the axis.
SPLIT_LANES = """
#split = #ttg.linear<{register = [[16, 0]], lane = [[1, 0], [2, 0], [0, 1], [4, 0], [8, 0]],
                      warp = [], block = []}>
!sums = tensor<2xi32, #ttg.slice<{dim = 0, parent = #split}>>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.target = "cuda:90"} {
  tt.func public @column_sums(%x: tensor<32x2xi32, #split>) {
    %sums = "tt.reduce"(%x) <{axis = 0 : i32}> ({
    ^bb0(%a: i32, %b: i32):
      %sum = arith.addi %a, %b : i32
      tt.reduce.return %sum : i32
    }) : (tensor<32x2xi32, #split>) -> !sums
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %sums : !sums
    tt.return
  }
}
"""


@pytest.mark.parametrize(("release", "avoided"), [(306, True), (307, True), (308, False)])
def test_a_wrong_reduce_is_fixed_even_if_no_neighbour_offers_a_layout(release, avoided):
    assert ("ttg.convert_layout" in assign_layouts(SPLIT_LANES, release)) == avoided
