"""Runs inductor's code for a model on meta tensors, to see each launch of a Triton kernel that it makes."""

from typing import Any, NamedTuple
from unittest import mock

import torch

from examples import no_gpu
from examples.models import Model


class Call(NamedTuple):
    kernel: Any  # inductor's autotuner
    values: tuple[Any, ...]


def _on_meta(shape: Any, strides: Any, dtype: Any) -> Any:
    return torch.empty_strided(shape, strides, dtype=dtype, device="meta")


def _concrete(value: Any) -> Any:
    """Return a graph's input as the first call has it. Under dynamic shapes, sizes are inputs too."""
    if isinstance(value, torch.Tensor):
        return _on_meta([*map(_concrete, value.shape)], [*map(_concrete, value.stride())], value.dtype)
    return int(value.node.hint) if isinstance(value, torch.SymInt) else value


def _run(graph: Any, inputs: Any) -> None:
    from torch._inductor.codecache import PyCodeCache

    module = PyCodeCache.load(graph.source_code)
    checks = [name for name in vars(module) if name.startswith("assert_")]
    stand_ins: dict[str, Any] = dict.fromkeys((*checks, "get_raw_stream"), lambda *_: None)
    stand_ins |= {"empty_strided_cuda": _on_meta, "copy_if_misaligned": lambda tensor: tensor}
    with mock.patch.dict(vars(module), stand_ins):
        module.call([_concrete(each) for each in inputs])


def calls_of(model: Model) -> list[Call]:
    """Return the launches of the forward pass, and then those of the backward pass."""
    from torch._inductor import compile_fx
    from torch._inductor.runtime.triton_heuristics import CachingAutotuner

    compile_graph, graphs, calls = compile_fx._compile_fx_inner, [], []

    def keep_graph(graph: Any, inputs: Any, **options: Any) -> Any:
        graphs.append((compile_graph(graph, inputs, **options), list(inputs)))
        return graphs[-1][0]

    def keep_call(kernel: Any, *values: Any, **_: Any) -> None:
        calls.append(Call(kernel, values))

    torch._dynamo.reset()
    function, inputs = model
    with mock.patch.object(compile_fx, "_compile_fx_inner", keep_graph):
        no_gpu.kernels_of(torch.compile(function, fullgraph=True, dynamic=False), *inputs)
    with mock.patch.object(CachingAutotuner, "run", keep_call), torch.no_grad():
        for graph, graph_inputs in graphs:
            _run(graph, graph_inputs)
    return calls
