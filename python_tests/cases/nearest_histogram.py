"""Dot followed by a row argmin whose indices feed a masked histogram."""

import triton
import triton.language as tl


@triton.jit
def kernel(points, centres, labels, counts, valid, P: tl.constexpr, C: tl.constexpr, D: tl.constexpr):
    p = tl.arange(0, P)
    c = tl.arange(0, C)
    d = tl.arange(0, D)[None, :]
    x = tl.load(points + p[:, None] * D + d)
    m = tl.load(centres + c[:, None] * D + d)
    near = tl.argmin(tl.dot(x, tl.trans(m)), 1)
    tl.store(labels + p, near, p < valid)
    tl.store(counts + c, tl.load(counts + c) + tl.histogram(near, C, mask=p < valid))


CASE = dict(
    fn=kernel,
    signature={
        "points": "*fp16",
        "centres": "*fp16",
        "labels": "*i32",
        "counts": "*i32",
        "valid": "i32",
        "P": "constexpr",
        "C": "constexpr",
        "D": "constexpr",
    },
    constexprs={"P": 128, "C": 32, "D": 32},
    num_warps=4,
    aligned=["points", "centres", "labels", "counts"],
)
