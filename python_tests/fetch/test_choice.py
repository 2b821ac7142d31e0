"""Which loops fetch ahead, and on which grids."""

import numpy as np
import pytest
import triton
import triton.language as tl

from fetch import walks
from fetch.trial import FETCH_AHEAD, compile_ours, compile_pair
from support.against_stock import both_vendors, normal
from support.guard import always_fetching
from triton_ext.compiler import fetching
from triton_ext.host.assembly import Assembler

WIDTH = 1008
MULTIPROCESSORS = 132


def keeping_order(monkeypatch):
    monkeypatch.setenv("TRITON_EXT_KEEP_ORDER", "1")


def norm_arguments(rows, share):
    x, dy = (normal(rows, WIDTH, dtype=np.float16, seed=seed) for seed in (1, 2))
    arrays = {"x": x, "dy": dy, "w": x[0].copy(), "rstd": normal(rows), "dx": dy}
    sizes = {"rows": rows, "share": share, "width": WIDTH, "BLOCK": 1024}
    return arrays | {"dw": normal(-(-rows // share), WIDTH)} | sizes


@both_vendors
def test_a_norm_backward_fetches_ahead_in_place_and_keeps_its_bits(target):
    arguments = norm_arguments(19, 7)
    pair = compile_pair(walks.norm_backward, arguments, target, keeping_order)
    assert pair.fetches_ahead(arguments, "dx", programs=3)
    assert ("async_copy" in pair.ours.ttgir) == target.startswith("cuda")


@triton.jit
def near_miss(x, y, flags, n, CASE: tl.constexpr):
    col, link = tl.arange(0, 256), 0
    for row in range(n):
        ready = tl.load(flags, volatile=True) if CASE == "poll first" else 0
        at = link if CASE == "load through a load" else row
        if CASE == "load under a branch":
            value = col
            if tl.load(flags) > 0:
                value = tl.load(x + at * 256 + col)
        else:
            value = tl.load(x + at * 256 + col, volatile=CASE == "volatile load")
        link = tl.sum(value)
        if CASE == "acquire":
            tl.atomic_add(flags, 1, sem="acquire")
        if CASE == "used atomic":
            value += tl.atomic_add(flags, 1, sem="relaxed")
        if CASE == "poll":
            value += tl.load(flags, cache_modifier=".cv")
        if CASE == "spin":
            while tl.load(flags, volatile=True) < row:
                pass
        if CASE == "assertion":
            tl.device_assert(link > 0)
        if CASE == "assembly":
            tl.inline_asm_elementwise("mov.u32 $0, %clock;", "=r", [], tl.int32, False, 1)
        tl.store(y + (link if CASE == "store through a load" else row) * 256 + col, value - link + ready)


@triton.jit
def sweep(x, y, flags, n, CASE: tl.constexpr):
    for start in range(0, n, 256):
        at = tl.program_id(0) * n + start + tl.arange(0, 256)
        tl.store(y + at, tl.load(x + at) + 1)


@triton.jit
def product_ahead(x, y, flags, n, CASE: tl.constexpr):
    col, first = tl.arange(0, 256), tl.program_id(0) * 5
    total = tl.load(flags + col).to(tl.float32) * 0.3
    for row in range(first, first + 5 if CASE == "five rows" else n):
        total += tl.load(x + row * 256 + col).to(tl.float32)
        tl.store(y + row * 256 + col, total)


MISSES = (
    "load through a load",
    "load under a branch",
    "volatile load",
    "acquire",
    "used atomic",
    "poll",
    "poll first",
    "spin",
    "assertion",
    "assembly",
    "store through a load",
)


@pytest.mark.once
@pytest.mark.parametrize(
    ("kernel", "case"),
    [
        (near_miss, "none"),
        (product_ahead, "none"),
        (product_ahead, "five rows"),
        (sweep, "one row"),
        *((near_miss, case) for case in MISSES),
    ],
)
def test_a_loop_that_could_tell_is_left_alone(monkeypatch, kernel, case):
    always_fetching(monkeypatch)
    arrays = {name: np.zeros(256, np.int32) for name in ("x", "y", "flags")}
    arguments = arrays | {"n": 16, "CASE": case}
    rewrites = compile_ours(kernel, arguments, "cuda:90", debug=case == "assertion", sanitize_overflow=False)[
        1
    ]
    assert (FETCH_AHEAD in rewrites) == (case == "none")


@triton.jit
def polynomials(x, y, rows, TERMS: tl.constexpr):
    col = tl.arange(0, 128)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        value, result = tl.load(x + row * 128 + col), tl.zeros((128,), tl.float32)
        for term in tl.static_range(TERMS):
            result = result * value + term
        tl.store(y + row * 128 + col, result)


@pytest.mark.once
def test_a_loop_that_is_bound_by_issue_fetches_only_on_a_small_grid(monkeypatch):
    limits, find = [], fetching.blocks_that_gain
    monkeypatch.setattr(fetching, "blocks_that_gain", lambda *both: limits.append(find(*both)) or limits[-1])
    arguments = {"x": normal(16, 128) / 9, "y": normal(16, 128), "rows": 16, "TERMS": 900}
    pair = compile_pair(polynomials, arguments, "cuda:90", lambda _: None)
    assert pair.fetches_ahead(arguments, "y", programs=2)
    assert f"arith.constant {limits[0] * MULTIPROCESSORS} : i32" in pair.ours.ttgir


@pytest.mark.once
def test_a_small_loop_that_is_bound_by_issue_cannot_afford_the_test(monkeypatch):
    arguments = {"x": normal(16, 128), "y": normal(16, 128), "rows": 16, "TERMS": 100}
    assert FETCH_AHEAD not in compile_ours(polynomials, arguments, "cuda:90")[1]
    monkeypatch.setattr(fetching, "affords_test", lambda _: True)
    assert FETCH_AHEAD in compile_ours(polynomials, arguments, "cuda:90")[1]


@triton.jit
def first_program(x, y, scales, n, MODIFIER: tl.constexpr):
    if tl.program_id(0) > 0:
        return
    col = tl.arange(0, 512)
    for row in range(n):
        scale = tl.load(scales + row, cache_modifier=MODIFIER)
        value = tl.load(x + row * 512 + col, cache_modifier=MODIFIER) * scale
        tl.store(y + row * 512 + col, value - tl.max(value))


def first_arguments(rows, modifier=""):
    arrays = {"x": normal(rows, 512), "y": normal(rows, 512), "scales": normal(rows)}
    return arrays | {"n": rows, "MODIFIER": modifier}


@pytest.mark.once
def test_a_short_loop_on_a_large_grid_skips_the_test_of_addresses():
    pair, few = compile_pair(first_program, first_arguments(4), "cuda:90"), 2 * MULTIPROCESSORS
    assert pair.fetches_ahead(first_arguments(4), "y", programs=few)
    assert not pair.fetches_ahead(first_arguments(4), "y", programs=few + 1)
    assert pair.fetches_ahead(first_arguments(33), "y", programs=few + 1)


@pytest.mark.parametrize("modifier", ["", ".cg"])
def test_a_load_that_bypasses_l1_is_not_copied_through_it(modifier):
    arguments = first_arguments(5, modifier)
    pair = compile_pair(first_program, arguments, "cuda:90")
    assert pair.fetches_ahead(arguments, "y")
    # Only the scalar is too narrow for a copy that bypasses it.
    assert ("tt.unsplat" in pair.ours.ttgir) == (not modifier)
    assert "async_copy" in pair.ours.ttgir


@pytest.mark.once
def test_the_old_loop_keeps_its_resident_blocks(monkeypatch):
    """The fetching loop is said to take twice the registers, unless they are limited."""
    real = Assembler.registers

    def greedy(self, ttgir, *rest):
        found = real(self, ttgir, *rest)
        is_free = "async_copy" in ttgir and "ttg.maxnreg" not in ttgir
        return found._replace(used=2 * found.used) if is_free else found

    monkeypatch.setattr(Assembler, "registers", greedy)
    program, rewrites = compile_ours(walks.norm_backward, norm_arguments(19, 7), "cuda:90")
    assert FETCH_AHEAD in rewrites
    assert "ttg.maxnreg" in program.ttgir


@triton.jit
def two_products(x, y, rows, SHARED: tl.constexpr):
    col = tl.arange(0, 256)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        first, second = tl.load(x + row * 512 + col) * 0.3, tl.load(x + row * 512 + 256 + col) * 0.7
        tl.store(y + row * 256 + col, first + second, first < second if SHARED else None)


@pytest.mark.once
@pytest.mark.parametrize(
    ("is_shared", "keeps_order", "fuses", "fetches"),
    [
        (False, False, True, True),
        (True, False, True, False),
        (False, True, True, False),
        (False, True, False, True),
    ],
)
def test_no_fetch_picks_which_product_fuses_where_that_shows(
    monkeypatch, is_shared, keeps_order, fuses, fetches
):
    always_fetching(monkeypatch)
    if keeps_order:
        keeping_order(monkeypatch)
    arguments = {"x": normal(16, 512), "y": normal(16, 256), "rows": 16, "SHARED": is_shared}
    rewrites = compile_ours(two_products, arguments, "cuda:90", enable_fp_fusion=fuses)[1]
    assert (FETCH_AHEAD in rewrites) == fetches
