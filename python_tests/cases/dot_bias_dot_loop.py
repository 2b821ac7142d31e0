"""Loop of two chained dots with an outer product of two loaded vectors added between them."""

import triton
import triton.language as tl


@triton.jit
def kernel(a, b, c, u, v, dst, rounds, N: tl.constexpr):
    i = tl.arange(0, N)
    at = i[:, None] * N + i[None, :]
    state = tl.load(a + at)
    w1 = tl.load(b + at)
    w2 = tl.load(c + at)
    for step in range(rounds):
        mid = tl.dot(state, w1)
        mid += tl.load(u + step * N + i)[:, None] * tl.load(v + step * N + i)[None, :]
        state = tl.dot(mid.to(tl.float16), w2).to(tl.float16)
    tl.store(dst + at, state)


CASE = dict(
    fn=kernel,
    signature={
        "a": "*fp16",
        "b": "*fp16",
        "c": "*fp16",
        "u": "*fp32",
        "v": "*fp32",
        "dst": "*fp16",
        "rounds": "i32",
        "N": "constexpr",
    },
    constexprs={"N": 128},
    num_warps=4,
    aligned=["a", "b", "c", "u", "v", "dst"],
)
