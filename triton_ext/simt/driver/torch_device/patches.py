"""Changes to torch that last as long as a virtual GPU does, including those to parts that load later."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

from ....core.imports import when_imported

Wrapper = Callable[..., Any]
"""Gets the stock function as its first argument."""


class Patches(contextlib.ExitStack):
    is_open = True

    def __exit__(self, *details: Any) -> Any:
        self.is_open = False
        return super().__exit__(*details)

    def when_imported(self, name: str, action: Callable[[Any], object]) -> None:
        when_imported(name, lambda module: self.is_open and action(module))

    def set(self, owner: Any, name: str, value: object) -> None:
        self.enter_context(mock.patch.object(owner, name, value))

    def wrap(self, owner: Any, name: str, wrapper: Wrapper) -> Any:
        found = inspect.getattr_static(owner, name)
        stock: Any = found.__func__ if isinstance(found, classmethod | staticmethod) else found

        @functools.wraps(stock, assigned=(*functools.WRAPPER_ASSIGNMENTS, "cache_clear", "cache_info"))
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            if self.is_open:
                return wrapper(stock, *args, **kwargs)
            # A module that loaded meanwhile has kept this function.
            now = inspect.getattr_static(owner, name)
            return getattr(now, "__func__", now)(*args, **kwargs)

        self.set(owner, name, wrapped if stock is found else type(found)(wrapped))
        return wrapped

    def wrap_when_imported(self, wrappers: dict[tuple[str, str], Wrapper]) -> None:
        """`wrappers` go by module under torch and function."""

        def wrap(path: str, wrapper: Wrapper, module: Any) -> None:
            self.wrap(*find(module, path), wrapper)

        for (module, path), wrapper in wrappers.items():
            self.when_imported(f"torch.{module}", functools.partial(wrap, path, wrapper))


def find(module: Any, path: str) -> tuple[Any, str]:
    """Return the owner of what a dotted path names, and its name there."""
    *owners, name = path.split(".")
    return functools.reduce(getattr, owners, module), name


def returning(value: object) -> Wrapper:
    return lambda *_, **__: value


def is_program(module: str) -> bool:
    """Dynamo's variables make calls for the program that they trace."""
    return module.partition(".")[0] != "torch" or module.startswith("torch._dynamo.variables")


def program_asks() -> bool:
    """Whether the stand-in that is running was called from outside torch."""
    frame: Any = sys._getframe(1)
    while (module := frame.f_globals.get("__name__", "")).startswith(__package__):
        frame = frame.f_back
    return is_program(module)
