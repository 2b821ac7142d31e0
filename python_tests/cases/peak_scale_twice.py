"""Tile divided twice by its row maximum as a column, with one quotient stored and the other summed."""

import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, sums, M: tl.constexpr, N: tl.constexpr):
    r = tl.arange(0, M)
    at = r[:, None] * N + tl.arange(0, N)[None, :]
    x = tl.load(src + at)
    s = tl.reshape(tl.max(tl.abs(x), 1), (M, 1))
    once = x / s
    twice = once / s
    tl.store(dst + at, once)
    tl.store(sums + r, tl.sum(twice, 1))


CASE = dict(
    fn=kernel,
    signature={"src": "*fp32", "dst": "*fp32", "sums": "*fp32", "M": "constexpr", "N": "constexpr"},
    constexprs={"M": 16, "N": 256},
    num_warps=4,
    aligned=["src", "dst", "sums"],
)
