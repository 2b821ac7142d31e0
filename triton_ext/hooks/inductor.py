"""Carries the plugin's state through torch.compile.

The state is fixed when inductor receives a graph, for the backward graph too, and is written into the source
of each kernel. So a kernel compiles the same way in any process and at any later time, and every cache that
is keyed by source, the autotuning caches among them, tells the states apart. The other caches get the key
added. While the plugin is off, sources and keys are stock's.
"""

import functools
import sys
from typing import Any

from ..core import settings, switch
from . import option, precompile, stamps

_EVERY_KERNEL = "."


def recompile_when_changed(module: str, function: str) -> None:
    """Guard the frame that dynamo is compiling, if any, on what a function returns."""
    from torch._dynamo import guards, source, symbolic_convert

    if frame := getattr(symbolic_convert.tls, "current_tx", None):
        result = source.CallFunctionNoArgsSource(source.AttrSource(frame.import_source(module), function))
        guards.install_guard(result.make_guard(guards.GuardBuilder.EQUALS_MATCH))


def compile_graph(stock: Any, *args: Any, **kwargs: Any) -> Any:
    import inspect

    if not switch.is_pinned():
        recompile_when_changed(switch.__name__, "cache_key")
    choice = switch.active()
    precompile.save_only_under(switch.key_of(choice))
    call = inspect.signature(stock).bind(*args, **kwargs)
    call.apply_defaults()
    # Inductor keeps this function for the backward graph, which it compiles on first use.
    call.arguments["inner_compile"] = switch.pinned(choice)(call.arguments["inner_compile"])
    return switch.call_pinned(choice, stock, *call.args, **call.kwargs)


def _graph_state() -> settings.Settings | None:
    """Return the state for the graph being compiled. Its `options` are in inductor's config by now."""
    from torch._inductor import config

    choice = switch.active()
    # Older releases of torch lack the last two settings.
    if choice and (
        settings.torch_is_deterministic()
        or config.deterministic
        or getattr(config, "batch_invariant", False)
        or getattr(config, "numerics", None) == "strict"
    ):
        return choice._replace(keep_order=True)
    return choice


def describe_graph(stock: Any, details: Any, *args: Any, **kwargs: Any) -> None:
    stock(details, *args, **kwargs)
    if key := switch.key_of(_graph_state()):
        details.triton_ext = key


def describe_system(stock: Any) -> Any:
    system, key = stock(), switch.key_of(_graph_state())
    # Its "hash" stays, since torch names a file by that once for the whole process.
    return {**system, stamps.ENTRY: key} if key else system


def describe_kernel(stock: Any, *args: Any) -> Any:
    meta, choice = stock(*args), _graph_state()
    return {**meta, stamps.ENTRY: stamps.write(choice)} if choice else meta


def key_template(stock: Any, *args: Any, **kwargs: Any) -> Any:
    key = stock(*args, **kwargs)
    return key and key + switch.key_of(_graph_state())


def is_generated(kernel: Any) -> bool:
    return not kernel.custom_kernel and kernel.heuristic_type.name != "USER_AUTOTUNE"


def compile_kernel(stock: Any, kernel: Any, config: Any, **kwargs: Any) -> Any:
    from ..core import choices, gpu_files

    choice = stamps.settings_in(kernel.inductor_meta)
    asked = None if option.KEY in kernel.fn.arg_names else option.checked(config.kwargs.get(option.KEY))
    if asked:
        choice = choice or settings.current()
    elif asked is False:
        choice = None
    if choice:
        # Templates, fixed configs and a user's kernels come with a number of warps that someone chose.
        is_reduction = is_generated(kernel) and kernel.heuristic_type.name == "REDUCTION"
        choice = choice._replace(
            choices=choices.renew(choice.choices), gpu=gpu_files.renew(choice.gpu), generated=is_reduction
        )
    # Inductor may pass one buffer under two names, but it reads and writes that buffer at one index.
    if choice and is_generated(kernel):
        choice = choice._replace(disjoint=_EVERY_KERNEL)
    with switch.pinned(choice):
        result = stock(kernel, config if asked is None else option.with_side(config, None), **kwargs)
    result.config = config
    return result


def trace_launch(stock: Any, tracer: Any, launched: Any, args: Any, kwargs: Any, *rest: Any) -> Any:
    """Move a launch's `triton_ext=` into its kernel's configs, as torch does with `num_warps=`."""
    # Torch turns `triton.heuristics` into configs, and then comes here again.
    kernel = launched.kernel
    if option.KEY in kwargs and option.KEY not in kernel.arg_names and not hasattr(kernel, "values"):
        kwargs = dict(kwargs)
        kernel = option.tuner_with_side(kernel, option.checked(tracer.get_value(kwargs.pop(option.KEY))))
        # Older releases lack this method.
        recreate = getattr(tracer, "recreate_variable", lambda old, **fields: type(old)(**fields))
        launched = recreate(launched, kernel=kernel, kernel_idx=None, grid=launched.grid)
    return stock(tracer, launched, args, kwargs, *rest)


def find_mutations(stock: Any, kernel: Any, arguments: Any, *args: Any, **kwargs: Any) -> Any:
    """Torch takes every key of a config for an argument, and would then assume that all arrays change."""
    if option.KEY not in kernel.arg_names:
        kernel = option.tuner_with_side(kernel, None) if hasattr(kernel, "configs") else kernel
        arguments = {name: value for name, value in arguments.items() if name != option.KEY}
    return stock(kernel, arguments, *args, **kwargs)


def backend_with_stocks_hash(stock: Any, *args: Any, **kwargs: Any) -> Any:
    import copy  # Not at the top, where it would add a millisecond to Python's start.

    copied = copy.copy(backend := stock(*args, **kwargs))
    copied.hash = functools.partial(switch.call_pinned, None, backend.hash)
    return copied


@functools.cache
def forget_unguarded_graphs() -> None:
    """Dynamo would go on running what it compiled before the hooks were installed."""
    if "torch._inductor.compile_fx" in sys.modules:
        sys.modules["torch._dynamo"].reset_code_caches()
