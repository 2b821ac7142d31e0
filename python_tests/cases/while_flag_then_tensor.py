"""While loop that carries its exit flag ahead of a tensor, so it has fewer results than carried values."""

import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, limit, N: tl.constexpr):
    i = tl.arange(0, N)
    again = limit > 0.0
    total = tl.zeros((N,), tl.float32)
    while again:
        x = tl.load(src + i)
        again = tl.max(total, 0) < limit
        total += tl.abs(x) + 1.0
    tl.store(dst + i, total)


CASE = dict(
    fn=kernel,
    signature={"src": "*fp32", "dst": "*fp32", "limit": "fp32", "N": "constexpr"},
    constexprs={"N": 1024},
    num_warps=4,
    aligned=["src", "dst"],
)
