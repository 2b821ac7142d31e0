"""The executor notices what it is there to notice, and counts what happens. All on stock Triton."""

import re
from dataclasses import replace

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.kernels import movement
from triton_ext import simt
from triton_ext.host import gpu_target

pytestmark = pytest.mark.parametrize("target", simt.TARGETS)

BARRIER = re.compile(r"^.*call void @llvm\.(nvvm\.barrier\.cta|amdgcn\.s\.barrier).*\n", re.M)


@triton.jit
def strided_copy(x, y, shift, STRIDE: tl.constexpr, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)
    tl.store(y + at, tl.load(x + at * STRIDE + shift))


@triton.jit
def reverse_in_place(x, SYNC: tl.constexpr, SIZE: tl.constexpr):
    at = tl.arange(0, SIZE)
    value = tl.load(x + SIZE - 1 - at)
    if SYNC:
        tl.debug_barrier()
    tl.store(x + at, value)


@triton.jit
def row_sums(x, y, SIZE: tl.constexpr):
    tl.store(y + tl.program_id(0), tl.sum(tl.load(x + tl.program_id(0) * SIZE + tl.arange(0, SIZE))))


def run_edited_transpose(target, edit):
    problem = movement.transpose_add(64, 128, "fp32")
    arguments = problem.map_arrays(np.copy)
    program = simt.compile_kernel(problem.kernel, arguments, target, num_warps=4)
    edited = replace(program, llir=edit(program.llir))
    assert edited != program
    simt.execute(edited, problem.grid(arguments), arguments)
    problem.check(arguments, problem.expected())


def corrupt_shared_address(bits):
    def edit(llir):
        first = r"^  (%\d+) = getelementptr [a-z ]*i8, ptr addrspace\(3\) @global_smem, i32 (%\d+).*"
        moved = r"  \1 = getelementptr i8, ptr addrspace(3) @global_smem, i32 %corrupt"
        return re.sub(first, rf"  %corrupt = xor i32 \2, {bits}\n{moved}", llir, count=1, flags=re.M)

    return edit


def copy_counts(target, stride=1, shift=0, size=1024, available=32 * 1024):
    arguments = dict(x=np.arange(available, dtype=np.int32), y=np.zeros(size, np.int32))
    counts = simt.launch(strided_copy, (1,), arguments | dict(shift=shift, STRIDE=stride, SIZE=size), target)
    np.testing.assert_array_equal(arguments["y"], np.arange(size) * stride + shift)
    return counts


def test_a_corrupted_shared_address_gives_wrong_numbers(target):
    with pytest.raises(AssertionError, match=r"Mismatched elements|nan location mismatch"):
        run_edited_transpose(target, corrupt_shared_address(16))


def test_a_shared_address_out_of_bounds_is_an_error(target):
    with pytest.raises(simt.BadAccess, match="outside"):
        run_edited_transpose(target, corrupt_shared_address(1 << 20))


def test_a_misaligned_address_is_an_error(target):
    with pytest.raises(simt.BadAccess, match="aligned"):
        run_edited_transpose(target, corrupt_shared_address(1))


def test_a_removed_barrier_is_a_race(target):
    with pytest.raises(simt.Race, match="warps race on shared"):
        run_edited_transpose(target, lambda llir: BARRIER.sub("", llir, count=1))


def test_a_warp_level_sync_does_not_order_warps(target):
    sync = "nvvm.bar.warp.sync(i32 -1)" if target.startswith("cuda") else "amdgcn.wave.barrier()"
    with pytest.raises(simt.Race, match="warps race on shared"):
        run_edited_transpose(target, lambda llir: BARRIER.sub(f"  call void @llvm.{sync}\n", llir))


def test_shared_memory_that_was_never_written_reads_as_nan(target):
    stores = r"^  (store .*ptr addrspace\(3\)|.*call void.*(st\.shared|stmatrix)).*\n"
    with pytest.raises(AssertionError, match="nan location mismatch"):
        run_edited_transpose(target, lambda llir: re.sub(stores, "", llir, flags=re.M))


@pytest.mark.parametrize(
    "line",
    [
        "%new = va_arg ptr null, i32",
        "call void @llvm.nvvm.exit()",
        "call void @llvm.amdgcn.s.endpgm()",
        "call void @helper()",
        'call void asm sideeffect "brkpt;", ""()',
    ],
)
def test_an_unknown_instruction_is_an_error_even_if_never_reached(target, line):
    with pytest.raises(simt.UnknownInstruction):
        run_edited_transpose(
            target, lambda llir: llir.replace("ret void", f"ret void\ndead:\n  {line}\n  ret void")
        )


@pytest.mark.parametrize("shift", [2, 1 << 20])
def test_a_load_past_the_end_of_an_array_is_an_error(target, shift):
    with pytest.raises(simt.BadAccess, match="of `x` is out of bounds"):
        copy_counts(target, shift=shift, available=1025)


def test_warps_that_swap_global_elements_race_unless_a_barrier_separates_them(target):
    x = np.arange(1024, dtype=np.int32)
    # At one element a thread, neither access has a layout that the other lacks.
    size = 4 * gpu_target(target).warp_size
    with pytest.raises(simt.Race, match=r"warps race on byte .* of `x`"):
        simt.launch(reverse_in_place, (1,), dict(x=x, SYNC=False, SIZE=size), target)
    simt.launch(reverse_in_place, (1,), dict(x=x, SYNC=True, SIZE=size), target)
    np.testing.assert_array_equal(x[:size], np.arange(size)[::-1])


def test_races_of_warps_can_be_listed_by_array_while_the_kernel_runs_on(target):
    arguments, races = dict(x=np.arange(256, dtype=np.int32), SYNC=False, SIZE=256), {}
    program = simt.compile_kernel(reverse_in_place, arguments, target)
    simt.execute(program, (1,), arguments, races=races)
    assert list(races) == ["x"]
    np.testing.assert_array_equal(arguments["x"], np.arange(256)[::-1])
    with pytest.raises(simt.Race, match="programs race"):
        simt.execute(program, (2,), arguments, races=races)


def test_a_barrier_does_not_order_programs(target):
    with pytest.raises(simt.Race, match="programs race"):
        simt.launch(
            reverse_in_place, (2,), dict(x=np.arange(256, dtype=np.int32), SYNC=True, SIZE=256), target
        )


def test_storing_the_value_already_there_is_no_race(target):
    x = np.full(256, 7, np.int32)
    assert simt.launch(reverse_in_place, (2,), dict(x=x, SYNC=False, SIZE=256), target).sectors > 0


def test_sectors_follow_the_stride(target):
    dense = 1024 * 4 // 32
    assert copy_counts(target).sectors == 2 * dense
    assert copy_counts(target, stride=32).sectors >= 1024 + dense


def test_counts_add_up_over_programs(target):
    def counts(programs):
        arguments = dict(x=np.ones((programs, 1024), np.float32), y=np.zeros(programs, np.float32), SIZE=1024)
        result = vars(simt.launch(row_sums, (programs,), arguments, target))
        np.testing.assert_array_equal(arguments["y"], 1024)
        return result

    one = counts(1)
    assert min(one.values()) > 0
    assert counts(3) == {name: 3 * count for name, count in one.items()}


def test_rocm_runs_without_buffer_instructions_too(target):
    problem = movement.transpose_add(37, 70, "fp16")
    arguments = problem.map_arrays(np.copy)
    program = simt.compile_kernel(problem.kernel, arguments, target, buffer_ops=False)
    assert "raw.ptr.buffer" not in program.llir
    simt.execute(program, problem.grid(arguments), arguments)
    problem.check(arguments, problem.expected())
