"""Running sum down a one-wide column, broadcast over a tile that is contiguous along the scanned axis."""

import triton
import triton.language as tl


@triton.jit
def kernel(gate, src, dst, N: tl.constexpr):
    r = tl.arange(0, N)[:, None]
    c = tl.arange(0, N)[None, :]
    decay = tl.cumsum(tl.load(gate + r), 0)
    tl.store(dst + r * N + c, decay * tl.load(src + r * N + c))


CASE = dict(
    fn=kernel,
    signature={"gate": "*fp32", "src": "*fp32", "dst": "*fp32", "N": "constexpr"},
    constexprs={"N": 64},
    num_warps=4,
    aligned=["gate", "src", "dst"],
)
