"""The executor's control flow, counters and race rules, on inputs small enough to work out by hand."""

import numpy as np
import pytest

from triton_ext import simt
from triton_ext.simt.counters import count_sectors, count_wavefronts
from triton_ext.simt.races import AccessHistory, Actors

LANES = np.arange(32)


def run(body, **options):
    """Run LLVM IR on two warps, in which `%id` is the thread and `%slot` points to its output."""
    llir = f"""define ptx_kernel void @test(ptr addrspace(1) %out) {{
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %id{body}}}"""
    out = np.zeros(64, np.int32)
    simt.execute(simt.Program(llir, "", ("out",), 2, 32, 0, "cuda:90"), (1,), {"out": out}, **options)
    return out


def test_threads_that_leave_a_loop_early_keep_their_values_and_reconverge():
    out = run("""
  br label %loop
done:
  %swapped = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %sum, i32 1, i32 31)
  store i32 %swapped, ptr addrspace(1) %slot, align 4
  ret void
loop:
  %step = phi i32 [ 0, %0 ], [ %next, %loop ]
  %partial = phi i32 [ 0, %0 ], [ %sum, %loop ]
  %sum = add i32 %partial, %step
  %next = add i32 %step, 1
  %again = icmp ult i32 %step, %id
  br i1 %again, label %loop, label %done
""")
    np.testing.assert_array_equal(out, np.cumsum(np.arange(64))[np.arange(64) ^ 1])


def test_a_switch_sends_each_thread_to_its_case():
    out = run("""
  switch i32 %id, label %join [
    i32 3, label %special
    i32 40, label %special
  ]
special:
  br label %join
join:
  %value = phi i32 [ 5, %0 ], [ -1, %special ]
  store i32 %value, ptr addrspace(1) %slot, align 4
  ret void
""")
    np.testing.assert_array_equal(out, np.where(np.isin(np.arange(64), [3, 40]), -1, 5))


def test_a_barrier_that_one_warp_skips_is_an_error():
    with pytest.raises(simt.ExecutionError, match="only some threads"):
        run("""
  %first = icmp ult i32 %id, 32
  br i1 %first, label %wait, label %done
wait:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  br label %done
done:
  ret void
""")


def test_two_warps_that_store_different_values_to_one_address_race():
    with pytest.raises(simt.Race):
        run("\n  store i32 %id, ptr addrspace(1) %out, align 4\n  ret void\n")


def test_an_endless_loop_is_an_error():
    with pytest.raises(simt.ExecutionError, match="does not finish"):
        run("\n  br label %loop\nloop:\n  br label %loop\n", step_limit=100)


@pytest.mark.parametrize(
    ("stride", "width", "wavefronts"),
    [
        (4, 4, 1),
        (0, 4, 1),
        (2, 2, 1),
        (8, 4, 2),
        (128, 4, 32),
        (132, 4, 1),
        (16, 16, 4),
        (32, 16, 8),
        (8, 8, 2),
    ],
)
def test_wavefronts_follow_bank_conflicts(stride, width, wavefronts):
    assert count_wavefronts(LANES, LANES * stride, width) == wavefronts


@pytest.mark.parametrize(
    ("start", "stride", "sectors"), [(0, 4, 4), (4, 4, 5), (0, 0, 1), (0, 16, 16), (0, 64, 32)]
)
def test_each_warp_pays_for_the_sectors_that_it_touches(start, stride, sectors):
    offsets = np.tile(start + LANES * stride, 2)
    assert count_sectors(np.repeat([0, 1], 32), offsets, 4) == 2 * sectors


@pytest.mark.parametrize(
    ("accesses", "races"),
    [
        ("read:0 read:1", False),
        ("change:0 read:0", False),
        ("change:0 read:1", True),
        ("read:1 change:0", True),
        ("read:1 read:0 change:0", True),
        ("change:0 change:1", True),
        ("change:0 rewrite:1 read:1", False),
        ("read:1 rewrite:0", False),
        ("change:0 barrier read:1", False),
        ("update:0 update:1", False),
        ("update:0 read:1", True),
        ("change:0 update:1", True),
    ],
)
def test_race_rules(accesses, races):
    history, interval, found = AccessHistory(1), 0, False
    byte = history.cells(np.array([0]), 1)
    for access in accesses.split():
        kind, _, warp = access.partition(":")
        if kind == "barrier":
            interval += 1
            continue
        actor = Actors(np.array([[1 << int(warp)]], np.uint64), interval, interval)
        if kind in ("change", "rewrite"):
            found |= history.write(byte, actor, np.array([[kind == "change"]]), False).any()
        else:
            found |= getattr(history, kind)(byte, actor).any()
    assert found == races
