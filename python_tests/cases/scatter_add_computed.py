"""Contiguous load scaled and added atomically at four positions computed from the lane number."""

import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, W: tl.constexpr, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    g = tl.load(src + i)
    fy = (i // W).to(tl.float32) * 0.37
    fx = (i % W).to(tl.float32) * 0.37
    y0 = fy.to(tl.int32)
    x0 = fx.to(tl.int32)
    ty = fy - y0.to(tl.float32)
    tx = fx - x0.to(tl.float32)
    corner = dst + y0 * W + x0
    tl.atomic_add(corner, g * (1 - ty) * (1 - tx), sem="relaxed")
    tl.atomic_add(corner + 1, g * (1 - ty) * tx, sem="relaxed")
    tl.atomic_add(corner + W, g * ty * (1 - tx), sem="relaxed")
    tl.atomic_add(corner + W + 1, g * ty * tx, sem="relaxed")


CASE = dict(
    fn=kernel,
    signature={"src": "*fp32", "dst": "*fp32", "W": "constexpr", "N": "constexpr"},
    constexprs={"W": 96, "N": 1024},
    num_warps=4,
    aligned=["src", "dst"],
)
