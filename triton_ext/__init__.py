"""Global, cost-driven layout assignment for the Triton GPU compiler."""

from .core import imports as _imports
from .errors import FallbackWarning, ReportWarning, TritonExtError, UntriedReleaseWarning
from .hooks.control import follow_environment
from .switch import disable, enable, enabled, is_enabled

__all__ = [
    "FallbackWarning",
    "ReportWarning",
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


follow_environment()
_imports.when_imported("torch._dynamo.backends.registry", _register_backend)
