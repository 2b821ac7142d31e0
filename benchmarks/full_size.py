"""One step of a group of models in bf16, at the sizes that people train. It is for `triton-ext estimate`."""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from examples.models import Model

_BF16 = torch.bfloat16
_CLASSES = 1000
"""Every label and token below this is valid in every model."""


def _input(*shape: int, layout: Any = torch.contiguous_format, has_gradient: bool = True) -> Any:
    return torch.empty(shape, dtype=_BF16, memory_format=layout, requires_grad=has_gradient)


def _labels(*shape: int) -> Any:
    return torch.randint(_CLASSES, shape, generator=torch.Generator().manual_seed(0), device="cpu").cuda()


def _cross_entropy(logits: Any, labels: Any) -> Any:
    return functional.cross_entropy(logits.float(), labels)


def _resnet50(layout: Any, batch: int = 64) -> Model:
    def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
        layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False, dtype=_BF16)
        return nn.Sequential(layer.to(memory_format=layout), nn.BatchNorm2d(outputs))

    stem = nn.Sequential(convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    blocks, channels = [], 64
    for width, depth, first_stride in ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)):
        for stride in (first_stride, *[1] * (depth - 1)):
            narrow = convolution(channels, width, 1), nn.ReLU(), convolution(width, width, 3, stride)
            shortcut = nn.Identity() if channels == 4 * width else convolution(channels, 4 * width, 1, stride)
            blocks.append((nn.Sequential(*narrow, nn.ReLU(), convolution(width, 4 * width, 1)), shortcut))
            channels = 4 * width
    head = nn.Linear(channels, _CLASSES, dtype=_BF16)

    def loss(images: Any, labels: Any) -> Any:
        x = stem(images)
        for body, shortcut in blocks:
            x = (body(x) + shortcut(x)).relu()
        return _cross_entropy(head(x.mean((2, 3))), labels)

    return loss, [_input(batch, 3, 224, 224, layout=layout, has_gradient=False), _labels(batch)]


def _gpt2(batch: int = 8, length: int = 1024, width: int = 768, heads: int = 12, depth: int = 12) -> Model:
    linear, norm = (functools.partial(layer, dtype=_BF16) for layer in (nn.Linear, nn.LayerNorm))
    words, places = nn.Embedding(50257, width, dtype=_BF16), _input(length, width)
    blocks = [
        (
            nn.Sequential(norm(width), linear(width, 3 * width)),
            linear(width, width),
            nn.Sequential(norm(width), linear(width, 4 * width), nn.GELU("tanh"), linear(4 * width, width)),
        )
        for _ in range(depth)
    ]
    last_norm = norm(width)

    def loss(tokens: Any, labels: Any) -> Any:
        x = words(tokens) + places
        for project, merge, mlp in blocks:
            q, k, v = project(x).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + merge(mixed.transpose(1, 2).flatten(2))
            x = x + mlp(x)
        logits = functional.linear(last_norm(x), words.weight)
        return _cross_entropy(logits.flatten(0, 1), labels.flatten())

    return loss, [_labels(batch, length), _labels(batch, length)]


def _batch_norm(*shape: int, layout: Any = torch.contiguous_format) -> Model:
    return nn.Sequential(nn.BatchNorm2d(shape[1]), nn.ReLU()), [_input(*shape, layout=layout)]


def _along(operator: Any, dim: int) -> Model:
    return lambda x: operator(x, dim), [_input(4096, 8192, has_gradient=False)]


def _dynamic(model: Model, *dims: int) -> Model:
    """Leave these sizes of its first input to run time, as torch does once it has seen a second shape."""
    for dim in dims:
        torch._dynamo.mark_dynamic(model[1][0], dim)
    return model


def _downsampling(*shape: int) -> Model:
    """Under dynamic shapes, inductor spells the sizes after a stride as polynomials."""
    layers = nn.AvgPool2d(1, 2), nn.BatchNorm2d(shape[1]), nn.ReLU()
    return nn.Sequential(*layers), [_input(*shape, has_gradient=False)]


GROUPS: dict[str, dict[str, Callable[[], Model]]] = {
    "resnet50": {"step": lambda: _resnet50(torch.contiguous_format)},
    "resnet50_channels_last": {"step": lambda: _resnet50(torch.channels_last)},
    "gpt2": {"step": _gpt2},
    "reductions": {
        "batch_norm": lambda: _batch_norm(128, 256, 28, 28),
        "batch_norm_channels_last": lambda: _batch_norm(128, 256, 28, 28, layout=torch.channels_last),
        "layer_norm": lambda: (nn.LayerNorm(4096, dtype=_BF16), [_input(8192, 4096)]),
        "layer_norm_wide": lambda: (nn.LayerNorm(16384, dtype=_BF16), [_input(4096, 16384)]),
        "rms_norm": lambda: (nn.RMSNorm(4096, dtype=_BF16), [_input(8192, 4096)]),
        "group_norm": lambda: (nn.GroupNorm(32, 320, dtype=_BF16), [_input(16, 320, 64, 64)]),
        "softmax": lambda: (nn.Softmax(-1), [_input(4096, 32000)]),
        "cross_entropy": lambda: (_cross_entropy, [_input(4096, 32000), _labels(4096)]),
        "var_mean": lambda: _along(torch.var_mean, 1),
        "argmax": lambda: _along(torch.argmax, 1),
        "argmax_columns": lambda: _along(torch.argmax, 0),
    },
    "dynamic": {
        "batch_norm": lambda: _dynamic(_batch_norm(48, 128, 56, 56), 0, 2, 3),
        "batch_norm_odd": lambda: _dynamic(_batch_norm(100, 1024, 7, 7), 0, 2, 3),
        "downsampling": lambda: _dynamic(_downsampling(48, 256, 56, 56), 0, 2, 3),
        "group_norm": lambda: _dynamic((nn.GroupNorm(32, 320, dtype=_BF16), [_input(16, 320, 64, 64)]), 2, 3),
        "layer_norm": lambda: _dynamic((nn.LayerNorm(1024, dtype=_BF16), [_input(8, 1000, 1024)]), 0, 1),
        "softmax": lambda: _dynamic((nn.Softmax(-1), [_input(8, 12, 1000, 1000)]), 2, 3),
    },
}
"""Each model counts with its backward pass, if it has one."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.full_size", description=__doc__)
    parser.add_argument("group", choices=GROUPS)
    group = parser.parse_args().group
    # Inductor would otherwise turn every convolution channels last.
    options = {"layout_optimization": group != "resnet50"}
    for build in GROUPS[group].values():
        torch.compiler.reset()
        with torch.device("cuda"):
            function, inputs = build()
        result = torch.compile(function, fullgraph=True, dynamic=False, options=options)(*inputs)
        if isinstance(result, torch.Tensor) and result.requires_grad:
            result.backward(torch.ones_like(result))


if __name__ == "__main__":
    main()
