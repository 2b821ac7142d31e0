"""The switch under the name that release 0.1.0 gave it, which the guards that dynamo saves have too."""

from .core.switch import cache_key, disable, is_enabled
from .hooks.control import enable, enabled

__all__ = ["cache_key", "disable", "enable", "enabled", "is_enabled"]
