"""A reverse scan takes about the shuffles of a forward one, and keeps stock's combining tree."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from support.against_stock import both_vendors, whole
from support.beside_stock import both, run
from support.fusion import fused_products
from support.guard import always_ours
from support.loop_rewrites import shipped
from triton_ext import host

MIRROR = "mirror-scans"


@triton.jit
def lopsided(a, b):
    """It is not associative, so its results show the whole tree."""
    return a * 3 + (b ^ 5)


@triton.jit
def affine(a, b, c, d):
    return a * c, b * c + d


@triton.jit
def scan(
    x, out, R: tl.constexpr, C: tl.constexpr, AXIS: tl.constexpr, HOW: tl.constexpr, REVERSE: tl.constexpr
):
    at = tl.arange(0, R)[:, None] * C + tl.arange(0, C)[None, :]
    tile = tl.load(x + at)
    if HOW == "sum":
        tile = tl.cumsum(tile, AXIS, reverse=REVERSE)
    elif HOW == "recurrence":
        tile = tl.associative_scan((tile | 1, tile.to(tl.int64)), AXIS, affine, reverse=REVERSE)[1]
    else:
        tile = tl.associative_scan(tile, AXIS, lopsided, reverse=REVERSE)
    tl.store(out + at, tile)


def arguments_for(shape, axis, how, dtype=np.int32, reverse=True):
    x = whole(*shape, dtype=dtype)
    return dict(x=x, out=np.zeros_like(x), R=shape[0], C=shape[1], AXIS=axis, HOW=how, REVERSE=reverse)


@both_vendors
@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [((16, 256), 1, np.float32), ((8, 512), 1, np.float16), ((64, 32), 0, np.float32)],
)
def test_it_takes_about_the_shuffles_of_a_forward_scan(monkeypatch, target, shape, axis, dtype):
    if host.RELEASE >= 309:
        # Its flips are cheap enough that the guard may call it a tie.
        always_ours(monkeypatch)
    stock, ours = both(scan, arguments_for(shape, axis, "sum", dtype), target)
    forward = run(scan, arguments_for(shape, axis, "sum", dtype, reverse=False), target, "stock")
    assert ours.counts.shuffles <= 1.25 * forward.counts.shuffles < stock.counts.shuffles


@both_vendors
@pytest.mark.parametrize(("shape", "axis"), [((1, 2048), 1), ((64, 4), 1), ((32, 64), 0)])
def test_an_unknown_combiner_gets_stocks_tree(monkeypatch, target, shape, axis):
    always_ours(monkeypatch)
    _, ours = both(scan, arguments_for(shape, axis, "lopsided"), target)
    assert MIRROR in ours.rewrites


@pytest.mark.once
@pytest.mark.parametrize("seed", range(2))
def test_a_recurrence_is_right_in_any_layout(seed):
    arguments = arguments_for((16, 64), seed % 2, "recurrence")
    both(scan, arguments, "cuda:90", "random", seed=seed)


@triton.jit
def compared(x, out, PRODUCT: tl.constexpr):
    at = tl.arange(0, 2048)
    if PRODUCT == "operand":
        scaled = tl.load(x + at) * 1.1
        tl.store(out + at, tl.where(tl.cumsum(scaled, 0, reverse=True) == scaled, 1.0, 0.0))
    else:
        decay = tl.cumprod(tl.load(x + at), 0, reverse=True)[None, :]
        tl.store(out + at[None, :], decay - tl.max(decay, 1)[:, None])


@pytest.mark.once
@pytest.mark.parametrize("product", ["operand", "result"])
def test_a_product_that_is_also_used_rounded_does_not_fuse(monkeypatch, product):
    always_ours(monkeypatch)
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    with layouts("cheapest"), shipped() as rewrites:
        assert not fused_products(compared, dict(x=whole(1), out=whole(1), PRODUCT=product), "cuda:90")
    assert MIRROR in rewrites


@pytest.mark.once
def test_it_is_left_alone_under_keep_order(monkeypatch):
    always_ours(monkeypatch)
    _, ours = both(scan, arguments_for((16, 256), 1, "sum", np.float32), "cuda:90", "keep-order")
    assert not ours.rewrites
