"""Four random words joined in a tree, cut into bytes and flattened to mask a contiguous load."""

import triton
import triton.language as tl


@triton.jit
def kernel(src, dst, seed, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    a, b, c, d = tl.randint4x(seed, i)
    words = tl.join(tl.join(a, b), tl.join(c, d))
    halves = tl.join(words & 0xFFFF, words >> 16)
    noise = tl.reshape(tl.join(halves & 0xFF, halves >> 8), (16 * N,))
    at = tl.program_id(0) * 16 * N + tl.arange(0, 16 * N)
    tl.store(dst + at, tl.where(noise > 25, tl.load(src + at), 0.0))


CASE = dict(
    fn=kernel,
    signature={"src": "*fp16", "dst": "*fp16", "seed": "i32", "N": "constexpr"},
    constexprs={"N": 256},
    num_warps=4,
    aligned=["src", "dst"],
)
