"""What a case is, and the inputs and formulas that the libraries share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.nn import functional

Function = Callable[..., Any]
Maker = Callable[[], Any]
"""Makes an input. The gradient of each input that asks for one is compared too."""

ROWS, WIDTH, WORDS = 18, 200, 300
EPSILON = 1e-5


def _directly(function: Function, *inputs: Any) -> Any:
    return function(*inputs)


class Case(NamedTuple):
    name: str  # as `pkgutil.resolve_name` takes it
    inputs: tuple[Maker, ...]
    reference: Function  # gets the inputs, in float64
    call: Function = _directly  # gets the library's function, then the inputs
    tolerance: float = 1e-4  # of each result's largest magnitude


DOT = 2e-2
"""The tolerance where tiles are multiplied, in TF32 or in 16 bits."""


def then(*args: Any, **kwargs: Any) -> Function:
    """Call with these arguments after the inputs."""
    return lambda function, *inputs: function(*inputs, *args, **kwargs)


def fixed(*shape: int, through: Function = torch.clone, dtype: Any = torch.float32) -> Maker:
    return lambda: through(torch.randn(shape)).to(dtype)


def learned(*shape: int, **options: Any) -> Maker:
    return lambda: fixed(*shape, **options)().requires_grad_()


def below(limit: int, *shape: int) -> Maker:
    return lambda: torch.randint(limit, shape)


def labels() -> Any:
    """Two are the label that losses ignore."""
    return below(WORDS, ROWS)().index_fill(0, torch.tensor([1, 7]), -100)


def probabilities(x: Any) -> Any:
    return x.softmax(-1)


def log_probabilities(x: Any) -> Any:
    return x.log_softmax(-1)


def small(x: Any) -> Any:
    return x / 8


MATRIX, VECTOR, LOGITS = learned(ROWS, WIDTH), learned(WIDTH), learned(ROWS, WORDS)
HEAD = learned(WORDS, WIDTH, through=small)


def rms_norm(x: Any, weight: Any = None) -> Any:
    return functional.rms_norm(x, x.shape[-1:], weight, EPSILON)


def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    return functional.layer_norm(x, x.shape[-1:], weight, bias, EPSILON)


def swiglu(gate: Any, value: Any) -> Any:
    return functional.silu(gate) * value


def rotated(x: Any, cos: Any, sin: Any) -> Any:
    """Turn each pair that is made of one channel from each half."""
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)
