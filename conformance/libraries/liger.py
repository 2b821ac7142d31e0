"""Liger Kernel. Most of its backward passes overwrite the gradient that they are given."""

from typing import Any

import torch
from torch.nn import functional

from . import cases
from .cases import (
    DOT,
    EPSILON,
    HEAD,
    LOGITS,
    MATRIX,
    ROWS,
    VECTOR,
    WIDTH,
    WORDS,
    Case,
    fixed,
    labels,
    learned,
    then,
)

_LOG_P = learned(ROWS, WORDS, through=cases.log_probabilities)
_Q = fixed(ROWS, WORDS, through=cases.probabilities)
_TEACHER = fixed(ROWS, WIDTH), fixed(WORDS, WIDTH, through=cases.small)
_HEADS = learned(1, 2, 24, 32)


def _jensen_shannon(log_p: Any, log_q: Any) -> Any:
    log_mean = ((log_p.exp() + log_q.exp()) / 2).log()
    return sum((side.exp() * (side - log_mean)).sum() for side in (log_p, log_q)) / (2 * ROWS)


def _sparsemax(x: Any) -> Any:
    """The threshold is the largest of those that the leading runs of the sorted row propose."""
    proposed = (x.sort(descending=True).values.cumsum(-1) - 1) / torch.arange(1, x.size(-1) + 1)
    return (x - proposed.amax(-1, keepdim=True)).relu()


def _rope(function: Any, q: Any, k: Any, angles: Any) -> Any:
    both_halves = angles.tile(2)
    return function(q, k, both_halves.cos(), both_halves.sin())


def _near_attention(q: Any, k: Any, v: Any) -> Any:
    places = torch.arange(q.size(2))
    return functional.scaled_dot_product_attention(q, k, v, (places[:, None] - places).abs() <= 3)


def _multi_token_attention(scores: Any, weight: Any) -> Any:
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    padded = functional.pad(scores.masked_fill(future, -1e9).softmax(-1), (1, 1, 2, 0))
    return functional.conv2d(padded, weight).tril()


def _over_depth(blocks: Any, query: Any, weight: Any) -> Any:
    return ((cases.rms_norm(blocks, weight) @ query).softmax(0)[..., None] * blocks).sum(0)


_CASES = (
    Case("rms_norm", (MATRIX, VECTOR), cases.rms_norm, then(EPSILON)),
    Case("layer_norm", (MATRIX, VECTOR, VECTOR), cases.layer_norm, then(EPSILON)),
    Case(
        "fused_add_rms_norm",
        (MATRIX, MATRIX, VECTOR),
        lambda x, residual, weight: (cases.rms_norm(x + residual, weight), x + residual),
        then(EPSILON),
    ),
    Case(
        "modulated_rms_norm",
        (MATRIX, VECTOR, MATRIX, MATRIX),
        lambda x, weight, scale, shift: cases.rms_norm(x, weight) * (1 + scale) + shift,
        then(EPSILON),
    ),
    Case(
        "group_norm",
        (learned(2, 6, 50), learned(6), learned(6)),
        lambda x, weight, bias: functional.group_norm(x, 3, weight, bias, EPSILON),
        then(6, 3, EPSILON),
    ),
    Case(
        "poly_norm",
        (MATRIX, learned(3), learned()),
        lambda x, weights, bias: sum(w * cases.rms_norm(x ** (3 - n)) for n, w in enumerate(weights)) + bias,
        then(EPSILON),
    ),
    Case("dyt", (MATRIX, learned(1), VECTOR, VECTOR), lambda x, a, weight, b: (a * x).tanh() * weight + b),
    Case("swiglu", (MATRIX, MATRIX), cases.swiglu),
    Case("geglu", (MATRIX, MATRIX), lambda gate, value: functional.gelu(gate, approximate="tanh") * value),
    Case("relu_squared", (MATRIX,), lambda x: x.relu() ** 2),
    Case("softmax", (MATRIX,), cases.probabilities),
    Case("sparsemax", (MATRIX,), _sparsemax),
    Case(
        "rope",
        (learned(2, 4, 9, 32), learned(2, 2, 9, 32), fixed(1, 9, 16)),
        lambda q, k, angles: [cases.rotated(x, angles.cos(), angles.sin()) for x in (q, k)],
        _rope,
    ),
    Case(
        "cross_entropy",
        (LOGITS, labels),
        lambda x, y: functional.cross_entropy(x, y, label_smoothing=0.1),
        then(label_smoothing=0.1),
    ),
    Case(
        "fused_linear_cross_entropy",
        (MATRIX, HEAD, labels),
        lambda x, weight, y: functional.cross_entropy(x @ weight.T, y),
    ),
    Case(
        "kl_div",
        (_LOG_P, _Q),
        lambda log_p, q: functional.kl_div(log_p, q, reduction="batchmean"),
        then(reduction="batchmean"),
    ),
    Case(
        "fused_linear_kl_div",
        (MATRIX, HEAD, _Q),
        lambda x, weight, q: functional.kl_div((x @ weight.T).log_softmax(-1), q, reduction="batchmean"),
    ),
    Case("jsd", (_LOG_P, fixed(ROWS, WORDS, through=cases.log_probabilities)), _jensen_shannon),
    Case(
        "fused_linear_jsd",
        (MATRIX, HEAD, *_TEACHER),
        lambda x, w, y, v: _jensen_shannon((x @ w.T).log_softmax(-1), (y @ v.T).log_softmax(-1)),
    ),
    Case(
        "tvd", (learned(ROWS, WORDS, through=cases.probabilities), _Q), lambda p, q: (p - q).abs().mean() / 2
    ),
    Case("fused_neighborhood_attention", (_HEADS,) * 3, _near_attention, tolerance=DOT),
    Case(
        "multi_token_attention",
        (learned(1, 2, 24, 24), learned(2, 2, 3, 3)),
        _multi_token_attention,
        then(padding=1),
    ),
    Case(
        "attn_res",
        (learned(3, 2, 5, 96), learned(96, through=cases.small), learned(96)),
        _over_depth,
        then(EPSILON),
    ),
    Case("mhc_pre", (learned(2, 5, 4, 96), learned(2, 5, 4)), lambda x, mix: (x * mix[..., None]).sum(-2)),
    Case(
        "mhc_post_res",
        (learned(2, 5, 4, 96), learned(2, 5, 96), learned(2, 5, 4), learned(2, 5, 4, 4)),
        lambda x, update, share, mix: mix @ x + share[..., None] * update[..., None, :],
    ),
)
CASES = [case._replace(name=f"liger_kernel.transformers.functional:liger_{case.name}") for case in _CASES]
