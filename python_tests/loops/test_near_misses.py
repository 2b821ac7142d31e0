"""Loops that look like a known chain, and whose answers other tiles would change, keep their tiles."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.kernels.arrays import blank
from examples.modes import layouts
from loops import chains as c
from loops.folding import Loop, fold
from loops.trial import cases, compile_ours, compile_pair
from support.against_stock import both_vendors, normal, whole
from support.fusion import fused_products
from support.guard import always_ours
from support.loop_rewrites import RETILE

INF = float("inf")
LENGTH, WIDTH = 700, 256


@triton.jit
def _two_zeros(shape: tl.constexpr, options: tl.constexpr):
    return tl.zeros(shape, tl.float32), tl.zeros(shape, tl.float32)


@triton.jit
def _kahan(state, x, index, mask, is_first, options: tl.constexpr):
    term = x - state[1]
    total = state[0] + term
    return total, (total - state[0]) - term


@triton.jit
def _both_sums(state, axis: tl.constexpr, options: tl.constexpr):
    return tl.sum(state[0], axis), tl.sum(state[1], axis)


@triton.jit
def _decay(state, x, index, mask, is_first, options: tl.constexpr):
    return (state[0] * 0.5 + x,)


@triton.jit
def _restart_at_outlier(state, x, index, mask, is_first, options: tl.constexpr):
    return (tl.where(x > 50.0, x, state[0] + x),)


@triton.jit
def _saturate(state, x, index, mask, is_first, options: tl.constexpr):
    return (tl.minimum(state[0] + x, 60.0),)


@triton.jit
def _skip_first(state, x, index, mask, is_first, options: tl.constexpr):
    return (tl.where(is_first, state[0], state[0] + x),)


@triton.jit
def _ones(shape: tl.constexpr, options: tl.constexpr):
    return (tl.full(shape, 1, tl.float32),)


@triton.jit
def _max_at_last(a, at_a, b, at_b):
    wins = (a > b) | ((a == b) & (at_a > at_b))
    return tl.where(wins, a, b), tl.where(wins, at_a, at_b)


@triton.jit
def _unless_less(best, at, x, index):
    return tl.where(x >= best, x, best), tl.where(x >= best, index, at)


@triton.jit
def _by_a_margin(best, at, x, index):
    return tl.where(x > best + 1.0, x, best), tl.where(x > best + 1.0, index, at)


@triton.jit
def _biased_sample(state, x, index, mask, is_first, options: tl.constexpr):
    mean, squares, count = state
    return mean + (x - mean) / (count + 1), squares + (x - mean) * (x - mean), count + 1


@triton.jit
def _clipped_sample(state, x, index, mask, is_first, options: tl.constexpr):
    return c.next_sample(state, tl.minimum(x, state[0] + 50.0), index, mask, is_first, options)


@triton.jit
def _stale_total(state, x, index, mask, is_first, options: tl.constexpr):
    top = c.larger(state[0], x)
    return top, state[1] + c.scale_or_one(x, top, c.exp)


@triton.jit
def _one_more_each_tile(state, x, index, mask, is_first, options: tl.constexpr):
    peak = tl.reduce(x, 1, c.larger)
    return c.merge_terms(state[0], state[1], peak, tl.sum(c.scale_or_one(x, peak[:, None], c.exp), 1) + 1.0)


@triton.jit
def _start_at_first(state, x, index, mask, is_first, options: tl.constexpr):
    return (tl.where(is_first, x, tl.maximum(state[0], x)),)


SUM, SOFTMAX = c.plain_sum(), c.softmax(c.larger, c.scale_or_one)
CHAINS = {
    "kahan": c.Chain(_two_zeros, _kahan, _both_sums, ()),
    "decay": SUM._replace(update=_decay),
    "threshold-on-the-input": SUM._replace(update=_restart_at_outlier),
    "threshold-on-the-state": SUM._replace(update=_saturate),
    "first-tile-skipped": SUM._replace(update=_skip_first),
    "sum-from-one": SUM._replace(start=_ones),
    "sum-of-maxima": c.extreme(c.larger, -INF)._replace(finish=SUM.finish),
    "ties-to-the-highest-index": c.arg_extreme(_max_at_last, _max_at_last, -INF, nowhere=-1),
    "ties-to-the-latest-tile": c.arg_extreme(_unless_less, c.max_at, -INF),
    "better-by-a-margin": c.arg_extreme(_by_a_margin, c.max_at, -INF),
    "biased-welford": c.welford(_biased_sample, c.merge_plainly),
    "clipped-welford": c.welford(_clipped_sample, c.merge_plainly),
    "softmax-without-rescaling": SOFTMAX._replace(update=_stale_total),
    "softmax-that-counts-tiles": c.row_softmax(_one_more_each_tile),
}


@cases(CHAINS, everywhere=["kahan"])
def test_an_unknown_chain_keeps_its_tiles(case, target):
    loop, x = (
        Loop(case, LENGTH, tile=(1, WIDTH), selects=case.update is not _one_more_each_tile),
        whole(8, LENGTH) * np.float32(30),
    )
    pair = compile_pair(fold, loop.arguments(x), target, num_warps=loop.warps)
    assert RETILE not in pair.rewrites
    stock, ours = pair.run(loop.arguments(x), len(x))
    np.testing.assert_allclose(ours["out"], stock["out"], rtol=1e-5)


@pytest.mark.once
def test_an_initial_value_that_the_first_iteration_drops_is_not_a_bound():
    chain = c.extreme(c.larger_number, -100_000, tl.int32)._replace(update=_start_at_first)
    arguments = Loop(chain, LENGTH).arguments(whole(4, LENGTH, dtype=np.int32) - 1_000_000)
    compile_pair(fold, arguments, "cuda:90", num_warps=2).assert_same_bits(arguments, 4)


@triton.jit
def alternate(x, out, n, WIDTH: tl.constexpr):
    is_odd = False
    for _ in range(0, n, WIDTH):
        is_odd = not is_odd
    first, second = tl.load(x + tl.arange(0, WIDTH)), tl.load(x + WIDTH + tl.arange(0, WIDTH))
    tl.store(out, tl.sum(tl.where(is_odd, first, second), 0))


@pytest.mark.once
def test_a_carried_scalar_is_no_chain():
    arguments = {"x": whole(2 * WIDTH), "out": blank(1), "n": 3 * WIDTH, "WIDTH": WIDTH}
    pair = compile_pair(alternate, arguments, "cuda:90")
    assert not pair.rewrites
    pair.assert_same_bits(arguments, 1)


@triton.jit
def twisted_sum(x, out, lanes, TWIST: tl.constexpr, N: tl.constexpr, WIDTH: tl.constexpr):
    lane = tl.arange(0, WIDTH)
    total = tl.zeros((WIDTH,), tl.float32)
    for start in range(0, N, WIDTH * 2 if TWIST == "gaps" else WIDTH):
        at = start + lane
        term = tl.load(x + at, at < N, other=0.0)
        if TWIST == "lane":
            term += lane
        if TWIST == "induction variable":
            term += start
        if TWIST == "lane in a mask":
            term = tl.where(lane < 100, term, 0.0)
        if TWIST == "load by lane":
            term += tl.load(x + lane)
        if TWIST == "store by lane":
            tl.store(lanes + lane, term)
        total += term
        if TWIST == "running totals stored":
            tl.store(lanes + at, total, at < N)
    if TWIST == "lanes stored":
        tl.store(lanes + lane, total)
    if TWIST == "lanes squared":
        total *= total
    if TWIST == "lanes weighted":
        total *= lane
    tl.store(out, tl.sum(total, 0))


def _twisted(twist):
    arrays = {"x": whole(LENGTH), "out": blank(1), "lanes": blank(LENGTH)}
    return arrays | {"TWIST": twist, "N": LENGTH, "WIDTH": WIDTH}


TWISTS = [
    *("lane", "induction variable", "lane in a mask", "load by lane", "store by lane", "gaps"),
    *("running totals stored", "lanes stored", "lanes squared", "lanes weighted"),
]


@cases({twist.replace(" ", "-"): twist for twist in [*TWISTS, "none"]}, everywhere=["lane"])
def test_a_loop_that_shows_its_tiles_keeps_them(case, target):
    pair = compile_pair(twisted_sum, _twisted(case), target, num_warps=2)
    assert (RETILE in pair.rewrites) == (case == "none")
    pair.assert_same_bits(_twisted(case), 1)


@triton.jit
def scaled_logits(x, out, scale, N: tl.constexpr, WIDTH: tl.constexpr):
    """If the select folded, `x * scale - top` would fuse and could exceed zero."""
    x, out = x + tl.program_id(0) * N, out + tl.program_id(0) * N
    top = tl.full((WIDTH,), c.LOWEST, tl.float32)
    for start in range(0, N, WIDTH):
        at = start + tl.arange(0, WIDTH)
        top = tl.maximum(top, tl.where(at < N, tl.load(x + at, at < N) * scale, c.LOWEST))
    peak = tl.max(top, 0)
    for start in range(0, N, WIDTH):
        at = start + tl.arange(0, WIDTH)
        tl.store(out + at, tl.where(at < N, tl.load(x + at, at < N) * scale, c.LOWEST) - peak, at < N)


@triton.jit
def scaled_online(x, out, scale, N: tl.constexpr, WIDTH: tl.constexpr):
    x, out = x + tl.program_id(0) * N, out + tl.program_id(0) * N
    top, total = tl.full((WIDTH,), c.LOWEST, tl.float32), tl.zeros((WIDTH,), tl.float32)
    for start in range(0, N, WIDTH):
        at = start + tl.arange(0, WIDTH)
        logit = tl.where(at < N, tl.load(x + at, at < N) * scale, c.LOWEST)
        higher = tl.maximum(top, logit)
        total = total * c.scale_or_zero(top, higher, c.exp) + c.scale_or_zero(logit, higher, c.exp)
        top = higher
    tl.store(out, tl.sum(total * c.scale_or_zero(top, tl.max(top, 0), c.exp), 0))


@triton.jit
def saved_logits(x, out, scale, N: tl.constexpr, WIDTH: tl.constexpr):
    """Memory rounds the product, and a register that stands in for it would not."""
    top = tl.full((WIDTH,), c.LOWEST, tl.float32)
    for start in range(0, N, WIDTH):
        at = start + tl.arange(0, WIDTH)
        logit = tl.load(x + at, at < N) * scale
        top = tl.where(at < N, tl.maximum(top, logit), top)
        tl.store(out + at, logit, at < N)
    peak = tl.max(top, 0)
    for start in range(0, N, WIDTH):
        at = start + tl.arange(0, WIDTH)
        tl.store(out + at, tl.load(out + at, at < N) - peak, at < N)


@both_vendors
@pytest.mark.once
# LLVM would unroll a short loop, and fold stock's select too.
@pytest.mark.parametrize(
    ("kernel", "length"), [(scaled_logits, 50_000), (saved_logits, 2000)], ids=["masked", "stored"]
)
def test_a_rounded_product_does_not_fuse_with_its_maximum(kernel, length, target, monkeypatch):
    always_ours(monkeypatch)
    monkeypatch.setenv("TRITON_EXT_DISJOINT", ".")
    arguments = {"x": blank(1), "out": blank(1), "scale": 0.3, "N": length, "WIDTH": WIDTH}
    for mode in ("stock", "cheapest"):
        with layouts(mode):
            assert fused_products(kernel, arguments, target, num_warps=2) == 0, mode


@pytest.mark.once
def test_a_masked_product_in_an_online_softmax_keeps_its_select():
    arguments = {"x": blank(1), "out": blank(1), "scale": 0.3, "N": 1104, "WIDTH": WIDTH}
    assert not compile_ours(scaled_online, arguments, "cuda:90", num_warps=2)[1]


@both_vendors
def test_keep_order_keeps_the_tiles_and_the_bits(target):
    loop, x = Loop(c.welford(c.first_or_next_sample, c.merge_plainly)), normal(8, 1500)
    assert RETILE in compile_ours(fold, loop.arguments(x), target, num_warps=2)[1]
    pair = compile_pair(fold, loop.arguments(x), target, "keep-order", num_warps=2)
    assert RETILE not in pair.rewrites
    pair.assert_same_bits(loop.arguments(x), len(x))
