"""A compiled kernel's occupancy on its GPU, and the time that the cost model predicts for it."""

import math
from typing import Any

from .. import host
from ..core import gpu_files, library


def resident_blocks(capacities: dict[str, float], warps: int, lanes: int, registers: int, shared: int) -> int:
    """Return how many blocks fit on a multiprocessor at once. Each scheduler has its own registers."""
    granule, schedulers = capacities["register_granule"], capacities["schedulers"]
    per_warp = math.ceil(max(registers, 1) / granule) * granule * lanes
    most_warps = min(
        capacities["registers"] / schedulers // per_warp * schedulers, capacities["resident_warps"]
    )
    by_shared = capacities["shared_bytes"] // max(shared + capacities["shared_bytes_reserved"], 1)
    return int(min(most_warps // warps, by_shared, capacities["resident_blocks"]))


def predict(kernel: Any, target: str, registers: int, gpu_file: str) -> dict[str, Any]:
    """`gpu_file` is the setting. Times are the cycles that one block takes of a multiprocessor."""
    metadata, use = kernel.metadata, gpu_files.passes_for(gpu_file, target)
    capacities = gpu_files.describe(target)["capacities"]
    blocks = resident_blocks(
        capacities, metadata.num_warps, metadata.target.warp_size, registers, metadata.shared
    )
    ttgir = host.generic_form(host.parse(kernel.asm["ttgir"], host.new_context()))
    found = library.run(ttgir, use + "estimate-cost", host.RELEASE).report["estimate-cost"]
    # There is one entry for each number of resident blocks that the model's own register estimate allows.
    full_gpu = found["full_gpu"][: max(blocks, 1)][-1]
    return {
        "resident_blocks": blocks,
        "resident_warps": blocks * metadata.num_warps,
        "one_wave_cycles": round(found["one_wave"]["cycles"]),
        "full_gpu_cycles": round(full_gpu["cycles"]),
    }
