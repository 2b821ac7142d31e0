"""Has inductor's autotuner time stock's code beside ours, for TRITON_EXT_AUTOTUNE.

Each config becomes two variants, one for each compiler, so inductor's own choice and caches do the rest.
"""

import functools
import inspect
from collections.abc import Sequence
from typing import Any

from ..core.patching import Wrapper, replaced
from ..launches import code, launching
from ..launches.copies import is_capturing
from . import lone_config, stamps
from .option import KEY, with_side


def _if_asked(wrapper: Wrapper) -> Wrapper:
    """Limit a wrapper to the kernels whose stamps ask for autotuning."""

    @functools.wraps(wrapper)
    def limited(stock: Any, *args: Any, **kwargs: Any) -> Any:
        metas = (getattr(arg, "inductor_meta", None) for arg in args)
        choice = stamps.settings_in(kwargs.get("inductor_meta") or next(metas, None))
        return wrapper(stock, *args, **kwargs) if choice and choice.autotune else stock(*args, **kwargs)

    return limited


def _base(config: Any) -> str:
    return repr((sorted(with_side(config, None).kwargs.items()), config.num_warps, config.num_stages))


def _is_ours(config: Any) -> bool:
    return config.kwargs.get(KEY) is not False


@_if_asked
def add_stock_variants(stock: Any, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(stock).bind(*args, **kwargs)
    given = call.arguments
    given["configs"] = [
        variant
        for config in given["configs"]
        for variant in (
            [config] if KEY in config.kwargs else [with_side(config, True), with_side(config, False)]
        )
    ]

    def decorate(function: Any) -> Any:
        # The winner is saved beside this file, which a kernel with one config does not name.
        given["filename"] = given.get("filename") or function.fn.__code__.co_filename
        return stock(*call.args, **call.kwargs)(function)

    return decorate


@_if_asked
def compile_variant(stock: Any, kernel: Any, config: Any, **kwargs: Any) -> Any:
    # Our variant compiles first, and tells whether stock's pipeline would end the process.
    stock_aborts = _base(config) in vars(kernel).get("triton_ext_without_stock", ())
    takes_ours = stock_aborts and not _is_ours(config) and KEY not in kernel.fn.arg_names
    result = stock(kernel, with_side(config, True) if takes_ours else config, **kwargs)
    traits = code.traits_in_cache(result.kernel.hash, kernel.fn.__name__)
    # The traits travel with the result, out of a worker and into the graph's cache.
    result.config, result.triton_ext_traits = config, tuple(traits)
    if not traits.stock_compiles:
        vars(kernel).setdefault("triton_ext_without_stock", []).append(_base(config))
    return result


@_if_asked
def find_grid(stock: Any, grid: Any, config: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    """From 2.16, torch finds a grid only for the very config that the program gave."""
    given = (each["config"] for each in grid.inductor_meta["precomputed_grids"])
    if not any(KEY in each and each.items() <= config.items() for each in given):
        config = {name: value for name, value in config.items() if name != KEY}
    return stock(grid, config, *args, **kwargs)


def _launch(launcher: Any, names: Sequence[str], values: Sequence[Any]) -> None:
    """The last of the values are those of the keywords that `names` lists."""
    count = len(values) - len(names)
    keywords = dict(zip(names, values[count:], strict=True))
    launcher(*values[:count], **keywords, stream=launching.current_stream())


@_if_asked
def choose(stock: Any, kernel: Any, *args: Any, **kwargs: Any) -> Any:
    traits = {id(result.config): code.Traits(*result.triton_ext_traits) for result in kernel.compile_results}

    def identity(launcher: Any) -> tuple[str, str]:
        return _base(launcher.config), traits[id(launcher.config)].code

    ours = {identity(launcher) for launcher in kernel.launchers if _is_ours(launcher.config)}
    kernel.launchers = [
        each for each in kernel.launchers if _is_ours(each.config) or identity(each) not in ours
    ]
    kernel.launchers.sort(key=lambda each: not _is_ours(each.config))
    if is_capturing():
        # Nothing can be timed now, so each config keeps one variant, and no winner of ours is saved.
        kernel.launchers = list({_base(each.config): each for each in kernel.launchers[::-1]}.values())[::-1]
    if len(kernel.launchers) == 1:
        return None
    if len(kernel.launchers) > 2 or len({_base(each.config) for each in kernel.launchers}) > 1:
        return stock(kernel, *args, **kwargs)
    first, second = (functools.partial(_launch, each, list(kwargs)) for each in kernel.launchers)
    can_copy = all(each.can_run_unnoticed for each in traits.values())
    if not (times := can_copy and lone_config.milliseconds(first, second, [*args, *kwargs.values()])):
        del kernel.launchers[1:]
        return None
    found = dict(zip(kernel.launchers, times, strict=True))
    # Inductor still picks and saves the winner. It would also zero arrays, which stock leaves alone here.
    with replaced(kernel, bench=lambda each, *_, **__: found[each], reset_to_zero_args=lambda *_, **__: None):
        return stock(kernel, *args, **kwargs)


@_if_asked
def note_times(stock: Any, kernel: Any, *args: Any, **kwargs: Any) -> Any:
    times = stock(kernel, *args, **kwargs)
    slowest_first = sorted(times, key=times.get, reverse=True)
    kernel.triton_ext_best = {_is_ours(launcher.config): launcher.config for launcher in slowest_first}
    return times


@_if_asked
def descend(stock: Any, kernel: Any, launcher: Any, *args: Any, **kwargs: Any) -> Any:
    """Coordinate descent never changes the compiler, so run it again from the other one's best config."""
    first = stock(kernel, launcher, *args, **kwargs)
    side = not _is_ours(launcher.config)
    start = vars(kernel).get("triton_ext_best", {}).get(side) or with_side(launcher.config, side)
    # Inductor declines to tune some kinds of kernel.
    is_declined = not getattr(first.config, "found_by_coordesc", False)
    if is_declined or "triton_ext_without_stock" in vars(kernel) or is_capturing():
        return first
    second = stock(kernel, kernel._precompile_config(start).make_launcher(), *args, **kwargs)
    if kernel.bench(second, *args, **kwargs) < kernel.bench(first, *args, **kwargs):
        return second
    if kernel.save_cache_hook:
        kernel.save_cache_hook(first.config, kernel.autotune_time_taken_ns, found_by_coordesc=True)
    return first
