"""Layouts that verify but that some Triton release lowers wrongly are never chosen."""

import numpy as np
import pytest
import simt
import triton
import triton.language as tl
from fuzz.trial import layouts

from triton_ext import host, library

# Two warps' worth of elements, eight to a thread, so that two more warps hold copies.
REPLICATED_ATOMIC = """
#copies = #ttg.blocked<{sizePerThread = [2, 4], threadsPerWarp = [32, 1],
                        warpsPerCTA = [4, 1], order = [1, 0]}>
#once = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [1, 0]}>
!at = tensor<128x4x!tt.ptr<i32>, #copies>
!values = tensor<128x4xi32, #copies>
!at_once = tensor<128x4x!tt.ptr<i32>, #once>
!once = tensor<128x4xi32, #once>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  tt.func public @fetch_and_add(%at: !at, %values: !values) {
    %at_once = ttg.convert_layout %at : !at -> !at_once
    %once = ttg.convert_layout %values : !values -> !once
    %old = tt.atomic_rmw add, relaxed, gpu, %at_once, %once : (!at_once, !once) -> !once
    %back = ttg.convert_layout %old : !once -> !values
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : !values
    tt.return
  }
}
"""


def keeps_a_convert(ttgir, release):
    generic = host.generic_form(host.parse(ttgir, host.new_context()))
    return "ttg.convert_layout" in (library.run(generic, "assign-layouts", release).module or generic)


@pytest.mark.parametrize(("release", "avoided"), [(306, True), (307, True), (308, False)])
def test_old_releases_get_no_replicated_atomic_whose_results_they_would_permute(release, avoided):
    assert keeps_a_convert(REPLICATED_ATOMIC, release) == avoided


# Unless both results are held to the layout that they came with, every convert goes.
ONE_VALUE_IN_TWO_BRANCHES = """
#given = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [64], warpsPerCTA = [1], order = [0]}>
#wanted = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [64], warpsPerCTA = [1], order = [0]}>
!given = tensor<256xf32, #given>
!wanted = tensor<256xf32, #wanted>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx942",
                   "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @swap_if(%flag: i1, %x: !wanted, %y: !wanted) {
    %a = ttg.convert_layout %x : !wanted -> !given
    %b = ttg.convert_layout %y : !wanted -> !given
    %pair:2 = scf.if %flag -> (!given, !given) {
      scf.yield %b, %a : !given, !given
    } else {
      scf.yield %a, %b : !given, !given
    }
    %difference = arith.subf %pair#0, %pair#1 : !given
    %back = ttg.convert_layout %difference : !given -> !wanted
    tt.print "" {hex = false, isSigned = array<i32: 0>} : %back : !wanted
    tt.return
  }
}
"""


@pytest.mark.parametrize(("release", "kept"), [(307, True), (308, False)])
def test_old_rocm_releases_keep_one_spelling_for_a_value_passed_to_two_branches(release, kept):
    assert keeps_a_convert(ONE_VALUE_IN_TWO_BRANCHES, release) == kept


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
