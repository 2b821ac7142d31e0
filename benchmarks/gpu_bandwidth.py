"""A GPU's peak memory bandwidth, from the properties that Triton's driver reports."""

from collections.abc import Mapping
from typing import Any

# NVIDIA reports half the rate of transfers as its clock, whatever the memory. AMD reports the memory's own
# clock, so the factor goes by the kind of memory. An APU has whatever memory its machine was given.
_NVIDIA_TRANSFERS = 2
_AMD_TRANSFERS = {
    **dict.fromkeys(("gfx906", "gfx908", "gfx90a"), 2),  # HBM2
    **dict.fromkeys(("gfx940", "gfx941", "gfx942", "gfx950"), 4),  # HBM3
    **dict.fromkeys(("gfx1030", "gfx1100", "gfx1101", "gfx1102", "gfx1200", "gfx1201"), 16),  # GDDR6
}


def peak_bytes_per_second(properties: Mapping[str, Any]) -> float | None:
    """Return None if the kind of memory is unknown, or the driver reports no clock."""
    # Only AMD's driver names the architecture, as in gfx942:sramecc+:xnack-.
    arch = str(properties.get("arch", "")).partition(":")[0]
    transfers = _AMD_TRANSFERS.get(arch, 0) if arch.startswith("gfx") else _NVIDIA_TRANSFERS
    kilohertz, bits = properties["mem_clock_rate"], properties["mem_bus_width"]
    return float(transfers * 1e3 * kilohertz * bits / 8) or None
