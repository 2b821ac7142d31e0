"""FlagGems. Most of its functions stand for one operator of torch, and leave the backward pass to another."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.nn import functional

from . import cases
from .cases import (
    DOT,
    EPSILON,
    LOGITS,
    MATRIX,
    ROWS,
    VECTOR,
    WIDTH,
    Case,
    Function,
    Maker,
    below,
    fixed,
    labels,
    learned,
    then,
)

aten = torch.ops.aten
_X, _W, _CUBE, _IMAGES = fixed(ROWS, WIDTH), fixed(WIDTH), fixed(5, 33, 20), fixed(2, 6, 9, 10)
_HALF = torch.float16
_LEFT, _RIGHT = fixed(70, 48, dtype=_HALF), fixed(48, 40, dtype=_HALF)
_FLAGS = fixed(ROWS, WIDTH, through=lambda x: x > 2.5, dtype=torch.bool)


@contextlib.contextmanager
def adapted() -> Iterator[None]:
    """Does nothing unless FlagGems is loaded."""
    if not (entries := sys.modules.get("flag_gems.utils.libentry")):
        yield
        return
    stock, style = (
        entries.LibEntry.run,
        sys.modules["flag_gems.utils.codegen_config_utils"].get_codegen_config(),
    )

    def run_afresh(entry: Any, *args: Any, **kwargs: Any) -> Any:
        """It keeps compiled kernels by a key of its own, which would hand stock's to the plugin's run."""
        entry.kernel_cache[0].clear()
        return stock(entry, *args, **kwargs)

    with (
        mock.patch.object(entries.LibEntry, "run", run_afresh),
        # Its generated elementwise kernels use block pointers in a way that Triton 3.8 refuses.
        mock.patch.object(style, "prefer_block_pointer", False),
    ):
        yield


def _like(
    name: str, reference: Function, inputs: tuple[Maker, ...], *args: Any, tolerance: float = 1e-4
) -> Case:
    """A function that takes the same arguments as torch's."""
    return Case(name, inputs, lambda *tensors: reference(*tensors, *args), then(*args), tolerance)


def _batch_norm(function: Function, x: Any, weight: Any, bias: Any, mean: Any, variance: Any) -> Any:
    return function(x, weight, bias, mean, variance, True, 0.1, EPSILON)[0], mean, variance


def _layer_norm_backward(function: Function, gradient: Any, x: Any, weight: Any, bias: Any) -> Any:
    _, mean, scale = aten.native_layer_norm(x, [WIDTH], weight, bias, EPSILON)
    return function(gradient, x, [WIDTH], mean, scale, weight, bias, [True] * 3)


def _in_place(function: Function, x: Any, *rest: Any) -> Any:
    function(x, *rest)
    return x


def _either(name: str, reference: Function, inputs: tuple[Maker, ...], call: Function) -> Case:
    """A function that is called as torch's is, by `call`."""
    return Case(name, inputs, functools.partial(call, reference), call)


