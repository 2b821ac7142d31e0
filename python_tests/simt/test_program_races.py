"""Lost updates between lanes and between programs, and the kernels that order their programs rightly."""

import re
from dataclasses import replace

import numpy as np
import pytest
import triton
import triton.language as tl

import triton_ext
from support.numpy_tensors import Tensor, counting, zeros
from triton_ext import simt

pytestmark = pytest.mark.once
# The executor runs 256 programs of four warps together on NVIDIA, and 304 on this AMD part.
PROGRAMS, FAR = 320, 310


@pytest.fixture(autouse=True, params=["cuda:90", "hip:gfx942"])
def target(request):
    with simt.virtual_gpu(request.param), triton_ext.enabled(False):
        yield request.param


def integers(values):
    return Tensor(np.array(values, np.int32))


@triton.jit
def scatter(x, indices, y, HOW: tl.constexpr):
    at = tl.arange(0, 128)
    # With a stride, the indices need no convert, whose barrier would order the loads before the stores.
    to = y + tl.load(indices + 2 * at)
    if HOW == "store":
        value = tl.load(x + at)
    elif HOW == "count":
        value = tl.load(to) + 1
    else:
        value = tl.load(to) + tl.load(x + at)
    if HOW == "add after a barrier":
        tl.debug_barrier()
    tl.store(to, value)


NEIGHBOURS, FAR_LANES = np.arange(128) // 2, np.where(np.arange(128) == 101, 0, np.arange(128))
ONES = Tensor(np.ones(128, np.float32))


@pytest.mark.parametrize(
    ("how", "x", "indices"),
    [
        ("store", counting(128), NEIGHBOURS),
        ("add", counting(128), NEIGHBOURS),
        ("count", ONES, NEIGHBOURS),
        ("add", Tensor(np.arange(1, 129, dtype=np.float32)), FAR_LANES),
        ("count", ONES, FAR_LANES),
        ("add after a barrier", Tensor(np.arange(1, 129, dtype=np.float32)), FAR_LANES),
    ],
    ids=["store", "add", "count", "add in two registers", "count in two registers", "add after a barrier"],
)
def test_lanes_with_equal_indices_race(how, x, indices):
    both_sides = r"(?s)lanes race on byte \d+ of `y`.*written by thread (\d+) .*written by thread (?!\1 )"
    with pytest.raises(simt.Race, match=both_sides):
        scatter[(1,)](x, integers(indices.repeat(2)), zeros(128), how, num_warps=1)


@pytest.mark.parametrize("how", ["store", "add after a barrier"])
@pytest.mark.parametrize("indices", [NEIGHBOURS, FAR_LANES], ids=["neighbours", "two registers"])
def test_lanes_may_store_the_same_value(how, indices):
    y = zeros(128)
    scatter[(1,)](ONES, integers(indices.repeat(2)), y, how, num_warps=1)
    np.testing.assert_array_equal(y.array, np.isin(np.arange(128), indices))


@triton.jit
def step_in_place(x):
    at = tl.arange(0, 8)
    for _ in range(3):
        tl.store(x + at, tl.load(x + 7 - at) + tl.load(x + 1))


def test_a_warp_makes_its_accesses_in_order_and_only_one_copy_stores():
    x, expected = counting(8), np.arange(8)
    step_in_place[(1,)](x, num_warps=1)
    for _ in range(3):
        expected = expected[::-1] + expected[1]
    np.testing.assert_array_equal(x.array, expected)


@triton.jit
def embed(rows, y, counts, SEM: tl.constexpr):
    row = tl.load(rows + tl.program_id(0))
    if SEM is not None:
        tl.atomic_add(counts + row, 1, sem=SEM)
    to = y + row * 256 + tl.arange(0, 256)
    tl.store(to, tl.load(to) + 1)
    if SEM is not None:
        tl.atomic_add(counts + row, 1, sem=SEM)


