"""The map of Triton's real allocation, and the overlap check on it."""

import functools
import re

import pytest

from support.buffer_kernels import (
    FLOATS,
    allocator_for,
    compile_with_report,
    every_scratch,
    matmul,
    matmul_arguments,
)
from triton_ext import TritonExtError
from triton_ext.report.memory import AddressSlot, find_address_slot, map_memory, survey

both_matmuls = pytest.mark.parametrize("specialize", [False, True], ids=["plain", "warp-specialized"])


def of_kind(memory, kind):
    return [buffer for buffer in memory["functions"][0]["buffers"] if buffer["kind"] == kind]


def clashes(memory):
    """Return the kinds of each pair of owners that overlap."""
    kernel = memory["functions"][0]
    return [{kernel["buffers"][i]["kind"] for i in overlap["buffers"]} for overlap in kernel["overlaps"]]


@functools.cache
def blackwell(specialize):
    """Return the program, its memory report, and the allocated module with its sizes."""
    program, report = compile_with_report(matmul, matmul_arguments(specialize), "cuda:100")
    allocator = allocator_for("cuda:100")
    allocated = allocator.allocate(program.ttgir)
    return program, report["memory"], allocated, allocator.measure(allocated)


@pytest.mark.parametrize("target", ["cuda:90", "hip:gfx942"])
def test_each_ops_scratch_is_sized_by_triton(target):
    program, report = compile_with_report(every_scratch, FLOATS, target)
    memory = report["memory"]
    sizes = {buffer["op"]: buffer["size"] for buffer in memory["functions"][0]["buffers"]}
    # All 512 floats, 64 counters, one integer, and a float for each of four warps.
    expected = {"tt.gather": 2048, "tt.histogram": 256, "tt.atomic_rmw": 4, "tt.reduce": 16, "tt.call": 16}
    assert {op: sizes[op] for op in expected} == expected
    assert [buffer["op"] for buffer in memory["functions"][1]["buffers"]] == ["tt.reduce"]
    assert memory["shared"]["total"] == program.shared_bytes


@pytest.mark.parametrize(
    ("target", "options", "limit"),
    [("cuda:90", {"num_ctas": 2}, 227), ("hip:gfx942", {}, 64), ("hip:gfx950", {}, 160)],
)
def test_the_total_is_the_compiled_kernels(target, options, limit):
    program, report = compile_with_report(matmul, matmul_arguments(), target, **options)
    shared = report["memory"]["shared"]
    assert 0 < shared["lower_bound"] <= shared["total"] == program.shared_bytes
    assert shared["limit"] == limit * 1024
    assert clashes(report["memory"]) == []


@both_matmuls
def test_blackwell_matmul_has_no_overlap(specialize):
    program, memory, _, _ = blackwell(specialize)
    assert ("ttg.warp_specialize" in program.ttgir) == specialize
    assert clashes(memory) == []
    assert memory["shared"]["total"] == program.shared_bytes
    assert memory["tensor"]["total"] == memory["tensor"]["lower_bound"] == 128
    # The slot's bytes do go to an operand afterwards, so its lifetime is what keeps them apart.
    (slot,) = of_kind(memory, "tensor-memory address")
    assert set(slot["shares_bytes_with"]) & {buffer["id"] for buffer in of_kind(memory, "buffer")}


@both_matmuls
def test_a_slot_that_the_dealloc_reads_again_overlaps(specialize):
    program, _, allocated, sizes = blackwell(specialize)
    reload = "  %again = load i32, ptr addrspace(3) @global_smem, align 4\n"
    planted = re.sub(
        r"^(.*tcgen05\.dealloc.*, )[^,]*\)(.*)$", reload + r"\1i32 %again)\2", program.llir, flags=re.M
    )
    assert find_address_slot(planted) == AddressSlot(0, read_at_exit=True)
    assert {"tensor-memory address", "buffer"} in clashes(
        map_memory(allocated, sizes, find_address_slot(planted))
    )


@pytest.mark.parametrize("lines_after", [1, 3], ids=["before the load", "before the second barrier"])
def test_a_write_before_all_warps_have_the_address_keeps_the_slot_live(lines_after):
    lines = blackwell(False)[0].llir.splitlines()
    (at,) = (index for index, line in enumerate(lines) if "tcgen05.alloc" in line)
    assert find_address_slot("\n".join(lines)) == AddressSlot(0, read_at_exit=False)
    lines.insert(at + lines_after, "  store i32 0, ptr addrspace(3) @global_smem, align 4")
    assert find_address_slot("\n".join(lines)) == AddressSlot(0, read_at_exit=True)


@both_matmuls
def test_a_planted_mbarrier_overlaps(specialize):
    program, memory, allocated, sizes = blackwell(specialize)
    barrier, operand = of_kind(memory, "mbarrier")[-1], of_kind(memory, "buffer")[-1]
    last_word = operand["offset"] + operand["size"] - 8
    planted = allocated.replace(
        f"allocation.offset = {barrier['offset']} :", f"allocation.offset = {last_word} :"
    )
    assert {"mbarrier", "buffer"} in clashes(map_memory(planted, sizes, find_address_slot(program.llir)))


def test_an_mbarrier_that_is_never_invalidated_overlaps_the_next_owner():
    _, memory, allocated, sizes = blackwell(False)
    (epilogue,) = (buffer for buffer in of_kind(memory, "scratch") if buffer["op"] == "ttg.convert_layout")
    offset = of_kind(memory, "mbarrier")[0]["offset"]
    moved = re.sub(
        rf'("ttg.convert_layout".*allocation.offset = ){epilogue["offset"]}\b', rf"\g<1>{offset}", allocated
    )
    assert clashes(map_memory(moved, sizes, None)) == []
    planted = re.sub(r'.*"ttng.inval_barrier".*\n', "", moved)
    assert {"mbarrier", "scratch"} in clashes(map_memory(planted, sizes, None))


def test_memory_that_the_lowering_adds_is_listed():
    program, _, allocated, _ = blackwell(False)
    memory = survey(allocated, allocator_for("cuda:100"), program.llir, program.shared_bytes + 16)
    (reserved,) = of_kind(memory, "reserved")
    assert (reserved["offset"], reserved["size"]) == (program.shared_bytes, 16)


def test_a_map_that_disagrees_with_triton_is_refused():
    program, _, allocated, _ = blackwell(False)
    planted = allocated.replace(f"ttg.shared = {program.shared_bytes}", "ttg.shared = 64")
    with pytest.raises(TritonExtError, match="but Triton allocated 64"):
        survey(planted, allocator_for("cuda:100"), program.llir, program.shared_bytes)
