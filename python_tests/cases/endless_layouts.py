"""A loop adds its own transpose to a tile of fewer elements than threads. Stock's pass never ends on it."""

import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, steps, N: tl.constexpr):
    tile = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    x = tl.load(src + tile)
    for _ in range(steps):
        x += tl.trans(x)
    tl.store(dst + tile, x)


CASE = dict(
    fn=kernel,
    signature={"src": "*i32", "dst": "*i32", "steps": "i32", "N": "constexpr"},
    constexprs={"N": 8},
    num_warps=4,
    aligned=["src", "dst"],
)
