"""Small models to train, each with a batch and its labels."""

import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

Module: Any = nn.Module
_WIDTH, _HEADS, _WORDS, _TOKENS, _SEQUENCES = 64, 4, 200, 24, 3


def _convolution(narrow: int, wide: int, size: int, stride: int) -> Any:
    return nn.Sequential(nn.Conv2d(narrow, wide, size, stride, size // 2, bias=False), nn.BatchNorm2d(wide))


class _Residual(Module):  # type: ignore[misc]
    def __init__(self, narrow: int, wide: int) -> None:
        super().__init__()
        stride = 1 if narrow == wide else 2
        self.main = nn.Sequential(
            _convolution(narrow, wide, 3, stride), nn.ReLU(), _convolution(wide, wide, 3, 1)
        )
        self.shortcut = nn.Identity() if narrow == wide else _convolution(narrow, wide, 1, stride)

    def forward(self, x: Any) -> Any:
        return (self.main(x) + self.shortcut(x)).relu()


def _heads(projected: Any) -> Any:
    """Return queries, keys and values, each by sequence, head and token."""
    return projected.unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)


def _attend(q: Any, k: Any, v: Any, hidden: Any) -> Any:
    scores = (q @ k.mT * q.size(-1) ** -0.5).masked_fill(hidden, -torch.inf)
    return (scores.softmax(-1) @ v).transpose(1, 2).flatten(2)


def _rotated(x: Any) -> Any:
    first, second = x.chunk(2, -1)
    rates = 1e4 ** -torch.linspace(0, 1, first.size(-1), device="cuda")
    angles = torch.arange(_TOKENS, device="cuda")[:, None] * rates
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


class _Llama(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(_WORDS, _WIDTH)
        self.norms = nn.ModuleList(nn.RMSNorm(_WIDTH, 1e-5) for _ in range(3))
        shapes = (_WIDTH, 3 * _WIDTH), (_WIDTH, _WIDTH), (_WIDTH, 2 * 176), (176, _WIDTH), (_WIDTH, _WORDS)
        self.qkv, self.merge, self.up, self.down, self.head = (nn.Linear(*s, bias=False) for s in shapes)

    def forward(self, words: Any) -> Any:
        x = self.embed(words)
        q, k, v = _heads(self.qkv(self.norms[0](x)))
        future = torch.ones(_TOKENS, _TOKENS, dtype=torch.bool, device="cuda").triu(1)
        x = x + self.merge(_attend(_rotated(q), _rotated(k), v, future))
        gate, value = self.up(self.norms[1](x)).chunk(2, -1)
        return self.head(self.norms[2](x + self.down(functional.silu(gate) * value)))


class _Bert(Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(_WORDS, _WIDTH, padding_idx=0), nn.Embedding(_TOKENS, _WIDTH)
        self.norms = nn.ModuleList(nn.LayerNorm(_WIDTH) for _ in range(3))
        self.qkv, self.merge = nn.Linear(_WIDTH, 3 * _WIDTH), nn.Linear(_WIDTH, _WIDTH)
        self.mlp = nn.Sequential(nn.Linear(_WIDTH, 4 * _WIDTH), nn.GELU(), nn.Linear(4 * _WIDTH, _WIDTH))
        self.head = nn.Linear(_WIDTH, _WORDS)

    def forward(self, words: Any) -> Any:
        x = self.norms[0](self.words(words) + self.places(torch.arange(_TOKENS, device="cuda")))
        q, k, v = _heads(self.qkv(x))
        x = self.norms[1](x + self.merge(_attend(q, k, v, (words == 0)[:, None, None])))
        return self.head(self.norms[2](x + self.mlp(x)))


class _FlexAttention(Module):  # type: ignore[misc]
    """Causal attention with ALiBi's bias. Its mask has full, partial and empty blocks."""

    TOKENS, HEADS, WIDTH = 272, 2, 32

    def __init__(self) -> None:
        super().__init__()
        self.qkv, self.head = nn.Linear(self.WIDTH, 3 * self.WIDTH, bias=False), nn.Linear(self.WIDTH, 10)
        self.register_buffer("slopes", torch.tensor([0.01, 0.1]))
        self.mask = create_block_mask(lambda b, h, q, k: q >= k, None, None, self.TOKENS, self.TOKENS, "cuda")

    def _biased(self, score: Any, sequence: Any, head: Any, query: Any, key: Any) -> Any:
        return score + self.slopes[head] * (key - query)

    def _reference(self, q: Any, k: Any, v: Any) -> Any:
        places = torch.arange(self.TOKENS, device="cuda")
        ahead = places - places[:, None]
        scores = q @ k.mT * q.size(-1) ** -0.5 + self.slopes[:, None, None] * ahead
        return scores.masked_fill(ahead > 0, -torch.inf).softmax(-1) @ v

    def forward(self, x: Any) -> Any:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.HEADS, -1)).permute(2, 0, 3, 1, 4)
        if torch.compiler.is_compiling():
            mixed = flex_attention(q, k, v, self._biased, self.mask)
        else:
            mixed = self._reference(q.double(), k.double(), v.double()).float()
        return self.head(mixed.transpose(1, 2).flatten(2))


class _Logits(Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, words: Any) -> Any:
        return self.model(words, attention_mask=words != 0, use_cache=False).logits


Task = tuple[Any, Any, Any]
"""A model that gives logits, a batch, and its labels."""


def _images(layers: list[Any], width: int, count: int, side: int) -> Task:
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))
    batch = torch.randn(count, 3, side, side).to(memory_format=torch.channels_last)
    return model, batch, torch.randint(10, (count,))


