"""Carries the plugin's state through torch.compile.

The state is fixed when inductor receives a graph, for the backward graph too, and is written into the source
of each kernel. So a kernel compiles the same way in any process and at any later time, and every cache that
is keyed by source, the autotuning caches among them, tells the states apart. The other caches get the key
added. While the plugin is off, sources and keys are stock's.
"""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

from ..core import settings, switch
from . import precompile, stamps, wrapping

_ENTRY = "triton_ext"
_EVERY_KERNEL = "."
_TUNER = "_inductor.runtime.triton_heuristics"
_TRACER = "_higher_order_ops.triton_kernel_wrap"


def recompile_when_changed(module: str, function: str) -> None:
    """Guard the frame that dynamo is compiling, if any, on what a function returns."""
    from torch._dynamo import guards, source, symbolic_convert

    if frame := getattr(symbolic_convert.tls, "current_tx", None):
        result = source.CallFunctionNoArgsSource(source.AttrSource(frame.import_source(module), function))
        guards.install_guard(result.make_guard(guards.GuardBuilder.EQUALS_MATCH))


def _compile_graph(stock: Any, *args: Any, **kwargs: Any) -> Any:
    import inspect

    if not switch.is_pinned():
        recompile_when_changed(switch.__name__, "cache_key")
    choice = switch.active()
    precompile.save_only_under(switch.key_of(choice))
    call = inspect.signature(stock).bind(*args, **kwargs)
    call.apply_defaults()
    # Inductor keeps this function for the backward graph, which it compiles on first use.
    call.arguments["inner_compile"] = switch.pinned(choice)(call.arguments["inner_compile"])
    with switch.pinned(choice):
        return stock(*call.args, **call.kwargs)


def _graph_state() -> settings.Settings | None:
    """Return the state for the graph being compiled. Its `options` are in inductor's config by now."""
    from torch._inductor import config

    choice = switch.active()
    # Older releases lack the last two of inductor's.
    if choice and (
        settings.torch_is_deterministic()
        or config.deterministic
        or getattr(config, "batch_invariant", False)
        or getattr(config, "numerics", None) == "strict"
    ):
        return choice._replace(keep_order=True)
    return choice


def _describe_graph(stock: Any, details: Any, *args: Any, **kwargs: Any) -> None:
    """The keys of the FX graph cache and the AOT autograd cache are digests of these details."""
    stock(details, *args, **kwargs)
    if key := switch.key_of(_graph_state()):
        details.triton_ext = key


def _describe_system(stock: Any) -> Any:
    """Programs with their own cache of compiled graphs, such as vLLM, put this in its key."""
    system, key = stock(), switch.key_of(_graph_state())
    # Its "hash" stays, since torch names a file by that once for the whole process.
    return {**system, _ENTRY: key} if key else system


def _describe_kernel(stock: Any, *args: Any) -> Any:
    meta, choice = stock(*args), _graph_state()
    return {**meta, _ENTRY: stamps.write(choice)} if choice else meta


def _key_template(stock: Any, *args: Any, **kwargs: Any) -> Any:
    key = stock(*args, **kwargs)
    return key and key + switch.key_of(_graph_state())


def _is_generated(kernel: Any) -> bool:
    return not kernel.custom_kernel and kernel.heuristic_type.name != "USER_AUTOTUNE"


def _stamped(meta: dict[str, Any] | None) -> settings.Settings | None:
    stamp = (meta or {}).get(_ENTRY)
    return stamps.read(stamp) if stamp else None


def _compile_kernel(stock: Any, kernel: Any, config: Any, **kwargs: Any) -> Any:
    from ..core import choices
    from . import inductor_autotune, option

    choice = _stamped(kernel.inductor_meta)
    tunes = bool(choice and choice.autotune)
    asked = None if option.KEY in kernel.fn.arg_names else option.checked(config.kwargs.get(option.KEY))
    if asked:
        choice = choice or settings.current()
    elif asked is False and inductor_autotune.may_take_stock(kernel, config):
        choice = None
    if choice:
        choice = choice._replace(choices=choices.renew(choice.choices))
    # Inductor may pass one buffer under two names, but it reads and writes that buffer at one index.
    if choice and _is_generated(kernel):
        choice = choice._replace(disjoint=_EVERY_KERNEL)
    with switch.pinned(choice):
        result = stock(kernel, config if asked is None else option.with_side(config, None), **kwargs)
    result.config = config
    if tunes:
        inductor_autotune.note_traits(kernel, result)
    return result