@pytest.mark.parametrize("sem", [None, "relaxed", "acq_rel"])
@pytest.mark.parametrize("second", [61, 64, 305])
def test_any_two_programs_lose_an_update_whatever_they_count(second, sem):
    rows = np.where(np.arange(PROGRAMS) == second, 0, np.arange(PROGRAMS))
    with pytest.raises(simt.Race, match="programs race on byte 0 of `y`") as caught:
        embed[(PROGRAMS,)](integers(rows), zeros(PROGRAMS * 256), zeros(PROGRAMS, np.int32), sem)
    assert set(re.findall(r"of program \((\d+)", str(caught.value))) == {"0", str(second)}


@triton.jit
def add_under_lock(y, locks, rows, TAKE: tl.constexpr, GIVE: tl.constexpr, SCOPE: tl.constexpr):
    """As in the backward pass of Triton's layer norm, where the first holder of a lock only stores."""
    row, lock = tl.load(rows + 2 * tl.program_id(0)), locks + 2 * tl.load(rows + 2 * tl.program_id(0) + 1)
    to, total = y + row * 256 + tl.arange(0, 256), tl.full([256], 1, tl.float32)
    while tl.atomic_cas(lock, 0, 1, sem=TAKE, scope=SCOPE) == 1:
        pass
    count = tl.load(lock + 1)
    tl.debug_barrier()
    if count == 0:
        tl.atomic_xchg(lock + 1, 1, sem="relaxed")
    else:
        total += tl.load(to)
    tl.store(to, total)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0, sem=GIVE, scope=SCOPE)


