"""Has `triton.autotune` time stock's code beside ours, for TRITON_EXT_AUTOTUNE.

Each config gets a variant that asks for stock's code, so the autotuner's own choice and caches do the rest.
"""

import functools
import math
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from triton.runtime.errors import OutOfResources

from ..core import interruptions, switch
from ..launches import code, launching
from ..launches.copies import is_capturing
from . import lone_config
from .option import KEY, with_side

_NOT_TIMED = [math.inf] * 3
_TIMES = "cache_triton_ext"
"""The attribute of a tuner that has a lone config's times, by our kernel's hash. Other keys reuse them."""
_WINNERS = "triton_ext_lone_winners"
"""The attribute that has a cache for each lone config. Stock has none, so a program may change its config."""
_FINDINGS = ("best_config", "bench_time", "configs_timings")


@dataclass
class _Tuning:
    tuner: Any
    """A copy of the program's, which other threads may be using."""
    configs: list[Any]
    """As the program gave them."""
    has_one_config: bool = False
    """If so, the program expects one launch, and has not guarded its arrays against more."""
    variants: Sequence[Any] = ()
    """The configs that we added, which ask for stock's code."""
    times: Sequence[float] = ()
    """Of a lone config: ours, and stock's."""
    has_called_pre_hook: bool = False


_current: ContextVar[_Tuning | None] = ContextVar("triton_ext_tuning", default=None)


def _constants_among_keys(tuner: Any) -> list[str]:
    function = tuner.fn
    while hasattr(function, "fn") and not hasattr(function, "params"):
        function = function.fn
    return [
        each.name for each in getattr(function, "params", ()) if each.is_constexpr and each.name in tuner.keys
    ]


def run(stock: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if KEY in kwargs or KEY in tuner.arg_names:
        return stock(tuner, *args, **kwargs)
    own = object.__new__(type(tuner))
    # Reading the cache creates it, and the copy must share it.
    _ = tuner.cache
    vars(tuner).setdefault(_TIMES, {})
    vars(own).update(vars(tuner))
    if len(tuner.configs) == 1:
        # The autotuner tunes only if it sees several configs. Stock would not have pruned this one.
        own.configs, own.early_config_prune, own.perf_model = [*tuner.configs] * 2, None, None
        # Nor would it have tuned for each key. Only a constant gives other code to time.
        own.keys = _constants_among_keys(tuner)
        identity = switch.cache_key(), str(tuner.configs[0]), tuner.configs[0].pre_hook
        own.cache = vars(tuner).setdefault(_WINNERS, {}).setdefault(identity, {})
    token = _current.set(_Tuning(own, tuner.configs))
    try:
        return stock(own, *args, **kwargs)
    finally:
        _current.reset(token)
        vars(tuner).update({name: vars(own)[name] for name in _FINDINGS if name in vars(own)})


def _call_once(pre_hook: Any, arguments: dict[str, Any]) -> None:
    """The timing needs a lone config's hook to have run, and the launch that follows must not repeat it."""
    tuning = _current.get()
    if not (tuning and tuning.has_called_pre_hook):
        pre_hook(arguments)
    if tuning:
        tuning.has_called_pre_hook = True


def _as_lone(tuner: Any, config: Any, kwargs: dict[str, Any]) -> Any:
    """Stock would not have tuned, and so would have called no hook of the tuner's and saved nothing."""
    tuner.pre_hook = tuner.post_hook = lambda *_, **__: None
    saved = *config.kwargs.values(), *map({**tuner.nargs, **kwargs}.get, tuner.keys)
    # JSON refuses a dtype, and would turn a tuple into a list.
    if not all(isinstance(each, int | float | str | None) for each in saved):
        tuner.cache_results = False
    if config.pre_hook:
        config = with_side(config, config.kwargs.get(KEY))
        config.pre_hook = functools.partial(_call_once, config.pre_hook)
    return config


def prune_configs(stock: Any, tuner: Any, kwargs: Any) -> Any:
    if not (tuning := _current.get()) or tuning.tuner is not tuner:
        return stock(tuner, kwargs)
    kept = list(stock(tuner, kwargs))[: 1 if len(tuning.configs) == 1 else None]
    tuning.has_one_config = len(kept) == 1
    if tuning.has_one_config:
        kept = [_as_lone(tuner, kept[0], kwargs)]
    if is_capturing() or kwargs.get("warmup"):
        # Nothing can be timed now. What is chosen instead must not last, in memory or on disk.
        if tuning.has_one_config:
            tuner.cache, tuner.cache_results = {}, False
        return kept
    tuning.variants = [with_side(config, False) for config in kept if KEY not in config.kwargs]
    return [*kept, *tuning.variants]


def _both_kernels(tuning: _Tuning, config: Any, args: Any, options: dict[str, Any]) -> tuple[Any, Any] | None:
    """Return our code and stock's for this config, if they differ."""
    try:
        # It may set the block shapes of descriptors.
        if config.pre_hook:
            config.pre_hook({**tuning.tuner.nargs, **options})
        ours = tuning.tuner.fn.run(*args, **options | {"warmup": True})
        if not (traits := code.traits(ours)).stock_compiles:
            return None
        stock = tuning.tuner.fn.run(*args, **options | {"warmup": True, KEY: False})
        return (ours, stock) if traits.code != code.traits(stock).code else None
    except Exception:
        interruptions.reraise()
        # An error of ours is raised again as our config is timed or launched. If only stock fails, ours wins.
        return None


def _time_lone_config(tuner: Any, ours: Any, stock: Any, args: Any, options: dict[str, Any]) -> Any:
    """Return both times, or None."""
    grid: list[int] = []
    values: list[Any] = []

    def note_launch(bound: dict[str, Any]) -> tuple[int]:
        """Only the grid's function sees the arguments as defaults and heuristics have completed them."""
        grid.extend(options["grid"](bound) if callable(options["grid"]) else options["grid"])
        values.extend(bound.values())
        return (0,)

    if not code.traits(ours).can_run_unnoticed:
        return None
    try:
        tuner.fn.run(*args, **options | {"grid": note_launch})
    except OutOfResources:
        return math.inf, 0.0
    if not all(grid) or code.has_bare_address(ours.src.signature, values):
        return None

    def launcher(kernel: Any) -> lone_config.Launcher:
        return lambda copied: launching.submit(kernel.run, kernel, (*grid, 1, 1)[:3], copied)

    return lone_config.milliseconds(launcher(ours), launcher(stock), values)


def bench(stock: Any, tuner: Any, /, *args: Any, config: Any, **meta: Any) -> Any:
    tuning = _current.get()
    if not tuning or tuning.tuner is not tuner or not (tuning.has_one_config or config in tuning.variants):
        return stock(tuner, *args, config=config, **meta)
    options = {**meta, **with_side(config, None).all_kwargs()}
    if not tuning.has_one_config:
        differ = _both_kernels(tuning, config, args, options)
        return stock(tuner, *args, config=config, **meta) if differ else _NOT_TIMED
    if not tuning.times and tuning.variants and (kernels := _both_kernels(tuning, config, args, options)):
        known, digest = vars(tuner)[_TIMES], kernels[0].hash
        tuning.times = known[digest] = known.get(digest) or _time_lone_config(tuner, *kernels, args, options)
    tuning.times = tuning.times or _NOT_TIMED
    return [tuning.times[config in tuning.variants]] * 3
