"""`triton_ext=True` or `False`, in a launch or in a `triton.Config`, which chooses that launch's compiler.

Triton puts unknown options in its key, so a launch costs no more. This acts only when it is about to compile.
"""

from typing import Any

from ..core.errors import TritonExtError

KEY = "triton_ext"


def checked(value: object) -> bool | None:
    """None leaves the choice to the switch."""
    if value is None or isinstance(value, bool):
        return value
    raise TritonExtError(f"{KEY}={value!r} is neither True nor False")


def with_side(config: Any, is_ours: bool | None) -> Any:
    """Return a copy of a `triton.Config` that asks for our compiler, for stock, or with None for neither."""
    # `copy.copy` drops the attributes that inductor adds.
    variant = object.__new__(type(config))
    kwargs = {name: value for name, value in config.kwargs.items() if name != KEY}
    vars(variant).update(vars(config), kwargs=kwargs | ({} if is_ours is None else {KEY: is_ours}))
    return variant


def tuner_with_side(kernel: Any, is_ours: bool | None) -> Any:
    """Take a kernel or its autotuner, and return an autotuner whose every config asks for this side."""
    import copy

    import triton

    tuner = (
        copy.copy(kernel) if hasattr(kernel, "configs") else triton.autotune([triton.Config({})], [])(kernel)
    )
    tuner.configs = [with_side(config, is_ours) for config in tuner.configs]
    return tuner


def pack_args(stock: Any, function: Any, backend: Any, kwargs: dict[str, Any], *rest: Any) -> Any:
    if KEY in kwargs and KEY not in function.arg_names:
        kwargs = dict(kwargs)
        checked(kwargs.pop(KEY))
    return stock(function, backend, kwargs, *rest)
