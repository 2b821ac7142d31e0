"""flash-linear-attention. Its sequences are laid out by batch, token, head and channel."""

import functools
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

# One whole chunk and part of another.
_TOKENS = (1, 80, 2)
_HALF = torch.float16


def _decay(x: Any) -> Any:
    return functional.logsigmoid(x) / 8


def _unit(x: Any) -> Any:
    return functional.normalize(x, dim=-1)


_V, _K = learned(*_TOKENS, 32, dtype=_HALF), learned(*_TOKENS, 32, through=_unit, dtype=_HALF)
_QKV = _V, _K, _V
_HEAD_DECAY, _CHANNEL_DECAY = learned(*_TOKENS, through=_decay), learned(*_TOKENS, 32, through=_decay)
_RATE = learned(*_TOKENS, through=torch.sigmoid, dtype=_HALF)
_SEQUENCE = learned(2, 40, 48)


def _recurrence(q: Any, k: Any, v: Any, decay: Any = None, rate: Any = None) -> Any:
    """Linear attention token by token. With a `rate`, a key's old value is replaced and not added to."""
    state, outputs = q.new_zeros(q.size(0), q.size(2), k.size(3), v.size(3)), []
    for t in range(q.size(1)):
        if decay is not None:
            state = state * decay[:, t].exp().view(*state.shape[:2], -1, 1)
        key, value = k[:, t, :, :, None], v[:, t, :, None]
        if rate is not None:
            value = rate[:, t, :, None, None] * (value - key.mT @ state)
        state = state + key * value
        outputs.append((q[:, t, :, :, None] * state).sum(-2))
    return torch.stack(outputs, 1) * q.size(3) ** -0.5


def _retention(q: Any, k: Any, v: Any) -> Any:
    return _recurrence(q, k, v, (1 - 2 ** (-5.0 - torch.arange(q.size(2)))).log().expand(_TOKENS))


def _delta_rule(q: Any, k: Any, v: Any, rate: Any) -> Any:
    return _recurrence(q, k, v, None, rate)


def _attention(q: Any, k: Any, v: Any, decay: Any = None) -> Any:
    bias = q.new_full((q.size(1), q.size(1)), -torch.inf).triu(1)
    if decay is not None:
        total = decay.cumsum(1).mT
        bias = bias + total[..., None] - total[..., None, :]
    return functional.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (q, k, v)), bias).transpose(
        1, 2
    )


def _gated_sum(x: Any, decay: Any) -> Any:
    total = decay.cumsum(1)
    return total.exp() * (x / total.exp()).cumsum(1)


def _causal_convolution(x: Any, weight: Any, bias: Any) -> Any:
    padded = functional.pad(x.mT, (weight.size(1) - 1, 0))
    return functional.silu(functional.conv1d(padded, weight[:, None], bias, groups=len(weight))).mT


def _first(function: Any, *inputs: Any, **options: Any) -> Any:
    """The rest is a final state that was not asked for."""
    return function(*inputs, **options)[0]


_mixer = functools.partial(Case, call=_first, tolerance=DOT)
_WITHOUT_BIAS = then(None, eps=EPSILON)

