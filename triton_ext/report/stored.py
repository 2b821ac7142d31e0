"""Reads a report that this release or an earlier one wrote. The other modules know only the latest format."""

from ..core import files
from . import FORMAT_VERSION, Report, limits

_RENAMED_UNITS = {"first cache": "L1", "second cache": "L2", "memory": "DRAM"}


def _upgrade_from_version_1(layouts: Report) -> None:
    """Version 1 gained keys over time, and had other names for the levels of memory."""
    layouts.setdefault("stock_converts", None)
    for solution in layouts["solutions"]:
        solution.setdefault("keeps_stock", None)
        solution.setdefault("kept_trees", [])
    for prediction in (layouts.setdefault("predictions", None) or {}).values():
        for time in (prediction["one_wave"], prediction["full_gpu"]):
            time["bound"] = _RENAMED_UNITS.get(time["bound"], time["bound"])


def read(path: str) -> list[Report]:
    found = files.read_versioned(path, FORMAT_VERSION, "explain --json", kernels=list)
    for kernel in found["kernels"]:
        if "error" in kernel:
            continue
        kernel.setdefault("loops", None)
        kernel.setdefault("rewrites", [])
        if found["format_version"] == 1:
            _upgrade_from_version_1(kernel["layouts"])
        limits.drop_void_predictions(kernel)
    return list(found["kernels"])
