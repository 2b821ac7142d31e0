"""Three carried statistics updated in a loop, merged by a three-result reduce and reused in a second loop."""

import triton
import triton.language as tl


@triton.jit
def merge(mu_a, sq_a, n_a, mu_b, sq_b, n_b):
    n = n_a + n_b
    share = tl.where(n == 0.0, 0.0, n_b / n)
    gap = mu_b - mu_a
    return mu_a + gap * share, sq_a + sq_b + gap * gap * n_a * share, n


@triton.jit
def kernel(src, gain, dst, out_mu, width, M: tl.constexpr, N: tl.constexpr):
    r = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    c = tl.arange(0, N)[None, :]
    mu = tl.zeros((M, N), tl.float32)
    sq = tl.zeros((M, N), tl.float32)
    n = tl.zeros((M, N), tl.float32)
    for start in range(0, width, N):
        ok = start + c < width
        x = tl.load(src + r * width + start + c, ok, other=0.0).to(tl.float32)
        gap = x - mu
        n_next = n + 1.0
        mu_next = mu + gap / n_next
        sq = tl.where(ok, sq + gap * (x - mu_next), sq)
        mu = tl.where(ok, mu_next, mu)
        n = tl.where(ok, n_next, n)
    mean, spread, _seen = tl.reduce((mu, sq, n), 1, merge)
    tl.store(out_mu + r, mean[:, None])
    inv = tl.math.rsqrt(spread[:, None] / width + 1e-5)
    for start in range(0, width, N):
        ok = start + c < width
        x = tl.load(src + r * width + start + c, ok, other=0.0).to(tl.float32)
        g = tl.load(gain + start + c, ok, other=0.0)
        tl.store(dst + r * width + start + c, ((x - mean[:, None]) * inv * g).to(tl.bfloat16), ok)


CASE = dict(
    fn=kernel,
    signature={
        "src": "*bf16",
        "gain": "*fp32",
        "dst": "*bf16",
        "out_mu": "*fp32",
        "width": "i32",
        "M": "constexpr",
        "N": "constexpr",
    },
    constexprs={"M": 8, "N": 256},
    num_warps=4,
    aligned=["src", "gain", "dst", "out_mu", "width"],
)
