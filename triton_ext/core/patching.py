"""The one mechanism by which the package changes other code. `hooks.table` lists the plugin's patches."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Iterator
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


def _wrapped(stored: Any, wrapper: Wrapper) -> Any:
    """Return what to store in place of a function, a static method or a class method."""
    stock = _function_in(stored)

    @functools.wraps(stock, assigned=(*functools.WRAPPER_ASSIGNMENTS, "cache_clear", "cache_info"))
    def patched(*args: Any, **kwargs: Any) -> Any:
        return wrapper(stock, *args, **kwargs)

    # Callers skip a function's cache through this attribute, and must not skip the wrapper with it.
    if hasattr(stock, "cache_info"):
        vars(patched)["__wrapped__"] = functools.partial(wrapper, stock.__wrapped__)
    return patched if stock is stored else type(stored)(patched)


def _apply(owner: Any, name: str, patch: Any) -> None:
    setattr(owner, name, _wrapped(_stored(owner, name), patch) if callable(patch) else patch)


def install(patches: Patches) -> None:
    """Apply each patch for the rest of the process, as soon as its module is imported."""

    def apply(target: str, patch: Any, _: object) -> None:
        _apply(*find(target, patch), patch)

    for target, patch in patches.items():
        when_imported(target.partition(":")[0], functools.partial(apply, target, patch))


class Scope(contextlib.ExitStack):
    """Patches that last until a block ends."""

    is_open = True

    def __exit__(self, *details: Any) -> Any:
        self.is_open = False
        return super().__exit__(*details)

    def when_imported(self, module: str, action: Callable[[Any], object]) -> None:
        when_imported(module, lambda loaded: self.is_open and action(loaded))

    def _replace(self, owner: Any, name: str, value: object) -> Callable[[], None]:
        """Set an attribute, and return the function that undoes that."""
        if name in vars(owner):
            undo = functools.partial(setattr, owner, name, vars(owner)[name])
        else:
            undo = functools.partial(delattr, owner, name)
        setattr(owner, name, value)
        return undo

    def set(self, owner: Any, name: str, value: object) -> None:
        self.callback(self._replace(owner, name, value))

    def wrap(self, owner: Any, name: str, wrapper: Wrapper) -> Any:
        """Wrap a function, and return what now stands for it."""
        is_removed = False

        def while_open(stock: Any, /, *args: Any, **kwargs: Any) -> Any:
            if self.is_open:
                return wrapper(stock, *args, **kwargs)
            # A module that was imported meanwhile may have kept this function, and must see later patches.
            return (_function_in(_stored(owner, name)) if is_removed else stock)(*args, **kwargs)

        def remove() -> None:
            nonlocal is_removed
            # Under a later patch it stays, and passes calls on: to remove it would remove that patch too.
            if is_removed := _stored(owner, name) is patched:
                undo()

        undo = self._replace(owner, name, patched := _wrapped(_stored(owner, name), while_open))
        self.callback(remove)
        return _function_in(patched)

    def install(self, wrappers: Patches) -> None:
        def apply(target: str, wrapper: Wrapper, _: object) -> None:
            self.wrap(*find(target, wrapper), wrapper)

        for target, wrapper in wrappers.items():
            self.when_imported(target.partition(":")[0], functools.partial(apply, target, wrapper))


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
