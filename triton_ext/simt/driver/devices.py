"""The GPUs that the executor can stand for, as a program sees them when it asks."""

from typing import NamedTuple

from ... import targets
from ...core.errors import TritonExtError


class Device(NamedTuple):
    target: str
    model: str
    multiprocessors: int
    shared_bytes: int  # the most that one program may have
    threads_per_multiprocessor: int

    @property
    def number(self) -> int:
        """Triton caches kernels by device, so each has a number that no other GPU has, real or not."""
        return 1000 + list(DEVICES).index(self.target)


DEVICES = {
    device.target: device
    for device in (
        Device("cuda:80", "NVIDIA A100", 108, 163 << 10, 2048),
        Device("cuda:89", "NVIDIA L40S", 142, 99 << 10, 1536),
        Device("cuda:90", "NVIDIA H100", 132, 227 << 10, 2048),
        Device("hip:gfx942", "AMD Instinct MI300X", 304, 64 << 10, 2048),
        Device("hip:gfx950", "AMD Instinct MI355X", 256, 160 << 10, 2048),
        Device("hip:gfx1100", "AMD Radeon RX 7900 XTX", 48, 64 << 10, 2048),
    )
}


def find(typed: str) -> Device:
    if (name := targets.known_name(typed)) not in DEVICES:
        raise TritonExtError(f"there is no virtual GPU for {name}, only for {', '.join(DEVICES)}")
    return DEVICES[name]
