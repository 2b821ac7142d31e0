"""Two-result reduce over all axes, of keys stored by rows and payloads stored by columns."""

import triton
import triton.language as tl


@triton.jit
def larger(key_a, payload_a, key_b, payload_b):
    first = key_a > key_b
    return tl.where(first, key_a, key_b), tl.where(first, payload_a, payload_b)


@triton.jit
def kernel(keys, payloads, out, N: tl.constexpr):
    row = tl.arange(0, N)[:, None]
    col = tl.arange(0, N)[None, :]
    _, payload = tl.reduce((tl.load(keys + row * N + col), tl.load(payloads + row + col * N)), None, larger)
    tl.store(out, payload)


CASE = dict(
    fn=kernel,
    signature={"keys": "*fp32", "payloads": "*fp32", "out": "*fp32", "N": "constexpr"},
    constexprs={"N": 32},
    num_warps=4,
    aligned=["keys", "payloads", "out"],
)
