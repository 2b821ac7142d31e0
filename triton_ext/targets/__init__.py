"""The GPUs that Triton compiles for, by names such as cuda:90 and hip:gfx942."""

from typing import NamedTuple

from ..core.errors import TritonExtError

ONE_OF_EACH_VENDOR = ("cuda:90", "hip:gfx942")
_ARCHITECTURES = {
    "cuda": "70 75 80 86 87 89 90 100 101 103 107 110 120 121",
    "hip": "gfx906 gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1101 gfx1102 gfx1103 "
    "gfx1150 gfx1151 gfx1152 gfx1153 gfx1170 gfx1200 gfx1201 gfx1250 gfx1250-strict",
}


class Target(NamedTuple):
    """The arguments of Triton's `GPUTarget`."""

    vendor: str
    architecture: int | str
    lanes: int


def parse(name: str) -> Target:
    vendor, _, architecture = name.partition(":")
    lanes = 64 if architecture.startswith("gfx9") else 32
    return Target(vendor, int(architecture) if vendor == "cuda" else architecture, lanes)


def known_name(typed: str) -> str:
    """Return the canonical form of a name that a user typed, or raise with the known names."""
    name = typed.strip().lower()
    vendor, _, architecture = name.partition(":")
    if architecture not in _ARCHITECTURES.get(vendor, "").split():
        known = "; ".join(f"{vendor}: and one of {names}" for vendor, names in _ARCHITECTURES.items())
        raise TritonExtError(f"unknown target {name!r}: expected {known}")
    return name
