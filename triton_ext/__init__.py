"""Global, cost-driven layout assignment for the Triton GPU compiler."""

from .errors import FallbackWarning, ReportWarning, TritonExtError, UntriedReleaseWarning
from .switch import disable, enable, enabled, follow_environment, is_enabled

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

follow_environment()
