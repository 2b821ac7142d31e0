"""Wraps private functions of torch as their modules load."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from ..core.errors import TritonExtError
from ..core.imports import when_imported

Wrappers = dict[tuple[str, str], Callable[..., Any]]
"""By module under torch and function. Each gets the stock function as its first argument."""


def _wrap(path: str, wrapper: Callable[..., Any], module: Any) -> None:
    *owners, name = path.split(".")
    try:
        owner = functools.reduce(getattr, owners, module)
        found = vars(owner)[name]
    except (AttributeError, KeyError):
        version = sys.modules["torch"].__version__
        raise TritonExtError(
            f"triton_ext needs {module.__name__}.{path}, which torch {version} lacks"
        ) from None
    # `inductor_meta_common` is a static method in torch 2.10, and a class method later.
    stock: Any = found.__func__ if isinstance(found, (classmethod, staticmethod)) else found

    @functools.wraps(stock, assigned=(*functools.WRAPPER_ASSIGNMENTS, "cache_clear", "cache_info"))
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(stock, *args, **kwargs)

    # Callers skip a function's cache through this attribute, and must not skip the wrapper with it.
    if hasattr(stock, "cache_info"):
        vars(wrapped)["__wrapped__"] = functools.partial(wrapper, stock.__wrapped__)
    setattr(owner, name, wrapped if stock is found else type(found)(wrapped))


def install(wrappers: Wrappers) -> None:
    for (module, path), wrapper in wrappers.items():
        when_imported(f"torch.{module}", functools.partial(_wrap, path, wrapper))
