"""Keeps every launch in sight while `verify` or `bench` watches a program.

Inductor's config is part of its cache keys, and of those that programs build, so it stays as the program set
it. A graph that an ordinary run cached thus serves a watched run, and the reverse.
"""

from contextvars import ContextVar
from typing import Any

from ..core.patching import assigned

_TIMED_WHILE_COMPILING = ("max_autotune", "max_autotune_gemm", "benchmark_fusion", "benchmark_combo_kernel")
is_trial: ContextVar[bool] = ContextVar("triton_ext_trial", default=False)
"""Whether this thread's launches are an autotuner's trials."""


def mark_trial(stock: Any, /, *args: Any, **kwargs: Any) -> Any:
    with assigned(is_trial, True):
        return stock(*args, **kwargs)


def skip(*_: Any, **__: Any) -> None:
    pass


def entry_with_ir(stock: Any, *args: Any, **kwargs: Any) -> Any:
    files = stock(*args, **kwargs)
    return files if files and any(name.endswith(".llir") for name in files) else None


def compile_in_process(config: Any) -> None:
    """A kernel from a worker has lost the source of its counterpart. No cache key holds this entry."""
    config._config["compile_threads"].env_value_force = 1


def without_cuda_graphs(stock: Any, graph: Any, inputs: Any, constants: Any, options: Any) -> Any:
    from torch._inductor.utils import BoxedBool

    return stock(graph, inputs, constants, {**options, "cudagraphs": BoxedBool(False)})


def describe_graph(stock: Any, details: Any, *args: Any, **kwargs: Any) -> None:
    from torch._inductor import config

    stock(details, *args, **kwargs)
    if any(getattr(config, name) for name in _TIMED_WHILE_COMPILING):
        details.triton_ext_is_watched = True
