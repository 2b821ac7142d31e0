"""A row that a later loop reads again stays in registers, unless a write may come between."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.kernels.arrays import blank, map_arrays
from loops.trial import cases, compile_ours, compile_pair
from support.against_stock import both_vendors, whole
from support.loop_rewrites import KEEP_ROW, RETILE, SHARED_MEMORY
from triton_ext import simt

ROWS, LENGTH = 6, 1100


@triton.jit
def centre(x, saved, scale, out, live, FORM: tl.constexpr, N: tl.constexpr, WIDTH: tl.constexpr):
    row = tl.program_id(0)
    total = tl.zeros((WIDTH,), tl.float32)
    for start in range(0, N, WIDTH):
        at = start + tl.arange(0, WIDTH)
        mask = (at < N) & (row < live)
        tile = tl.load(x + row * N + at, mask, other=0.0).to(tl.float32)
        total = tl.where(mask, total + tile, total)
        if FORM == "stores" or FORM == "stores and reloads":
            tl.store(saved + row * N + at, tile * 3 + 2049, mask)
    whole = tl.sum(total, 0)
    if FORM == "waits":
        tl.debug_barrier()
    if FORM == "stores one":
        tl.debug_barrier()
        tl.store(saved + row * N + 5, whole, row < live)
        tl.debug_barrier()
    if FORM == "stores the scale":
        tl.store(saved + row, whole, row < live)
        tl.debug_barrier()
    factor = tl.load(scale + row, row < live)
    for start in range(0, N, WIDTH):
        at = start + tl.arange(0, WIDTH)
        mask = (at < N) & (row < live)
        if FORM == "stores and reloads":
            tile = tl.load(saved + row * N + at, mask, other=0.0)
        elif FORM == "reloads a neighbour":
            tile = tl.load(x + row * N + at + 1, mask, other=0.0)
        elif FORM == "reloads a part":
            tile = tl.load(x + row * N + at, mask & (at < 500), other=9.0)
        else:
            tile = tl.load(x + row * N + at, mask, other=0.0)
        tl.store(out + row * N + at, (tile.to(tl.float32) - whole) * factor, mask)


def _arguments(form, same=(), saved="fp32", length=LENGTH, width=256):
    arrays = {"x": whole(ROWS + 1, length), "saved": blank((ROWS, length), saved)}
    arrays |= {"scale": whole(ROWS, seed=1) + 3, "out": blank((ROWS, length))}
    arrays |= {name: arrays[same[0]] for name in same}
    return arrays | {"live": ROWS - 1, "FORM": form, "N": length, "WIDTH": width}


def _bytes_read(program, arguments):
    accesses = []
    simt.execute(program, (ROWS,), map_arrays(arguments, np.copy), accesses=accesses)
    reads = [access for access in accesses if access.kind == "read" and access.region.name != "scale"]
    return sum(len(access.threads) * access.width for access in reads)


KEPT = {
    "reloaded": _arguments("reloads"),
    "stored-then-reloaded": _arguments("stores and reloads"),
    # The numbers are too large for halves, so the store rounds them.
    "stored-as-halves": _arguments("stores and reloads", saved="fp16"),
    "across-a-barrier": _arguments("waits"),
    "output-is-input": _arguments("reloads", ("x", "out")),
    "saved-over-input": _arguments("stores and reloads", ("x", "saved")),
}


@cases(KEPT, everywhere=["stored-then-reloaded"])
def test_a_kept_row_is_read_once(case, target):
    pair = compile_pair(centre, case, target, disjoint=True, num_warps=2)
    assert pair.rewrites >= {RETILE, KEEP_ROW}
    pair.assert_same_bits(case, ROWS)
    assert _bytes_read(pair.ours, case) == (ROWS - 1) * LENGTH * 4 < _bytes_read(pair.stock, case)


LONG = 6000
"""Over 64 elements for each thread, on either vendor, in a block of 64 threads."""
IN_SHARED_MEMORY = {
    "reloaded": _arguments("reloads", length=LONG),
    "stored-as-halves": _arguments("stores and reloads", saved="fp16", length=LONG),
    "in-place": _arguments("stores and reloads", ("x", "saved", "out"), length=LONG),
}


@cases(IN_SHARED_MEMORY, everywhere=["reloaded"])
def test_a_long_row_waits_in_shared_memory(case, target):
    pair = compile_pair(centre, case, target, disjoint=True, num_warps=1 if target.startswith("hip") else 2)
    assert SHARED_MEMORY in pair.rewrites and pair.ours.shared_bytes >= LONG * 2
    pair.assert_same_bits(case, ROWS)
    assert _bytes_read(pair.ours, case) == (ROWS - 1) * LONG * 4


CHANGED = {
    "same-array-twice": (_arguments("stores", ("x", "saved")), True),
    "same-array-twice-undeclared": (_arguments("stores", ("x", "saved")), False),
    "one-element-stored": (_arguments("stores one", ("x", "saved")), False),
    "neighbour": (_arguments("reloads a neighbour"), True),
    "other-mask": (_arguments("reloads a part"), True),
}


@cases(CHANGED, everywhere=["same-array-twice"])
def test_a_row_that_may_differ_is_read_again(case, target):
    arguments, disjoint = case
    pair = compile_pair(centre, arguments, target, disjoint=disjoint, num_warps=2)
    assert KEEP_ROW not in pair.rewrites
    assert RETILE in pair.rewrites or not disjoint
    pair.assert_same_bits(arguments, ROWS)


@pytest.mark.once
@both_vendors
def test_a_scale_is_not_loaded_ahead_of_its_store(target):
    arguments = _arguments("stores the scale", ("scale", "saved"))
    pair = compile_pair(centre, arguments, target, disjoint=True, num_warps=2)
    assert RETILE in pair.rewrites
    pair.assert_same_bits(arguments, ROWS)


@triton.jit
def standardise(x, N: tl.constexpr, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    """Three loops over rows that are updated in place."""
    x += (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * N
    lane = tl.arange(0, WIDTH)[None, :]
    top = tl.full((ROWS, WIDTH), float("-inf"), tl.float32)
    for start in range(0, N, WIDTH):
        top = tl.maximum(top, tl.load(x + (start + lane), start + lane < N, other=float("-inf")))
    peak, total = tl.max(top, 1)[:, None], tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, N, WIDTH):
        gap = tl.load(x + (start + lane), start + lane < N, other=float("-inf")) - peak
        total = tl.where(start + lane < N, total + gap, total)
    offset = tl.sum(total, 1)[:, None]
    for start in range(0, N, WIDTH):
        tile = tl.load(x + (start + lane), start + lane < N, other=float("-inf"))
        tl.store(x + (start + lane), tile - offset, start + lane < N)


@cases({"one-row": (1, 256), "four-rows": (4, 64)})
def test_an_update_in_place_needs_no_declaration(case, target):
    rows, width = case
    arguments = {"x": whole(2 * rows, 3 * width + 16), "N": 3 * width + 16, "ROWS": rows, "WIDTH": width}
    pair = compile_pair(standardise, arguments, target, num_warps=2)
    assert pair.rewrites >= {RETILE, KEEP_ROW}
    pair.assert_same_bits(arguments, 2)


@triton.jit
def sum_of_saved(x, out, N: tl.constexpr, WIDTH: tl.constexpr):
    """The second loop counts its masked lanes, which hold zeros and not what the first computed there."""
    before, after = tl.zeros((WIDTH,), tl.float32), tl.zeros((WIDTH,), tl.float32)
    for start in range(0, N, WIDTH):
        at = start + tl.arange(0, WIDTH)
        tile = tl.load(x + at, at < N, other=0.0) + 1
        before += tile
        tl.store(x + at, tile, at < N)
    total = tl.sum(before, 0)
    for start in range(0, N, WIDTH):
        at = start + tl.arange(0, WIDTH)
        after += tl.load(x + at, at < N)
    tl.store(out, tl.sum(after, 0) - total)


@pytest.mark.once
@both_vendors
def test_a_kept_store_gives_zeros_under_the_mask(target):
    arguments = {"x": whole(LENGTH), "out": blank(1), "N": LENGTH, "WIDTH": 256}
    pair = compile_pair(sum_of_saved, arguments, target, num_warps=2)
    assert KEEP_ROW in pair.rewrites
    pair.assert_same_bits(arguments, 1)


@triton.jit
def row_after_row(x, steps, N: tl.constexpr, WIDTH: tl.constexpr):
    """With its inner loops unrolled, the pipeliner could load a row before it is stored."""
    for step in tl.range(0, steps, num_stages=3):
        total = tl.zeros((WIDTH,), tl.float32)
        for start in range(0, N, WIDTH):
            total += tl.load(x + step * N + (start + tl.arange(0, WIDTH)))
        mean = tl.sum(total, 0) / N
        for start in range(0, N, WIDTH):
            at = start + tl.arange(0, WIDTH)
            tl.store(x + (step + 1) * N + at, tl.floor(mean) + at % 7)


@pytest.mark.once
@both_vendors
def test_an_outer_loop_with_stages_reads_what_it_has_stored(target):
    arguments = {"x": whole(6, 1024), "steps": 5, "N": 1024, "WIDTH": 512}
    compile_pair(row_after_row, arguments, target).assert_same_bits(arguments, 1)


@triton.jit
def triton_red_centre(x, saved, scale, out, live, FORM: tl.constexpr, N: tl.constexpr, WIDTH: tl.constexpr):
    """A constant bound on the rows suggests a large grid."""
    centre(x, saved, scale, out, 1 << 20, FORM, N, WIDTH)


WARPS = {
    "more-to-keep-the-row": (_arguments("stores and reloads", ("x", "saved"), length=8000), 1),
    "fewer-for-a-short-row": (_arguments("reloads", ("x", "out"), width=1024), 8),
    "fewer-with-a-store-between": (_arguments("stores", ("x", "saved"), width=1024), 8),
}


@cases(WARPS, everywhere=["more-to-keep-the-row"])
def test_only_inductors_kernels_get_other_warps(case, target):
    arguments, warps = case
    pair = compile_pair(triton_red_centre, arguments, target, disjoint=True, num_warps=warps)
    assert RETILE in pair.rewrites and pair.ours.num_warps != warps
    pair.assert_same_bits(arguments, ROWS)
    program, rewrites = compile_ours(centre, arguments, target, disjoint=True, num_warps=warps)
    assert RETILE in rewrites and program.num_warps == warps


@triton.jit
def triton_red_largest(x, out, ROWS: tl.constexpr, N: tl.constexpr):
    row, best = tl.program_id(0), tl.full((2048,), float("-inf"), tl.float32)
    for start in range(0, N, 2048):
        best = tl.maximum(best, tl.load(x + row * N + (start + tl.arange(0, 2048)), row < ROWS))
    tl.store(out + row, tl.max(best, 0), row < ROWS)


@pytest.mark.once
@pytest.mark.parametrize(("rows", "warps"), [(64, 16), (4096, 8)])
def test_a_long_row_that_is_read_once_gets_smaller_blocks_on_a_large_grid(rows, warps):
    arguments = {"x": whole(1, 1 << 16), "out": blank(1), "ROWS": rows, "N": 1 << 16}
    pair = compile_pair(triton_red_largest, arguments, "cuda:90", disjoint=True, num_warps=16)
    assert RETILE in pair.rewrites and pair.ours.num_warps == warps
    pair.assert_same_bits(arguments, 1)
