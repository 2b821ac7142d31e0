"""Acts on a module once the program imports it, so that the plugin imports neither Triton nor torch early."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_actions: dict[str, list[Callable[[Any], object]]] = {}


class _Loader:
    """A module's own loader, followed by the actions."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for action in _actions[self._spec.name]:
            action(module)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _actions:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and spec.loader:
            spec.loader = _Loader(spec)
        return spec


def when_imported(name: str, action: Callable[[Any], object]) -> None:
    """Call `action` with the module: now if it is loaded, or else as the last step of its import."""
    if sys.modules.get(name):
        # This waits if another thread is halfway through the module.
        action(importlib.import_module(name))
        return
    if not _actions:
        sys.meta_path.insert(0, _Finder())
    _actions.setdefault(name, []).append(action)
