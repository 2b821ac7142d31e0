"""Runs the buffer passes at the end of the ttgir stage, and keeps what Triton's allocation gains by."""

from collections.abc import Callable

from ..core.library import Module, Report
from ..host.allocation import Allocator, Totals

_LEAST_FREED = 0.05
"""Reusing freed bytes may take a barrier, which a smaller share of them is not worth."""
_WORTHWHILE: dict[str, Callable[[Totals, Totals, int], bool]] = {
    "purge-buffers": lambda before, after, _: all(map(int.__le__, after, before)),
    "place-deallocs": lambda before, after, limit: (
        after.shared_bytes < (1 - _LEAST_FREED) * before.shared_bytes
        or after.shared_bytes <= limit < before.shared_bytes
    ),
}


def trim(module: Module, allocator: Allocator) -> tuple[Module, Report]:
    """Return the module, and the findings of the passes that promised a gain."""
    survey, findings = module.run("purge-buffers{dry-run},place-deallocs{dry-run}")[1], {}
    for name, is_worthwhile in _WORTHWHILE.items():
        if not survey[name]["promising"]:
            continue
        trimmed, report = module.run(name)
        if trimmed is module:
            continue
        before, after = allocator.totals(module.text), allocator.totals(trimmed.text)
        if kept := is_worthwhile(before, after, survey["place-deallocs"]["shared_limit"]):
            module = trimmed
        findings[name] = report[name] | {
            "kept": kept,
            "shared_before": before.shared_bytes,
            "shared_after": after.shared_bytes,
        }
    return module, findings
