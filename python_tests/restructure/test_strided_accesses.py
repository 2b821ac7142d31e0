"""Strided accesses that cover a dense range become one wide access, with stock's bits and stock's bytes."""

import numpy as np
import pytest
import triton
import triton.language as tl

from support.against_stock import both_vendors, normal, whole
from support.beside_stock import both
from support.guard import always_ours, always_versioned
from support.loop_rewrites import TESTED

CUDA = "cuda:90"
MERGE, MERGE_ROWS = "merge-strided", "merge-strided-rows"


@triton.jit
def gate(both, out, n, SPELLING: tl.constexpr):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    even, odd, first, second = both + 2 * i, both + 2 * i + 1, i < n, i < n
    if SPELLING == "shifts":
        even, odd = both + (i << 1), both + (i << 1 | 1)
    elif SPELLING == "sums":
        even, odd = both + i + i, (both + 1) + i + i
    elif SPELLING == "wide":
        even, odd = both + i.to(tl.int64) * 2, both + (1 + i.to(tl.int64) * 2)
    elif SPELLING == "digits":
        even, odd = both + (2 * (i % 64) + 128 * (i // 64)), both + (1 + 2 * (i % 64) + 128 * (i // 64))
    elif SPELLING == "masks on offsets":
        first, second = 2 * i < 2 * n, 2 * i + 1 < 2 * n
    up, x = tl.load(odd, second).to(tl.float32), tl.load(even, first).to(tl.float32)
    tl.store(out + i, x * tl.sigmoid(x) * up, i < n)


def gate_arguments(n, spelling="plain", dtype=np.float16):
    return dict(both=normal(4096, dtype=dtype), out=np.zeros(2048, dtype), n=n, SPELLING=spelling)


@pytest.mark.once
@pytest.mark.parametrize("spelling", ["plain", "shifts", "sums", "wide", "digits", "masks on offsets"])
def test_even_and_odd_elements_are_one_vector_in_any_spelling(spelling):
    stock, ours = both(gate, gate_arguments(2032, spelling), CUDA, grid=(2,))
    assert ("read", "both", 16) in ours.widths and ours.counts.sectors < stock.counts.sectors / 4


@pytest.mark.parametrize("buffer_ops", [False, True])
def test_amds_loads_are_merged_only_where_llvm_would_not(buffer_ops):
    _, ours = both(gate, gate_arguments(1024), "hip:gfx942", buffer_ops=buffer_ops)
    assert (MERGE in ours.rewrites) == buffer_ops


@both_vendors
@pytest.mark.parametrize(("n", "mode"), [(1001, "cheapest"), (0, "keep-order"), (-16, "random")])
def test_a_mask_may_end_anywhere(monkeypatch, target, n, mode):
    always_ours(monkeypatch)
    assert MERGE in both(gate, gate_arguments(n), target, mode)[1].rewrites


@triton.jit
def rotate(x, angles, out, rows, stride, R: tl.constexpr, STRIDE: tl.constexpr):
    row, pair = tl.arange(0, R)[:, None], tl.arange(0, 64)[None, :]
    at = row * (STRIDE if STRIDE else stride) + 2 * pair
    a, b = tl.load(x + at, row < rows), tl.load(x + at + 1, row < rows)
    cos, sin = tl.load(angles + pair), tl.load(angles + 64 + pair)
    tl.store(out + at, a * cos - b * sin, row < rows)
    tl.store(out + at + 1, a * sin + b * cos, row < rows)


def rotation(stride, is_constant=False, in_place=False, rows=15, R=16):
    x = normal(16 * 160)
    out = x if in_place else np.zeros_like(x)
    return dict(x=x, angles=normal(128), out=out, rows=rows, stride=stride, R=R, STRIDE=is_constant * stride)


@both_vendors
@pytest.mark.parametrize("in_place", [False, True])
def test_rotary_pairs_are_loaded_and_stored_together(target, in_place):
    stock, ours = both(rotate, rotation(160, True, in_place), target)
    assert ours.rewrites == {MERGE} and ours.counts.sectors < 0.6 * stock.counts.sectors
    assert min(width for kind, _, width in ours.widths if kind == "write") >= 8


@pytest.mark.once
@pytest.mark.parametrize("fuses", [False, True])
def test_keep_order_moves_no_load_that_decides_which_product_fuses(monkeypatch, fuses):
    always_ours(monkeypatch)
    _, ours = both(rotate, rotation(160, True), CUDA, "keep-order", enable_fp_fusion=fuses)
    assert (MERGE in ours.rewrites) != fuses


@triton.jit
def butterfly(x, out, n, stride):
    i, row = tl.arange(0, 1024), tl.program_id(0) * stride
    a, b = tl.load(x + row + 2 * i, 2 * i < n), tl.load(x + row + 2 * i + 1, 2 * i + 1 < n)
    tl.store(out + row + 2 * i, a + b, 2 * i < n)
    tl.store(out + row + 2 * i + 1, a - b, 2 * i + 1 < n)


@pytest.mark.parametrize(
    ("target", "n", "stride", "is_wide"),
    [
        (CUDA, 2020, 2028, True),
        ("hip:gfx942", 2020, 2028, True),
        (CUDA, 2021, 2028, False),
        (CUDA, 2020, 2025, False),
    ],
)
def test_sizes_without_a_hint_are_tested_before_their_pairs_are_merged(
    monkeypatch, target, n, stride, is_wide
):
    always_ours(monkeypatch)
    always_versioned(monkeypatch)
    x = whole(4096, dtype=np.int8)
    _, ours = both(butterfly, dict(x=x, out=np.zeros_like(x), n=n, stride=stride), target, grid=(2,))
    assert {MERGE, TESTED} <= ours.rewrites
    assert {width for _, _, width in ours.widths} == {4 if is_wide else 1}


@pytest.mark.parametrize(
    ("stride", "rows", "is_wide"),
    [(160, 15, True), (128, 16, True), (112, 1, False), (0, 1, False), (-128, 9, False)],
)
def test_a_stride_is_tested_before_its_stores_are_merged(stride, rows, is_wide):
    offsets = dict.fromkeys(("x", "out"), 4096 * (stride < 0))
    _, ours = both(rotate, rotation(stride, rows=rows), CUDA, "random", offsets=offsets)
    assert {MERGE_ROWS, TESTED} <= ours.rewrites
    assert any(kind == "write" and width > 4 for kind, _, width in ours.widths) == is_wide


@triton.jit
def records(x, out, K: tl.constexpr, STRIDE: tl.constexpr, FIRST: tl.constexpr, COLUMNS: tl.constexpr):
    """Reverses the fields of each record. With COLUMNS, the records follow each other down the tile."""
    major, minor = tl.arange(0, 4), tl.arange(0, 128)
    index = minor[:, None] + major[None, :] * 128 if COLUMNS else major[:, None] * 128 + minor[None, :]
    fields = ()
    for k in tl.static_range(K):
        fields += (tl.load(x + index * STRIDE + FIRST + k),)
    for k in tl.static_range(K):
        tl.store(out + index * STRIDE + FIRST + k, fields[K - 1 - k] + k)


@pytest.mark.parametrize(
    ("dtype", "fields", "stride", "first", "columns", "width"),
    [
        (np.int8, 4, 4, 0, False, 16),
        (np.int16, 4, 4, 0, True, 16),
        (np.int32, 8, 8, 0, False, 16),
        (np.int64, 2, 2, 0, True, 16),
        (np.int32, 3, 4, 1, False, 8),
        (np.int16, 6, 6, 0, False, 4),
        (np.int32, 3, 3, 0, False, 4),
        (np.int32, 2, 2, 1, False, 4),
    ],
)
def test_records_get_the_widest_vector_that_they_fill(
    monkeypatch, dtype, fields, stride, first, columns, width
):
    always_ours(monkeypatch)
    x = whole(513 * stride, dtype=dtype)
    arguments = dict(x=x, out=np.zeros_like(x), K=fields, STRIDE=stride, FIRST=first, COLUMNS=columns)
    _, ours = both(records, arguments, CUDA)
    assert max(each for kind, _, each in ours.widths if kind == "read") == width


@triton.jit
def power(z, out, n, CARRIES: tl.constexpr):
    i = tl.arange(0, 512)
    real, imaginary, total = z + 2 * i, z + 2 * i + 1, tl.zeros((512,), tl.float32)
    for start in range(0, n, 512):
        if not CARRIES:
            real, imaginary = z + 2 * (start + i), z + (2 * (start + i) + 1)
        a, b = (
            tl.load(real, start + i < n, other=1.0),
            tl.load(imaginary, start + i < n, other=i.to(tl.float32)),
        )
        total = total * 0.5 + (a - b)
        real, imaginary = real + 1024, imaginary + 1024
    tl.store(out + i, total)


@both_vendors
@pytest.mark.parametrize("carries", [False, True])
def test_loads_in_a_loop_are_merged_and_keep_their_own_fill_values(monkeypatch, target, carries):
    always_ours(monkeypatch)
    _, ours = both(
        power, dict(z=normal(2400), out=np.zeros(512, np.float32), n=1200, CARRIES=carries), target
    )
    assert MERGE in ours.rewrites and ("read", "z", 16) in ours.widths


@triton.jit
def near_miss(x, y, out, n, base, WHAT: tl.constexpr):
    i = tl.arange(0, 512)
    a = tl.load(x + (base + 2 * i), 2 * i < n, volatile=WHAT == "volatile")
    if WHAT == "store":
        tl.store(y + 2 * i + 1, a + 1)
    if WHAT == "barrier":
        tl.debug_barrier()
    mask = 2 * i + (WHAT == "masks") < n
    b = tl.load(x + (base + 2 * i + 1), mask, volatile=WHAT == "volatile")
    tl.store(out + 2 * i, a)
    if WHAT == "store" or WHAT == "barrier":
        b += tl.load(y + 2 * i)
    tl.store(out + 2 * i + 1 + 2 * (WHAT != "none"), b - a, i < 511)


@pytest.mark.once
@pytest.mark.parametrize("what", ["none", "volatile", "store", "barrier", "masks", "misaligned"])
def test_accesses_stay_apart_where_a_kernel_could_tell(monkeypatch, what):
    always_ours(monkeypatch)
    x = whole(1040)
    arguments = dict(x=x, y=x, out=np.zeros_like(x), n=1001, base=3 * (what == "misaligned"), WHAT=what)
    assert (MERGE in both(near_miss, arguments, CUDA)[1].rewrites) == (what == "none")


@triton.jit
def wrapping(x, out, base):
    """Offsets pass 2^31 within the tile. Those that wrapped are masked."""
    at = base + 2 * tl.arange(0, 512)
    start = x - base.to(tl.int64)
    a, b = tl.load(start + at, at >= 0), tl.load(start + (at + 1), at >= 0)
    tl.store(out + tl.arange(0, 512), a - 2 * b)


@pytest.mark.once
def test_offsets_may_wrap(monkeypatch):
    always_ours(monkeypatch)
    arguments = dict(x=whole(1024), out=np.zeros(512, np.float32), base=2**31 - 592)
    assert ("read", "x", 16) in both(wrapping, arguments, CUDA)[1].widths


@triton.jit
def swap_through(source, alias, out):
    i = tl.arange(0, 512)
    a = tl.load(source + 2 * i)
    tl.store(alias + 2 * i + 1, a + 5)
    tl.store(out + 2 * i, tl.load(source + 2 * i + 1))


@pytest.mark.once
def test_disjoint_arguments_may_still_be_one_array(monkeypatch):
    always_ours(monkeypatch)
    x = whole(1024)
    arguments = dict(source=x, alias=x, out=np.zeros_like(x))
    monkeypatch.setenv("TRITON_EXT_DISJOINT", "swap_through")
    assert MERGE not in both(swap_through, arguments, CUDA)[1].rewrites
