"""Three-result reduce over a short strided axis, feeding five stores and two running averages."""

import triton
import triton.language as tl


@triton.jit
def merge(mu_a, sq_a, n_a, mu_b, sq_b, n_b):
    n = n_a + n_b
    share = tl.where(n == 0.0, 0.0, n_b / n)
    gap = mu_b - mu_a
    return mu_a + gap * share, sq_a + sq_b + gap * gap * n_a * share, n


@triton.jit
def kernel(
    part_mu,
    part_sq,
    part_n,
    old_var,
    old_mu,
    out_mu,
    out_sq,
    out_inv,
    new_var,
    new_mu,
    CH: tl.constexpr,
    PARTS: tl.constexpr,
    BC: tl.constexpr,
    BP: tl.constexpr,
):
    c = tl.program_id(0) * BC + tl.arange(0, BC)[:, None]
    p = tl.arange(0, BP)[None, :]
    c_ok = c < CH
    ok = (p < PARTS) & c_ok
    at = c + CH * p
    mus = tl.where(ok, tl.load(part_mu + at, ok, other=0.0), 0.0)
    sqs = tl.where(ok, tl.load(part_sq + at, ok, other=0.0), 0.0)
    ns = tl.where(ok, tl.load(part_n + at, ok, other=0.0), 0.0)
    prev_var = tl.load(old_var + c, c_ok)
    prev_mu = tl.load(old_mu + c, c_ok)
    mu1, sq1, _n1 = tl.reduce((mus, sqs, ns), 1, merge)
    mu = mu1[:, None]
    sq = sq1[:, None]
    var = sq / 4096.0
    tl.store(out_inv + c, tl.math.rsqrt(var + 1e-5), c_ok)
    tl.store(new_var + c, var * 0.1 + prev_var * 0.9, c_ok)
    tl.store(new_mu + c, mu * 0.1 + prev_mu * 0.9, c_ok)
    tl.store(out_mu + c, mu, c_ok)
    tl.store(out_sq + c, sq, c_ok)


CASE = dict(
    fn=kernel,
    signature={
        "part_mu": "*fp32",
        "part_sq": "*fp32",
        "part_n": "*fp32",
        "old_var": "*fp32",
        "old_mu": "*fp32",
        "out_mu": "*fp32",
        "out_sq": "*fp32",
        "out_inv": "*fp32",
        "new_var": "*fp32",
        "new_mu": "*fp32",
        "CH": "constexpr",
        "PARTS": "constexpr",
        "BC": "constexpr",
        "BP": "constexpr",
    },
    constexprs={"CH": 128, "PARTS": 3, "BC": 128, "BP": 4},
    num_warps=4,
    aligned=[
        "part_mu",
        "part_sq",
        "part_n",
        "old_var",
        "old_mu",
        "out_mu",
        "out_sq",
        "out_inv",
        "new_var",
        "new_mu",
    ],
)
