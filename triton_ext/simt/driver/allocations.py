"""Which of torch's storages stand for device memory, and how many bytes they hold."""

import weakref
from typing import Any

_MARK = "_on_virtual_gpu"


class Usage:
    """Storages outlive a virtual GPU, so there is one count for the process."""

    allocated = peak = 0

    def add(self, size: int) -> None:
        self.allocated += size
        self.peak = max(self.peak, self.allocated)

    def reset_peak(self) -> None:
        self.peak = self.allocated


usage = Usage()


def is_on_gpu(storage: Any) -> bool:
    return hasattr(storage, _MARK)


def put_on_gpu(storage: Any) -> None:
    # Only torch counts its memory, and another library's storage may take no weak reference.
    if hasattr(storage, "_cdata") and not is_on_gpu(storage):
        setattr(storage, _MARK, True)
        usage.add(size := storage.nbytes())
        weakref.finalize(storage, usage.add, -size)
