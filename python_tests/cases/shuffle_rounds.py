"""Unrolled rounds that each add two reshaped and permuted copies of a vector back onto it."""

import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, N: tl.constexpr, ROUNDS: tl.constexpr):
    i = tl.arange(0, N)
    x = tl.load(src + i)
    for k in tl.static_range(ROUNDS):
        x += tl.reshape(tl.trans(tl.reshape(x, (2 << (k % 3), N // (2 << (k % 3))))), (N,))
        x += tl.reshape(tl.permute(tl.reshape(x, (N // 4, 2, 2)), (0, 2, 1)), (N,))
    tl.store(dst + i, x)


CASE = dict(
    fn=kernel,
    signature={"src": "*fp32", "dst": "*fp32", "N": "constexpr", "ROUNDS": "constexpr"},
    constexprs={"N": 1024, "ROUNDS": 10},
    num_warps=4,
    aligned=["src", "dst"],
)
