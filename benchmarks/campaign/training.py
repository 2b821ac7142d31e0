"""Train a ResNet or a Llama for a few steps under torch.compile, and print the time of a step."""

import argparse
import statistics
import time
from typing import Any

import torch
import triton
from torch import nn
from torch.nn import functional

Module: Any = nn.Module
_WARM_UP_STEPS, _TIMED_STEPS = 3, 20


class _Block(Module):  # type: ignore[misc]
    """The first block of a stage of ResNet-18 halves the image and doubles the channels."""

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        shapes = (
            (width // stride, width, 3, stride, 1),
            (width, width, 3, 1, 1),
            (width // stride, width, 1, stride),
        )
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Conv2d(*shape, bias=False), nn.BatchNorm2d(width))
            for shape in shapes[: 1 + stride]
        )

    def forward(self, x: Any) -> Any:
        first, second, *shortcut = self.layers
        return (second(first(x).relu()) + (shortcut[0](x) if shortcut else x)).relu()


def _resnet(is_small: bool) -> tuple[Any, Any, Any]:
    """The stem and one block of each of the first two stages: compiling all would outlast the budget."""
    batch, side, width = (2, 16, 8) if is_small else (128, 224, 64)
    stem = nn.Conv2d(3, width, 7, 2, 3, bias=False), nn.BatchNorm2d(width), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2 * width, 1000)
    model = nn.Sequential(*stem, _Block(width, 1), _Block(2 * width, 2), *head)
    return model, torch.randn(batch, 3, side, side), torch.randint(1000, (batch,))


class _Decoder(Module):  # type: ignore[misc]
    def __init__(self, width: int, length: int, head_width: int) -> None:
        super().__init__()
        self.attention = nn.Sequential(nn.RMSNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.gates = nn.Sequential(nn.RMSNorm(width), nn.Linear(width, 8 * width, bias=False))
        self.merge, self.down = (nn.Linear(size, width, bias=False) for size in (width, 4 * width))
        rates = 5e5 ** -torch.linspace(0, 1, head_width // 2).repeat(2)
        self.register_buffer("angles", torch.arange(length)[:, None] * rates)

    def _rotated(self, heads: Any) -> Any:
        first, second = heads.chunk(2, -1)
        return (heads * self.angles.cos() + torch.cat([-second, first], -1) * self.angles.sin()).to(
            heads.dtype
        )

    def forward(self, x: Any) -> Any:
        q, k, v = self.attention(x).unflatten(-1, (3, -1, self.angles.size(1))).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(self._rotated(q), self._rotated(k), v, is_causal=True)
        x = x + self.merge(mixed.transpose(1, 2).flatten(2))
        gate, value = self.gates(x).chunk(2, -1)
        return x + self.down(functional.silu(gate) * value)


def _llama(is_small: bool) -> tuple[Any, Any, Any]:
    """Further layers would launch the same kernels."""
    batch, length, width, words = (2, 8, 64, 100) if is_small else (4, 1024, 2048, 32000)
    layers = (_Decoder(width, length, 64) for _ in range(2))
    model = nn.Sequential(
        nn.Embedding(words, width), *layers, nn.RMSNorm(width), nn.Linear(width, words, bias=False)
    )
    return model, torch.randint(words, (batch, length)), torch.randint(words, (batch, length))


def main() -> None:
    models = {"resnet": _resnet, "llama": _llama}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.campaign.training", description=__doc__)
    parser.add_argument("model", choices=models)
    name, is_virtual = parser.parse_args().model, hasattr(triton.runtime.driver.active, "session")
    torch.manual_seed(0)
    model, batch, labels = (part.cuda() for part in models[name](is_virtual))
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    loss_of = torch.compile(lambda: functional.cross_entropy(model(batch).flatten(0, -2), labels.flatten()))

    def step() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            loss = loss_of()
        loss.backward()
        optimizer.step()
        torch.cuda.synchronize()
        return 1e3 * (time.perf_counter() - start)

    if is_virtual:
        step()
        print("one small step ran, untimed, on a virtual GPU")
        return
    times = [step() for _ in range(_WARM_UP_STEPS + _TIMED_STEPS)][_WARM_UP_STEPS:]
    print(f"a step takes {statistics.median(times):.3f} ms, from {min(times):.3f} to {max(times):.3f}")


if __name__ == "__main__":
    main()
