"""Loop whose index load is constant along the axis on which the dependent table load is contiguous."""

import triton
import triton.language as tl


@triton.jit
def kernel(ids, table, dst, count, BX: tl.constexpr, STEP: tl.constexpr, WIDTH: tl.constexpr):
    x = tl.program_id(0) * BX + tl.arange(0, BX)[:, None]
    k = tl.arange(0, STEP)[None, :]
    acc = tl.zeros((BX, STEP), tl.float32)
    for start in range(0, count, STEP):
        ok = start + k < count
        row = tl.load(ids + (x // WIDTH) * count + start + k, ok, other=0)
        acc += tl.load(table + row * WIDTH + x % WIDTH, ok, other=0.0)
    tl.store(dst + x, tl.sum(acc, 1)[:, None])


CASE = dict(
    fn=kernel,
    signature={
        "ids": "*i64",
        "table": "*fp32",
        "dst": "*fp32",
        "count": "i32",
        "BX": "constexpr",
        "STEP": "constexpr",
        "WIDTH": "constexpr",
    },
    constexprs={"BX": 128, "STEP": 128, "WIDTH": 128},
    num_warps=8,
    aligned=["ids", "table", "dst", "count"],
)
