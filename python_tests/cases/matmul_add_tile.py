"""Matmul whose accumulator is added to a loaded half-precision tile and narrowed before the store."""

import triton
import triton.language as tl


@triton.jit
def kernel(a, b, extra, dst, depth, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m = tl.arange(0, BM)[:, None]
    n = tl.arange(0, BN)[None, :]
    k = tl.arange(0, BK)
    acc = tl.zeros((BM, BN), tl.float32)
    for start in range(0, depth, BK):
        x = tl.load(a + m * depth + start + k[None, :])
        w = tl.load(b + (start + k[:, None]) * BN + n)
        acc = tl.dot(x, w, acc)
    acc += tl.load(extra + m * BN + n).to(tl.float32)
    tl.store(dst + m * BN + n, acc.to(tl.float16))


CASE = dict(
    fn=kernel,
    signature={
        "a": "*fp16",
        "b": "*fp16",
        "extra": "*fp16",
        "dst": "*fp16",
        "depth": "i32",
        "BM": "constexpr",
        "BN": "constexpr",
        "BK": "constexpr",
    },
    constexprs={"BM": 128, "BN": 256, "BK": 32},
    num_warps=8,
    aligned=["a", "b", "extra", "dst", "depth"],
)
