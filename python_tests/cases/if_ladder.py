"""Long unrolled ladder of conditionals that each update one carried tensor."""

import triton
import triton.language as tl


@triton.jit
def kernel(scores, seen, drafts, dst, used, N: tl.constexpr, RUNGS: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    x = tl.load(scores + i).to(tl.float32)
    hits = tl.load(seen + i)
    extra = tl.zeros((N,), tl.int32)
    for rung in tl.static_range(RUNGS):
        if rung < used:
            extra += (i == tl.load(drafts + rung)).to(tl.int32)
    hits += extra
    tl.store(dst + i, tl.where(hits > 0, x * 0.8, x) - 0.1 * hits)


CASE = dict(
    fn=kernel,
    signature={
        "scores": "*fp16",
        "seen": "*i32",
        "drafts": "*i32",
        "dst": "*fp32",
        "used": "i32",
        "N": "constexpr",
        "RUNGS": "constexpr",
    },
    constexprs={"N": 1024, "RUNGS": 32},
    num_warps=4,
    aligned=["scores", "seen", "drafts", "dst"],
)
