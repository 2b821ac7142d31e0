"""Half-precision tile widened, reduced to a value and an index, and only the index stored as a column."""

import triton
import triton.language as tl


@triton.jit
def pick(va, ia, vb, ib):
    left = (va > vb) | ((va == vb) & (ia < ib))
    return tl.where(left, va, vb), tl.where(left, ia, ib)


@triton.jit
def kernel(src, dst, M: tl.constexpr, N: tl.constexpr):
    r = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    c = tl.arange(0, N)[None, :]
    x = tl.load(src + r * N + c).to(tl.float32)
    _best, where = tl.reduce((x, tl.broadcast_to(c, (M, N))), 1, pick)
    tl.store(dst + r, where[:, None])


CASE = dict(
    fn=kernel,
    signature={"src": "*fp16", "dst": "*i32", "M": "constexpr", "N": "constexpr"},
    constexprs={"M": 128, "N": 16},
    num_warps=4,
    aligned=["src", "dst"],
)
