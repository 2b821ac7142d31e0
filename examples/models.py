"""Small torch models, from which inductor generates the kernels that tests and benchmarks look at."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

Model = tuple[Callable[..., Any], list[Any]]
"""A function or module, and its inputs."""


def _input(*shape: int) -> Any:
    return torch.empty(shape, requires_grad=True)


def _cross_entropy(logits: Any, labels: Any) -> Any:
    """What torch's own function calls. That one has no gradient on the meta device."""
    mean, ignored_label = 1, -100
    return torch.ops.aten.nll_loss_forward(logits.log_softmax(1), labels, None, mean, ignored_label)[0]


def _transformer_block(width: int = 512, heads: int = 8) -> Model:
    norms = nn.LayerNorm(width), nn.LayerNorm(width)
    project, merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
    mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def block(x: Any) -> Any:
        q, k, v = project(norms[0](x)).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT * (width // heads) ** -0.5).softmax(-1)
        x = x + merge((weights @ v).transpose(1, 2).flatten(2))
        return x + mlp(norms[1](x))

    return block, [_input(8, 256, width)]


MODELS: dict[str, Callable[[], Model]] = {
    "layer_norm": lambda: (nn.LayerNorm(768), [_input(4096, 768)]),
    "layer_norm_narrow": lambda: (nn.LayerNorm(64), [_input(8192, 64)]),
    "rms_norm": lambda: (nn.RMSNorm(4096), [_input(2048, 4096)]),
    "group_norm": lambda: (nn.GroupNorm(8, 64), [_input(16, 64, 16, 16)]),
    "batch_norm": lambda: (nn.BatchNorm2d(64), [_input(32, 64, 28, 28)]),
    "batch_norm_tiny": lambda: (nn.BatchNorm2d(256), [_input(128, 256, 2, 2)]),
    "batch_norm_welford": lambda: (
        nn.BatchNorm2d(64),
        [torch.empty(128, 64, 4, 4, memory_format=torch.channels_last, requires_grad=True)],
    ),
    "argmax": lambda: (lambda x: (x.argmax(1), x.max(0)), [torch.empty(1024, 1000)]),
    "softmax": lambda: (nn.Softmax(-1), [_input(4096, 1024)]),
    "softmax_columns": lambda: (nn.LogSoftmax(1), [_input(64, 32, 256)]),
    "cross_entropy": lambda: (
        _cross_entropy,
        [_input(2048, 32000), torch.empty(2048, dtype=torch.int64)],
    ),
    "cumsum": lambda: (lambda x: x.cumsum(1), [_input(1024, 512)]),
    "cummax": lambda: (lambda x: x.cummax(1), [torch.empty(1024, 256)]),
    "transformer": _transformer_block,
}
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def build(name: str, dtype: str = "fp32", device: str = "meta") -> Model:
    """Return one of MODELS. Its inputs are not initialized."""
    previous = torch.get_default_dtype()
    torch.set_default_dtype(DTYPES[dtype])
    try:
        with torch.device(device):
            return MODELS[name]()
    finally:
        torch.set_default_dtype(previous)
