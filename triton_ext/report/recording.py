"""Writes each kernel's report as it compiles, for TRITON_EXT_REPORT.

Takes Triton's llir stage, and what the ttgir stage did. Gives a stage that lowers the kernel just the same.
Changes nothing of the kernel's, and writes one file.
"""

import hashlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import host
from ..core import files, interruptions, library
from ..core.errors import ReportWarning, TritonExtError
from ..core.settings import Settings
from ..host.allocation import Allocator
from . import Report, document, limits


@dataclass
class History:
    """What the ttgir stage did to one kernel. It stays empty if the stage was not ours."""

    calls: list[Report] = field(default_factory=list)
    buffer_passes: Report = field(default_factory=dict)
    predictions: Report | None = None
    stock_code: str | None = None
    loops: Report | None = None
    rewrites: list[Report] = field(default_factory=list)


def _write(folder: Path, kernel: Report, identity: str) -> None:
    stem = files.stem(kernel["kernel"])
    digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
    # Two processes may compile the same kernel, and a reader may be watching.
    files.write(folder / f"{stem}-{digest}.json", document([kernel]))


def _moves(allocated: str) -> list[Report]:
    return list(library.run(allocated, "list-converts", host.RELEASE).report["list-converts"])


def reporting(
    llir_stage: Callable[..., Any], settings: Settings, history: History, allocator: Allocator
) -> Callable[..., Any]:
    """Return the llir stage, made to write the kernel's report."""
    from . import converts, memory

    def llir(module: Any, metadata: dict[str, Any]) -> Any:
        # The stage lowers the module in place.
        name, ttgir = module.get_entry_func_name(), str(module)
        lowered = llir_stage(module, metadata)
        try:
            allocated = allocator.allocate(ttgir)
            layouts = converts.account(_moves(allocated), history.calls)
            layouts["predictions"], layouts["stock_converts"] = history.predictions, None
            # Stock's code may be what does not fit, or what Triton cannot lower.
            try:
                if history.stock_code:
                    layouts["stock_converts"] = converts.tally(_moves(allocator.allocate(history.stock_code)))
            except RuntimeError:
                interruptions.reraise()
            kernel = {
                "kernel": name,
                "target": allocator.target,
                "triton": host.VERSION,
                "threads": metadata["num_warps"] * metadata["target"].warp_size,
                "memory": memory.survey(allocated, allocator, lowered, metadata["shared"]),
                "buffer_passes": history.buffer_passes,
                "loops": history.loops,
                "rewrites": history.rewrites,
                "layouts": layouts,
            }
            limits.drop_void_predictions(kernel)
            _write(Path(settings.report).parent, kernel, ttgir + host.VERSION)
        except (RuntimeError, OSError) as error:
            interruptions.reraise()
            message = f"triton_ext wrote no report for kernel {name}: {error}"
            if settings.strict:
                raise TritonExtError(message) from error
            warnings.warn(message, ReportWarning, stacklevel=2)
        return lowered

    return llir
