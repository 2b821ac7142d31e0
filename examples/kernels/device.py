"""Launches the shared kernels on a GPU. This is the one module of the package that needs torch."""

from typing import Any

import numpy as np
import torch
import triton

from examples.kernels.arrays import BF16, Array

# A multiple of 16, so that the tensor between two guards stays aligned.
GUARD_BYTES = 4096
GUARD_PATTERN = 0xA5


class Guarded:
    """A copy of an array on a device, between two stretches of bytes that no kernel may touch."""

    def __init__(self, array: Array, device: str) -> None:
        self._like = array
        size = array.nbytes + 2 * GUARD_BYTES
        self.storage = torch.full((size,), GUARD_PATTERN, dtype=torch.uint8, device=device)
        self._bytes = self.storage[GUARD_BYTES:-GUARD_BYTES]
        self._bytes.copy_(torch.from_numpy(array.reshape(-1).view(np.uint8)))
        dtype = torch.bfloat16 if array.dtype == BF16 else getattr(torch, array.dtype.name)
        self.tensor = self._bytes.view(dtype).view(array.shape)

    def guards_intact(self) -> bool:
        guards = torch.cat([self.storage[:GUARD_BYTES], self.storage[-GUARD_BYTES:]])
        return bool((guards == GUARD_PATTERN).all())

    def read(self) -> Array:
        return np.asarray(self._bytes.cpu().numpy()).view(self._like.dtype).reshape(self._like.shape)


def tensors_of(arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value.tensor if isinstance(value, Guarded) else value for name, value in arguments.items()}


def uncached(kernel: Any) -> Any:
    """Return a copy of the kernel that remembers no launch, so stock's code and ours never mix in memory."""
    return triton.jit(kernel.fn)
