"""The checker follows each element through splits, joins, transposes, gathers and scans."""

import pytest
import triton
import triton.language as tl

from check.test_checker_loops import difference

pytestmark = pytest.mark.once


@triton.jit
def pairs(src, dst, n, FORM: tl.constexpr):
    i, both = tl.arange(0, 64), tl.arange(0, 128)
    if FORM == "written":
        a, b = tl.load(src + 2 * i), tl.load(src + 2 * i + 1)
        tl.store(dst + 2 * i, a - b)
        tl.store(dst + 2 * i + 1, a)
    else:
        a, b = tl.split(tl.reshape(tl.load(src + both), (64, 2)))
        if FORM == "wrong":
            a, b = b, a
        tl.store(dst + both, tl.interleave(a - b, a))


@triton.jit
def permutation(src, dst, n, FORM: tl.constexpr):
    i = tl.arange(0, 64)
    x = tl.load(src + i)
    if FORM == "written":
        tl.store(dst + i % 8 * 8 + i // 8 % 2 * 4 + i // 16, x)
    else:
        digits = tl.reshape(x, (4, 2, 8))
        tl.store(
            dst + i, tl.ravel(tl.permute(digits, 2, 0 if FORM == "wrong" else 1, 1 if FORM == "wrong" else 0))
        )


@triton.jit
def suffixes(src, dst, n, FORM: tl.constexpr):
    rows, at = tl.arange(0, 16)[:, None], tl.arange(0, 16)[:, None] * 4 + tl.arange(0, 4)[None, :]
    x, flipped = tl.load(src + at), tl.broadcast_to((14 if FORM == "wrong" else 15) ^ rows, (16, 4))
    if FORM == "written":
        tl.store(dst + at, tl.cumsum(x, 0, reverse=True))
    else:
        tl.store(dst + at, tl.gather(tl.cumsum(tl.gather(x, flipped, 0), 0), flipped, 0))


@pytest.mark.parametrize("kernel", [pairs, permutation, suffixes])
def test_it_accepts_the_right_rewrite_and_rejects_a_wrong_one(kernel):
    assert difference(kernel, "right") is None
    assert "instead of" in difference(kernel, "wrong")
