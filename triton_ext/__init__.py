"""Global, cost-driven layout assignment for the Triton GPU compiler."""

import os as _os

from .core import __version__ as __version__
from .core import imports as _imports
from .core.errors import (
    FallbackWarning,
    ReportWarning,
    StaleFileWarning,
    TritonExtError,
    UntriedReleaseWarning,
)
from .core.switch import disable, is_enabled
from .hooks import control as _control
from .hooks.control import enable, enabled

__all__ = [
    "FallbackWarning",
    "ReportWarning",
    "StaleFileWarning",
    "TritonExtError",
    "UntriedReleaseWarning",
    "disable",
    "enable",
    "enabled",
    "is_enabled",
]


def _register_backend(registry: object) -> None:
    from . import inductor

    inductor.register_backend(registry)


def _start_verifying() -> None:
    from .cli import verified

    verified.start()


_control.start()
_imports.when_imported("torch._dynamo.backends.registry", _register_backend)
if "_TRITON_EXT_VERIFY" in _os.environ:
    from .trials import joining as _joining

    _joining.join(_start_verifying)