_OPS = (
    *(_mixer(f"{way}_gla", (*_QKV, _CHANNEL_DECAY), _recurrence) for way in ("chunk", "fused_recurrent")),
    *(
        _mixer(f"{way}_{kind}", inputs, reference)
        for way in ("chunk", "fused_chunk", "fused_recurrent", "parallel")
        for kind, inputs, reference in (
            ("simple_gla", (*_QKV, _HEAD_DECAY), _recurrence),
            ("retention", _QKV, _retention),
        )
    ),
    _mixer("chunk_linear_attn", _QKV, _recurrence, call=functools.partial(_first, normalize=False)),
    *(_mixer(f"{way}_delta_rule", (*_QKV, _RATE), _delta_rule) for way in ("chunk", "fused_recurrent")),
    _mixer("chunk_gated_delta_rule", (*_QKV, _HEAD_DECAY, _RATE), _recurrence),
    _mixer("chunk_kda", (*_QKV, _CHANNEL_DECAY, _RATE), _recurrence),
    Case("parallel_attn", _QKV, _attention, tolerance=DOT),
    Case("parallel_forgetting_attn", (*_QKV, _HEAD_DECAY), _attention, tolerance=DOT),
    *(
        Case(name, (_SEQUENCE, learned(2, 40, 48, through=_decay)), _gated_sum, _first)
        for name in ("fused_recurrent_hgrn", "hgrn.chunk_hgrn")
    ),
    Case("utils.chunk_global_cumsum", (fixed(*_TOKENS, 32),), lambda x: x.cumsum(1)),
    Case(
        "utils.chunk_local_cumsum",
        (fixed(*_TOKENS),),
        lambda x: torch.cat([chunk.cumsum(1) for chunk in x.split(32, 1)], 1),
        then(32),
    ),
    Case(
        "utils.mean_pooling",
        (learned(*_TOKENS, 32),),
        lambda x: torch.stack([chunk.mean(1) for chunk in x.split(32, 1)], 1),
        then(32),
    ),
    Case("utils.logsumexp_fwd", (fixed(ROWS, WIDTH),), lambda x: x.logsumexp(-1)),
    Case("utils.matmul", (fixed(70, 48, dtype=_HALF), fixed(48, 40, dtype=_HALF)), torch.mm, tolerance=DOT),
)

_MODULES = (
    Case("norm.layernorm:layer_norm", (MATRIX, VECTOR, VECTOR), cases.layer_norm),
    Case("norm.layernorm:rms_norm", (MATRIX, VECTOR), cases.rms_norm, _WITHOUT_BIAS),
    Case(
        "norm.layernorm:group_norm",
        (MATRIX, VECTOR, VECTOR),
        lambda x, weight, bias: functional.group_norm(x, 4, weight, bias),
        then(num_groups=4),
    ),
    Case(
        "norm.fused_norm_gate:rms_norm_gated",
        (MATRIX, MATRIX, VECTOR),
        lambda x, gate, weight: cases.swiglu(gate, cases.rms_norm(x, weight)),
        _WITHOUT_BIAS,
    ),
    Case("norm.l2norm:l2norm", (MATRIX,), _unit),
    Case("activations:swiglu", (MATRIX, MATRIX), cases.swiglu),
    Case("activations:logsigmoid", (MATRIX,), functional.logsigmoid),
    Case(
        "rotary:rotary_embedding",
        (learned(*_TOKENS, 32), fixed(80, 16), fixed(80, 16)),
        lambda x, cos, sin: cases.rotated(x, cos[:, None], sin[:, None]),
    ),
    Case("token_shift:token_shift", (_SEQUENCE,), lambda x: functional.pad(x, (0, 0, 1, -1)) - x),
    Case(
        "causal_conv1d:causal_conv1d",
        (_SEQUENCE, learned(48, 4), learned(48)),
        _causal_convolution,
        functools.partial(_first, activation="silu"),
    ),
    Case(
        "fused_cross_entropy:cross_entropy_loss",
        (LOGITS, labels),
        functools.partial(functional.cross_entropy, reduction="none"),
        functools.partial(_first, inplace_backward=True),
    ),
    Case(
        "fused_linear_cross_entropy:fused_linear_cross_entropy_loss",
        (MATRIX, labels, HEAD),
        lambda x, y, weight: functional.cross_entropy(x @ weight.T, y),
    ),
    Case(
        "fused_kl_div:fused_kl_div_loss",
        (MATRIX, fixed(ROWS, WIDTH), HEAD, fixed(WORDS, WIDTH, through=cases.small)),
        lambda x, y, w, v: functional.kl_div(
            (x @ w.T).log_softmax(-1), (y @ v.T).softmax(-1), reduction="batchmean"
        ),
    ),
)
CASES = [
    *(case._replace(name=f"fla.ops:{case.name}") for case in _OPS),
    *(case._replace(name=f"fla.modules.{case.name}") for case in _MODULES),
]
