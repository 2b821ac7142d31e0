"""One small volatile load broadcast once along rows and once along columns."""

import triton
import triton.language as tl


@triton.jit
def kernel(flags, src, by_row, by_col, N: tl.constexpr):
    i = tl.arange(0, N)
    f = tl.load(flags + i, volatile=True)
    at = i[:, None] * N + i[None, :]
    x = tl.load(src + at)
    tl.store(by_row + at, x * f[:, None])
    tl.store(by_col + at, x * f[None, :])


CASE = dict(
    fn=kernel,
    signature={"flags": "*fp32", "src": "*fp32", "by_row": "*fp32", "by_col": "*fp32", "N": "constexpr"},
    constexprs={"N": 32},
    num_warps=4,
    aligned=["flags", "src", "by_row", "by_col"],
)
