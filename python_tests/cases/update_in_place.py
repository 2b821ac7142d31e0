"""A vector that is read, overwritten in place and broadcast: every warp must see the old value."""

import triton
import triton.language as tl


@triton.jit
def kernel(state, src, dst, N: tl.constexpr):
    i = tl.arange(0, N)
    old = tl.load(state + i)
    tl.store(state + i, old + 1)
    at = i[:, None] * N + i[None, :]
    tl.store(dst + at, tl.load(src + at) * old[None, :])


CASE = dict(
    fn=kernel,
    signature={"state": "*fp32", "src": "*fp32", "dst": "*fp32", "N": "constexpr"},
    constexprs={"N": 128},
    num_warps=4,
    aligned=["state", "src", "dst"],
)
