"""Has `triton.autotune` time stock's code beside ours, for TRITON_EXT_AUTOTUNE.

Each config gets a variant that asks for stock's code, so the autotuner's own choice and caches do the rest.
"""

import math
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from ..core import interruptions
from ..launches import code
from ..launches.copies import Undo
from ..launches.memory import CannotCopyError, unobserved
from .option import KEY, with_side

_NOT_TIMED = [math.inf] * 3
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


_current: ContextVar[_Tuning | None] = ContextVar("triton_ext_tuning", default=None)


def run(stock: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if KEY in kwargs or KEY in tuner.arg_names:
        return stock(tuner, *args, **kwargs)
    own = object.__new__(type(tuner))
    # Reading the cache creates it, and the copy must share it.
    _ = tuner.cache
    vars(own).update(vars(tuner))
    if len(tuner.configs) == 1:
        # The autotuner tunes only if it sees several configs. Stock would not have pruned this one.
        own.configs, own.early_config_prune, own.perf_model = [*tuner.configs] * 2, None, None
    token = _current.set(_Tuning(own, tuner.configs))
    try:
        return stock(own, *args, **kwargs)
    finally:
        _current.reset(token)
        vars(tuner).update({name: vars(own)[name] for name in _FINDINGS if name in vars(own)})


def prune_configs(stock: Any, tuner: Any, kwargs: Any) -> Any:
    if not (tuning := _current.get()) or tuning.tuner is not tuner:
        return stock(tuner, kwargs)
    kept = list(stock(tuner, kwargs))[: 1 if len(tuning.configs) == 1 else None]
    tuning.has_one_config = len(kept) == 1
    if tuning.has_one_config:
        # Stock would not have tuned, and so would have called neither.
        tuner.pre_hook = tuner.post_hook = lambda *_, **__: None
    tuning.variants = [with_side(config, False) for config in kept if KEY not in config.kwargs]
    return [*kept, *tuning.variants]


def _is_worth_timing(tuning: _Tuning, config: Any, args: Any, meta: dict[str, Any]) -> bool:
    """Tell whether the two compilers give this config different code, which is safe to launch again."""
    options = {**meta, **with_side(config, None).all_kwargs(), "warmup": True}
    try:
        # It may set the block shapes of descriptors.
        if config.pre_hook:
            config.pre_hook({**tuning.tuner.nargs, **options})
        kernel, given = tuning.tuner.fn.run(*args, **options), tuning.tuner.nargs | options
        ours, kinds = code.traits(kernel), kernel.src.signature
        can_undo = ours.stays_in_arguments and not code.has_bare_address(kinds, list(map(given.get, kinds)))
        return (
            ours.stock_compiles
            and (can_undo or not tuning.has_one_config)
            and ours.code != code.traits(tuning.tuner.fn.run(*args, **options, **{KEY: False})).code
        )
    except Exception:
        interruptions.reraise()
        # An error of ours is raised again as our config is timed or launched. If only stock fails, ours wins.
        return False


def bench(stock: Any, tuner: Any, /, *args: Any, config: Any, **meta: Any) -> Any:
    tuning = _current.get()
    if not tuning or tuning.tuner is not tuner or not (tuning.has_one_config or config in tuning.variants):
        return stock(tuner, *args, config=config, **meta)
    if not tuning.variants or not _is_worth_timing(tuning, config, args, meta):
        return _NOT_TIMED
    if not tuning.has_one_config:
        return stock(tuner, *args, config=config, **meta)
    try:
        with unobserved(), Undo([*args, *meta.values()]) as undo:
            tuner.post_hook = lambda *_, **__: undo.last_launch()
            return stock(tuner, *args, config=config, **meta)
    except CannotCopyError:
        return _NOT_TIMED
