"""Bytes that a kernel can reach: torch's, on any device, or the host's, for a virtual GPU without torch."""

import contextlib
import ctypes
import re
import sys
from types import SimpleNamespace
from typing import Any

from ..core.errors import TritonExtError

ALIGNMENT = 512
"""What torch gives device memory. More than any kernel is specialized for."""
_HOST = SimpleNamespace(type="cpu")


class CannotCopyError(TritonExtError):
    """Says why a launch cannot be run again without harm to the program."""


def is_out_of_memory(error: BaseException | None) -> bool:
    return isinstance(error, MemoryError) or bool(re.search("out of memory|allocate memory", str(error)))


def unobserved() -> Any:
    """A program's dispatch modes must not see our copies: selective checkpointing would replay them."""
    modes = sys.modules.get("torch.utils._python_dispatch")
    return modes._disable_current_modes() if modes else contextlib.nullcontext()


def bytes_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_ubyte * size).from_address(address))


class _HostBytes:
    """As much of a tensor of bytes as this file and the virtual GPU ask for."""

    device = _HOST

    def __init__(self, view: memoryview) -> None:
        self.view = view.cast("B")

    def __getitem__(self, part: slice) -> "_HostBytes":
        return _HostBytes(self.view[part])

    def untyped_storage(self) -> "_HostBytes":
        return _HostBytes(memoryview(self.view.obj))

    def data_ptr(self) -> int:
        return ctypes.addressof((ctypes.c_char * 0).from_buffer(self.view))

    def nbytes(self) -> int:
        return len(self.view)

    def copy_(self, other: "_HostBytes") -> None:
        self.view[:] = other.view

    def fill_(self, byte: int) -> None:
        ctypes.memset(self.data_ptr(), byte, len(self.view))

    def equal(self, other: "_HostBytes") -> bool:
        return self.view == other.view


class Memory:
    def __init__(self, data: Any, size: int) -> None:
        self.data, self.size, self.address = data, size, int(data.data_ptr())

    @staticmethod
    def behind(tensor: Any) -> "Memory":
        """Return all of a tensor's storage, since a kernel may reach any of it."""
        storage, torch = tensor.untyped_storage(), sys.modules.get("torch")
        if torch and isinstance(tensor, torch.Tensor):
            data = torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
        elif tensor.device.type == "cpu":
            data = _HostBytes(bytes_at(storage.data_ptr(), storage.nbytes()))
        else:
            raise CannotCopyError(f"an argument is a {type(tensor).__name__}, which is not torch's")
        return Memory(data, storage.nbytes())

    @staticmethod
    def allocate(size: int, address: int = 0, device: Any = None, **options: Any) -> "Memory":
        """Return memory that is aligned as `address` is, on torch's `device` or else on the host."""
        try:
            if device is None:
                data = _HostBytes(memoryview(bytearray(size + ALIGNMENT)))
            else:
                torch = sys.modules["torch"]
                data = torch.empty(size + ALIGNMENT, dtype=torch.uint8, device=device, **options)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            raise CannotCopyError(f"there is no room for {size / 2**20:,.0f} MiB more") from None
        start = (address - data.data_ptr()) % ALIGNMENT
        return Memory(data[start : start + size], size)

    def allocate_alike(self, size: int) -> "Memory":
        if isinstance(self.data, _HostBytes):
            return Memory.allocate(size, self.address)
        is_pinned = self.data.is_cpu and self.data.is_pinned()
        return Memory.allocate(size, self.address, self.data.device, pin_memory=is_pinned)

    def part(self, start: int, size: int) -> "Memory":
        return Memory(self.data[start : start + size], min(size, self.size - start))

    @property
    def array(self) -> Any:
        """The same bytes, as an array of torch's or else of NumPy's."""
        if not isinstance(self.data, _HostBytes):
            return self.data
        import numpy

        return numpy.frombuffer(self.data.view, numpy.uint8)

    def fill_from(self, other: "Memory") -> None:
        self.data.copy_(other.data)

    def equals(self, other: "Memory") -> bool:
        # In parts, since torch compares into a temporary of the same length.
        step = 1 << 26
        parts = (slice(start, start + step) for start in range(0, self.size, step))
        return all(self.data[part].equal(other.data[part]) for part in parts)

    def read(self) -> bytes:
        return bytes(self.data.view if isinstance(self.data, _HostBytes) else self.data.cpu().numpy())

    def write(self, content: bytes) -> None:
        if isinstance(self.data, _HostBytes):
            self.data.view[:] = content
        else:
            torch = sys.modules["torch"]
            self.data.copy_(torch.frombuffer(bytearray(content), dtype=torch.uint8))


class Pointer:
    """An argument that Triton's launchers take for a tensor."""

    def __init__(self, memory: Memory, offset: int = 0, dtype: Any = None) -> None:
        self.base, self.dtype, self._address = memory.data, dtype, memory.address + offset

    def data_ptr(self) -> int:
        return self._address