def _resnet() -> Task:
    stem = [_convolution(3, 16, 3, 1), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    return _images([*stem, _Residual(16, 16), _Residual(16, 32)], 32, 8, 16)


def _llama() -> Task:
    words = torch.randint(_WORDS, (_SEQUENCES, _TOKENS + 1))
    return _Llama(), words[:, :-1], words[:, 1:]


def _bert() -> Task:
    words = torch.randint(2, _WORDS, (_SEQUENCES, _TOKENS))
    words[1:, -5:] = 0
    masked = (torch.rand(words.shape) < 0.3) & (words != 0)
    return _Bert(), words.masked_fill(masked, 1), words.masked_fill(~masked, -100)


def _flex_attention() -> Task:
    shape = 1, _FlexAttention.TOKENS
    return _FlexAttention(), torch.randn(*shape, _FlexAttention.WIDTH), torch.randint(10, shape)


def _transformers_llama() -> Task:
    transformers = importlib.import_module("transformers")
    config = transformers.LlamaConfig(
        vocab_size=_WORDS,
        hidden_size=_WIDTH,
        intermediate_size=176,
        num_hidden_layers=1,
        num_attention_heads=_HEADS,
        num_key_value_heads=2,
    )
    words = torch.randint(1, _WORDS, (_SEQUENCES, _TOKENS + 1))
    words[1:, -5:] = 0
    labels = words.masked_fill(words == 0, -100)
    return _Logits(transformers.LlamaForCausalLM(config)), words[:, :-1], labels[:, 1:]


def _timm_convnext() -> Task:
    # The default scale of each block's output is so small that the block would hardly count.
    sizes = {"depths": (1, 1, 0, 0), "dims": (16, 32, 32, 32), "ls_init_value": 0.5}
    model = importlib.import_module("timm").create_model("convnext_atto", num_classes=10, **sizes)
    return model, torch.randn(4, 3, 32, 32), torch.randint(10, (4,))


TASKS: dict[str, Callable[[], Task]] = {
    "resnet": _resnet,
    "llama": _llama,
    "bert": _bert,
    "flex_attention": _flex_attention,
    "transformers_llama": _transformers_llama,
    "timm_convnext": _timm_convnext,
    "tiny_resnet": lambda: _images([_Residual(3, 8)], 8, 8, 8),
}
LIBRARIES = {"transformers_llama": "transformers", "timm_convnext": "timm"}
TEMPLATES = {"flex_attention": 2}
"""How many kernels must come from inductor's templates: here the forward one and the backward one."""
