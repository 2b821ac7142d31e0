"""The one mechanism by which the package changes other code. `hooks.table` lists the plugin's patches."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

from .errors import TritonExtError
from .imports import when_imported

Wrapper = Callable[..., Any]
"""Runs in place of a function, and gets that function as its first argument."""
Patches = dict[str, Any]
"""Maps a target, such as `module:Class.method`, to a wrapper, or to a descriptor that replaces it."""


def find(target: str, patch: object = None) -> tuple[Any, str]:
    """Return the owner of a target and its name there. If it is to be wrapped, it must exist."""
    module, _, path = target.partition(":")
    *owners, name = path.split(".")
    try:
        owner = functools.reduce(getattr, owners, importlib.import_module(module))
        if callable(patch):
            getattr(owner, name)
    except (ImportError, AttributeError) as error:
        package = module.partition(".")[0]
        release = f"{package} {getattr(sys.modules.get(package), '__version__', '')}"
        raise TritonExtError(f"triton_ext needs {module}.{path}, which {release} lacks") from error
    return owner, name


def _stored(owner: Any, name: str) -> Any:
    import inspect  # Not at the top, where it would slow Python's start.

    return inspect.getattr_static(owner, name)


def _function_in(stored: Any) -> Any:
    return stored.__func__ if isinstance(stored, classmethod | staticmethod) else stored


def _replace(owner: Any, name: str, value: object) -> Callable[[], None]:
    """Set an attribute, and return the function that undoes that."""
    is_own, before = name in vars(owner), vars(owner).get(name)
    setattr(owner, name, value)
    return lambda: setattr(owner, name, before) if is_own else delattr(owner, name)


class Patcher(contextlib.ExitStack):
    """Applies patches, which last until its `with` block ends, or without one for the whole process."""

    is_open = True

    def __exit__(self, *details: Any) -> Any:
        self.is_open = False
        return super().__exit__(*details)

    def when_imported(self, module: str, action: Callable[[Any], object]) -> None:
        when_imported(module, lambda loaded: self.is_open and action(loaded))

    def install(self, patches: Patches) -> None:
        """Apply each patch as soon as its module is imported."""

        def apply(target: str, patch: Any, _: object) -> None:
            (self.wrap if callable(patch) else self.set)(*find(target, patch), patch)

        for target, patch in patches.items():
            self.when_imported(target.partition(":")[0], functools.partial(apply, target, patch))

    def set(self, owner: Any, name: str, value: object) -> None:
        self.callback(_replace(owner, name, value))

    def wrap(self, owner: Any, name: str, wrapper: Wrapper) -> Any:
        """Wrap a function, a static method or a class method, and return the new function."""
        stock, is_removed = _function_in(stored := _stored(owner, name)), False

        def around(function: Any) -> Any:
            call = functools.partial(wrapper, function)

            @functools.wraps(function, assigned=(*functools.WRAPPER_ASSIGNMENTS, "cache_clear", "cache_info"))
            def patched(*args: Any, **kwargs: Any) -> Any:
                if self.is_open:
                    return call(*args, **kwargs)
                # A module that loaded meanwhile may have kept this function, and must see later patches.
                return (_function_in(_stored(owner, name)) if is_removed else function)(*args, **kwargs)

            return patched

        def remove() -> None:
            nonlocal is_removed
            # Under a later patch it stays, and passes calls on: to remove it would remove that patch too.
            if is_removed := _function_in(_stored(owner, name)) is patched:
                undo()

        patched = around(stock)
        # Callers skip a function's cache through this attribute, and must not skip the wrapper with it.
        if hasattr(stock, "cache_info"):
            patched.__wrapped__ = around(stock.__wrapped__)
        undo = _replace(owner, name, patched if stock is stored else type(stored)(patched))
        self.callback(remove)
        return patched


@contextlib.contextmanager
def replaced(owner: Any, **attributes: Any) -> Iterator[None]:
    """Give an instance these attributes until the block ends. This is cheap enough for a launch."""
    own = vars(owner)
    before = {name: own[name] for name in attributes if name in own}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            own.pop(name, None)
        own.update(before)


@contextlib.contextmanager
def assigned(variable: ContextVar[Any], value: object) -> Iterator[Any]:
    """Give a context variable this value until the block ends."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)