def run_locked(take="acq_rel", give="acq_rel", scope="gpu", stray=None):
    rows, y = np.repeat(np.arange(PROGRAMS) % 80, 2), zeros(80 * 256)
    if stray:
        rows[2 * stray] = 0
    add_under_lock[(PROGRAMS,)](y, zeros(160, np.int32), integers(rows), take, give, scope)
    np.testing.assert_array_equal(y.array, PROGRAMS // 80)


@pytest.mark.parametrize("form", [{}, {"take": "acquire", "give": "release", "scope": "sys"}], ids=str)
def test_a_lock_orders_its_holders(form):
    run_locked(**form)


@pytest.mark.parametrize(
    "fault", [{"take": "relaxed"}, {"give": "acquire"}, {"scope": "cta"}, {"stray": FAR}], ids=str
)
def test_a_lock_that_is_too_weak_or_another_one_orders_nothing(fault):
    with pytest.raises(simt.Race, match=r"programs race on byte \d+ of `y`"):
        run_locked(**fault)


@triton.jit
def last_one_sums(parts, counter, out, SEM: tl.constexpr, EARLY: tl.constexpr):
    me, count = tl.program_id(0), tl.num_programs(0)
    tl.store(parts + me, me + 1)
    tl.debug_barrier()
    if tl.atomic_add(counter, 1, sem=SEM) == count - 1 - EARLY:
        at = tl.arange(0, 512)
        tl.store(out, tl.sum(tl.load(parts + at, at < count, other=0), 0))
        tl.store(counter, 0)


def sum_arguments(sem, early=0):
    arrays = {"parts": np.zeros(PROGRAMS, np.int32), "counter": np.zeros(1, np.int32)}
    return arrays | {"out": np.zeros(1, np.int32), "SEM": sem, "EARLY": early}


def test_the_last_program_to_count_sees_all_parts_and_may_reset_the_counter(target):
    simt.launch(last_one_sums, (PROGRAMS,), given := sum_arguments("acq_rel"), target)
    assert (given["out"], given["counter"]) == (PROGRAMS * (PROGRAMS + 1) // 2, 0)


@pytest.mark.parametrize(("sem", "early"), [("relaxed", 0), ("release", 0), ("acq_rel", 2)])
def test_a_sum_that_does_not_wait_for_all_parts_races(target, sem, early):
    with pytest.raises(simt.Race, match=r"programs race on byte \d+ of `parts`"):
        simt.launch(last_one_sums, (PROGRAMS,), sum_arguments(sem, early), target)


FENCES = {
    "cuda:90": [
        ('call void asm sideeffect "fence.acq_rel.gpu;", ""()', True),
        ("call void @llvm.nvvm.membar.gl()", True),
        ('call void asm sideeffect "membar.cta;", ""()', False),
        ('call void asm sideeffect "fence.release.gpu;", ""()', False),
    ],
    "hip:gfx942": [
        ('fence syncscope("agent") acq_rel', True),
        ("fence seq_cst", True),
        ('fence syncscope("workgroup-one-as") acq_rel', False),
        ('fence syncscope("agent") release', False),
    ],
}


def test_fences_around_a_relaxed_atomic_order_programs_if_their_scope_is_wide_enough(target):
    program = simt.compile_kernel(last_one_sums, sum_arguments("relaxed"), target)
    for fence, orders in FENCES[target]:
        llir, edits = re.subn(
            r".*(atom\.global|atomicrmw).*\n", rf"  {fence}\n\g<0>  {fence}\n", program.llir
        )
        assert edits == 1
        if orders:
            simt.execute(replace(program, llir=llir), (PROGRAMS,), given := sum_arguments("relaxed"))
            assert given["out"] == PROGRAMS * (PROGRAMS + 1) // 2
        else:
            with pytest.raises(simt.Race, match="programs race"):
                simt.execute(replace(program, llir=llir), (PROGRAMS,), sum_arguments("relaxed"))


@triton.jit
def stream_k(y, flags):
    """The first of four programs stores a tile, and the others wait for it and then add theirs."""
    tile = tl.program_id(0) // 4
    to, part = y + tile * 256 + tl.arange(0, 256), tl.full([256], 1, tl.float32)
    if tl.program_id(0) % 4 == 0:
        tl.store(to, part)
        tl.debug_barrier()
        tl.atomic_xchg(flags + tile, 1)
    else:
        while tl.atomic_cas(flags + tile, 1, 1) != 1:
            pass
        tl.atomic_add(to, part)


def test_stream_k_adds_to_a_tile_after_its_first_store():
    stream_k[(16,)](y := counting(4 * 256), zeros(4, np.int32))
    np.testing.assert_array_equal(y.array, 4)


@triton.jit
def chained_sums(sums, flags):
    """Each program waits for the one before it alone, and so for all before it."""
    me, at = tl.program_id(0), tl.arange(0, 64)
    if me > 0:
        while tl.atomic_add(flags + me - 1, 0, sem="acquire") == 0:
            pass
    tl.store(sums + me, 1 + tl.sum(tl.load(sums + at, at < me, other=0), 0))
    tl.debug_barrier()
    tl.atomic_xchg(flags + me, 1, sem="release")


def test_order_passes_along_a_chain_of_programs():
    chained_sums[(20,)](sums := zeros(20, np.int32), zeros(20, np.int32))
    np.testing.assert_array_equal(sums.array, 2 ** np.arange(20))


@triton.jit
def share_a_constant(cell, seen, STORERS: tl.constexpr):
    if tl.program_id(0) < STORERS:
        tl.store(cell, 7)
    tl.debug_barrier()
    tl.store(seen + tl.program_id(0), tl.load(cell))


def test_only_a_program_that_stores_the_same_value_may_read_it_back():
    share_a_constant[(PROGRAMS,)](zeros(1, np.int32), seen := zeros(PROGRAMS, np.int32), PROGRAMS)
    np.testing.assert_array_equal(seen.array, 7)
    with pytest.raises(simt.Race, match="programs race on byte 0 of `cell`"):
        share_a_constant[(PROGRAMS,)](zeros(1, np.int32), seen, PROGRAMS - 1)


@triton.jit
def store_number(cell, first):
    tl.store(cell, first + tl.program_id(0))


@pytest.mark.parametrize("first", [0, -1, 5])
def test_programs_that_store_different_values_race_even_if_one_is_the_old_value(first):
    with pytest.raises(simt.Race, match="programs race"):
        store_number[(2,)](zeros(1, np.int32), first)
