"""Block-scaled narrowing of a tile to four bits, with neighbours split apart and packed into bytes."""

import triton
import triton.language as tl


@triton.jit
def kernel(src, packed, scales, M: tl.constexpr, N: tl.constexpr, G: tl.constexpr):
    r = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    x = tl.load(src + r * N + tl.arange(0, N)[None, :]).to(tl.float32)
    groups = tl.reshape(x, (M, N // G, G))
    peak = tl.max(tl.abs(groups), 2, keep_dims=True) + 1e-6
    code = (groups * (7.0 / peak) + 8.0).to(tl.int32)
    even, odd = tl.split(tl.reshape(code, (M, N // 2, 2)))
    tl.store(packed + r * (N // 2) + tl.arange(0, N // 2)[None, :], (even | (odd << 4)).to(tl.uint8))
    tl.store(scales + r * (N // G) + tl.arange(0, N // G)[None, :], tl.reshape(peak, (M, N // G)))


CASE = dict(
    fn=kernel,
    signature={
        "src": "*bf16",
        "packed": "*u8",
        "scales": "*fp32",
        "M": "constexpr",
        "N": "constexpr",
        "G": "constexpr",
    },
    constexprs={"M": 64, "N": 128, "G": 32},
    num_warps=4,
    aligned=["src", "packed", "scales"],
)
