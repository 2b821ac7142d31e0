"""The 128 bytes that describe a tensor to the TMA unit."""

from collections.abc import Mapping
from typing import Any

from ..errors import UnknownInstruction


def encode(address: int, descriptor: Any, facts: Mapping[str, Any]) -> bytes:
    """`descriptor` is Triton's `TensorDescriptor`, and `facts` its entry in `tensordesc_meta`."""
    raise UnknownInstruction("tensor descriptors made on the host")