def _trace_launch(stock: Any, tracer: Any, launched: Any, args: Any, kwargs: Any, *rest: Any) -> Any:
    """Move a launch's `triton_ext=` into its kernel's configs, as torch does with `num_warps=`."""
    from . import option

    # Torch turns `triton.heuristics` into configs, and then comes here again.
    kernel = launched.kernel
    if option.KEY in kwargs and option.KEY not in kernel.arg_names and not hasattr(kernel, "values"):
        kwargs = dict(kwargs)
        kernel = option.tuner_with_side(kernel, option.checked(tracer.get_value(kwargs.pop(option.KEY))))
        # Older releases lack this method.
        recreate = getattr(tracer, "recreate_variable", lambda old, **fields: type(old)(**fields))
        launched = recreate(launched, kernel=kernel, kernel_idx=None, grid=launched.grid)
    return stock(tracer, launched, args, kwargs, *rest)


def _find_mutations(stock: Any, kernel: Any, arguments: Any, *args: Any, **kwargs: Any) -> Any:
    """Torch takes every key of a config for an argument, and would then assume that all arrays change."""
    from . import option

    if option.KEY not in kernel.arg_names:
        kernel = option.tuner_with_side(kernel, None) if hasattr(kernel, "configs") else kernel
        arguments = {name: value for name, value in arguments.items() if name != option.KEY}
    return stock(kernel, arguments, *args, **kwargs)


def _when_tuning(name: str) -> Callable[..., Any]:
    """Return a wrapper that calls this function of `inductor_autotune` for the kernels that ask for it."""

    def wrapper(stock: Any, *args: Any, **kwargs: Any) -> Any:
        meta = kwargs.get("inductor_meta") or next(
            (getattr(arg, "inductor_meta", None) for arg in args), None
        )
        if not ((choice := _stamped(meta)) and choice.autotune):
            return stock(*args, **kwargs)
        from . import inductor_autotune

        return getattr(inductor_autotune, name)(stock, *args, **kwargs)

    return wrapper


def _backend_with_stocks_hash(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """Torch hashes this backend once for the whole process, and keys its autotuning results by that."""
    import copy  # Not at the top, where it would add a millisecond to Python's start.

    twin = copy.copy(backend := stock(*args, **kwargs))
    twin.hash = functools.partial(switch.call_pinned, None, backend.hash)
    return twin


_WRAPPERS: wrapping.Wrappers = {
    ("_inductor.compile_fx", "compile_fx"): _compile_graph,
    ("_inductor.codecache", "FxGraphHashDetails.__init__"): _describe_graph,
    ("_inductor.codecache", "CacheBase.get_system"): _describe_system,
    ("_inductor.codegen.triton", "TritonKernel.inductor_meta_common"): _describe_kernel,
    ("_inductor.select_algorithm", "GeneratedCodeCache.make_key"): _key_template,
    (_TUNER, "CachingAutotuner._precompile_config"): _compile_kernel,
    (_TUNER, "cached_autotune"): _when_tuning("add_twins"),
    (_TUNER, "CachingAutotuner.autotune_to_one_config"): _when_tuning("choose"),
    (_TUNER, "CachingAutotuner.benchmark_all_configs"): _when_tuning("note_times"),
    (_TUNER, "CachingAutotuner.coordinate_descent_tuning"): _when_tuning("descend"),
    (_TRACER, "TritonHOPifier.call_triton_kernel"): _trace_launch,
    (_TRACER, "generate_ttir"): _find_mutations,
    ("utils._triton", "triton_backend"): _backend_with_stocks_hash,
}


@functools.cache
def install() -> None:
    wrapping.install(_WRAPPERS)
    precompile.install()


def load_hooked_modules() -> None:
    """Meet now any error that a program would meet as torch loads its parts."""
    for module, _ in _WRAPPERS | precompile.WRAPPERS:
        importlib.import_module(f"torch.{module}")


@functools.cache
def forget_unguarded_graphs() -> None:
    """Dynamo would go on running what it compiled before `install`."""
    if "torch._inductor.compile_fx" in sys.modules:
        sys.modules["torch._dynamo"].reset_code_caches()