_CASES = (
    _like("softmax", torch.softmax, (_CUBE,), 1),
    _like("log_softmax", torch.log_softmax, (_X,), 1),
    _like("sum_dim", torch.sum, (_CUBE,), [1]),
    _like("mean_dim", torch.mean, (_CUBE,), [0, 2]),
    _like("amax", torch.amax, (_CUBE,), [1]),
    _like("max_dim", torch.max, (_X,), 1),
    _like("min_dim", torch.min, (_CUBE,), 1),
    _like("argmax", torch.argmax, (_X,), 1),
    _like("argmin", torch.argmin, (_CUBE,), 1),
    _like("prod_dim", torch.prod, (_CUBE,), 2),
    _like("var_mean", torch.var_mean, (_X,), [1]),
    _like("vector_norm", torch.linalg.vector_norm, (_X,), 2, [1]),
    _like("any_dim", torch.any, (_FLAGS,), 1),
    _like("count_nonzero", torch.count_nonzero, (_FLAGS,), 1),
    _like("nonzero", torch.nonzero, (_FLAGS,)),
    _like("cumsum", torch.cumsum, (_CUBE,), 1),
    _like("cummax", torch.cummax, (_X,), 1),
    _like("cummin", torch.cummin, (_CUBE,), 1),
    _like("sort", torch.sort, (fixed(3, 100),)),
    _like("topk", torch.topk, (fixed(3, WIDTH),), 5),
    _like("triu", torch.triu, (_CUBE,), 1),
    _like("flip", torch.flip, (_CUBE,), [0, 2]),
    _like("kron", torch.kron, (fixed(5, 7), fixed(6, 9))),
    _like("trace", torch.trace, (_X,)),
    _like("embedding", aten.embedding, (_X, below(ROWS, 3, 7))),
    _like("mse_loss", functional.mse_loss, (_X, _X)),
    _like("avg_pool2d", functional.avg_pool2d, (_IMAGES,), 3, 2, 1),
    _like("max_pool2d_with_indices", aten.max_pool2d_with_indices, (_IMAGES,), [3, 3], [2, 2], [1, 1]),
    _like("mv", torch.mv, (_X, _W)),
    _like("outer", torch.outer, (learned(ROWS), VECTOR)),
    _like("mm", torch.mm, (_LEFT, _RIGHT), tolerance=DOT),
    _like("addmm", torch.addmm, (fixed(40, dtype=_HALF), _LEFT, _RIGHT), tolerance=DOT),
    _like("bmm", torch.bmm, (fixed(2, 40, 48), fixed(2, 48, 36)), tolerance=DOT),
    _like(
        "conv2d",
        torch.conv2d,
        (learned(2, 16, 7, 7), learned(16, 16, 3, 3), learned(16)),
        1,
        1,
        tolerance=DOT,
    ),
    Case(
        "scaled_dot_product_attention",
        (fixed(1, 2, 80, 128, dtype=_HALF),) * 3,
        functools.partial(functional.scaled_dot_product_attention, is_causal=True),
        then(is_causal=True),
        DOT,
    ),
    _either("index_select", torch.index_select, (_X, below(WIDTH, 30)), lambda f, x, at: f(x, 1, at)),
    _either("gather", torch.gather, (_X, below(WIDTH, ROWS, 30)), lambda f, x, at: f(x, 1, at)),
    _either(
        "scatter_add_",
        torch.Tensor.scatter_add_,
        (_X, below(9, ROWS, 30), fixed(ROWS, 30)),
        lambda f, x, at, values: _in_place(f, x, 1, at, values),
    ),
    _either("cat", torch.cat, (_CUBE, fixed(5, 7, 20)), lambda f, *parts: f(parts, 1)),
    _either("add_", torch.Tensor.add_, (_X, _W), _in_place),
    _either("gelu_", aten.gelu_, (_X,), _in_place),
    _either("masked_fill_", torch.Tensor.masked_fill_, (_X, _FLAGS), lambda f, *xs: _in_place(f, *xs, 3.0)),
    _either(
        "softmax_backward", aten._softmax_backward_data, (_CUBE, _CUBE), lambda f, *xs: f(*xs, 1, xs[0].dtype)
    ),
    _either(
        "layer_norm", aten.native_layer_norm, (_X, _W, _W), lambda f, x, *xs: f(x, [WIDTH], *xs, EPSILON)[0]
    ),
    _either("layer_norm_backward", aten.native_layer_norm_backward, (_X, _X, _W, _W), _layer_norm_backward),
    _either("group_norm", aten.native_group_norm, (_IMAGES, fixed(6), fixed(6)), then(2, 6, 90, 3, EPSILON)),
    _either("batch_norm", aten.native_batch_norm, (_IMAGES, *[fixed(6)] * 4), _batch_norm),
    _either("rms_norm", functional.rms_norm, (MATRIX, VECTOR), lambda f, x, w: f(x, [WIDTH], w, EPSILON)),
    Case(
        "instance_norm",
        (learned(2, 6, 90), learned(6), learned(6)),
        lambda x, weight, bias: functional.instance_norm(x, weight=weight, bias=bias),
    ),
    Case("weight_norm", (MATRIX, learned(ROWS, 1)), lambda v, g: g * functional.normalize(v)),
    Case("cross_entropy_loss", (LOGITS, labels), functional.cross_entropy),
    Case("silu_and_mul", (MATRIX, MATRIX), cases.swiglu),
    Case(
        "fused_add_rms_norm",
        (_X, _X, _W),
        lambda x, residual, weight: (cases.rms_norm(x + residual, weight), x + residual),
        lambda f, x, residual, weight: (_in_place(f, x, residual, [WIDTH], weight), residual),
    ),
)
CASES = [case._replace(name=f"flag_gems:{case.name}") for case in _CASES]
