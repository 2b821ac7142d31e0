"""The few values that a dry run keeps: those of short arrays, which programs take sizes and indices from."""

from dataclasses import dataclass
from typing import Any

PLACEHOLDER = 1
"""Stands for each number that was never computed. Unlike zero, it can be a divisor or a count."""
_ATTRIBUTE = "_triton_ext_shadow"


@dataclass
class Shadow:
    """What is kept of one storage of the GPU."""

    is_known: bool = True
    """False once a placeholder has gone into it."""
    host: Any = None
    """A storage on the host with the same size, once any value is needed."""


def shadow_of(tensor: Any) -> Shadow:
    """Torch keeps a storage's Python object for as long as the storage lives."""
    shadow: Shadow = vars(tensor.untyped_storage()).setdefault(_ATTRIBUTE, Shadow())
    return shadow


def forget(tensor: Any) -> None:
    shadow = shadow_of(tensor)
    shadow.is_known, shadow.host = False, None


def known_values(tensor: Any, dtype: str) -> Any:
    """Return a NumPy array of all that the tensor's storage holds, or None if that is not known."""
    import numpy as np

    from ..launches.memory import bytes_at

    if not (shadow := shadow_of(tensor)).is_known or shadow.host is None:
        return None
    size = shadow.host.nbytes()
    return np.frombuffer(bytes_at(shadow.host.data_ptr(), size), dtype, size // np.dtype(dtype).itemsize)
