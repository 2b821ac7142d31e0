"""Dot accumulator carried through a while loop that adds loaded partial tiles to it."""

import triton
import triton.language as tl


@triton.jit
def kernel(a, b, partial, dst, peers, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    acc = tl.dot(tl.load(a + at), tl.load(b + at))
    peer = tl.program_id(0) + 1
    while peer < peers:
        acc += tl.load(partial + peer * N * N + at)
        peer += 1
    tl.store(dst + at, acc)


CASE = dict(
    fn=kernel,
    signature={
        "a": "*fp16",
        "b": "*fp16",
        "partial": "*fp32",
        "dst": "*fp32",
        "peers": "i32",
        "N": "constexpr",
    },
    constexprs={"N": 64},
    num_warps=4,
    aligned=["a", "b", "partial", "dst"],
)
