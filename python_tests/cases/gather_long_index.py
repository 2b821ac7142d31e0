"""Gather along rows from a narrow tile with an index tile that is longer than the source on that axis."""

import triton
import triton.language as tl


@triton.jit
def kernel(table, picks, dst, R: tl.constexpr, SRC: tl.constexpr, OUT: tl.constexpr):
    r = tl.arange(0, R)[:, None]
    values = tl.load(table + r * SRC + tl.arange(0, SRC)[None, :])
    at = r * OUT + tl.arange(0, OUT)[None, :]
    which = tl.load(picks + at) & (SRC - 1)
    tl.store(dst + at, tl.gather(values, which, 1))


CASE = dict(
    fn=kernel,
    signature={
        "table": "*fp32",
        "picks": "*i32",
        "dst": "*fp32",
        "R": "constexpr",
        "SRC": "constexpr",
        "OUT": "constexpr",
    },
    constexprs={"R": 4, "SRC": 4, "OUT": 256},
    num_warps=4,
    aligned=["table", "picks", "dst"],
)
