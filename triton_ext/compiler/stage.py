"""The ttgir stage that Triton gets while the plugin is on, and its fallback to stock.

Takes a kernel's TTIR module. Gives a TTGIR module: ours, or stock's if the kernel is skipped or we fail.
Changes Triton's table of stages and the kernel's metadata. A failure also leaves a reproducer on disk.
Code that a mishap changed is never silent, and stays out of Triton's cache.
"""

import hashlib
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import host
from ..core import choices, interruptions
from ..core.errors import FallbackWarning, TritonExtError
from ..core.settings import Settings
from ..host import helper, pipeline, transient
from ..host.allocation import Allocator
from ..report import recording
from .compilation import Compilation

Stage = Callable[[Any, dict[str, Any]], Any]
OUTCOME = "triton_ext"
"""The entry of a kernel's metadata that says "assigned", "skipped" or "fallback"."""
EXACT = "triton_ext_exact"
"""The entry that says whether the solver proved each of its solutions the cheapest."""
LAYOUTS = "triton_ext_layouts"
"""The entry that says whose layouts an assigned kernel has: "ours" or "stock"."""
DISJOINT = "triton_ext_disjoint"
"""The entry that says whether an assigned kernel vouched for its pointers."""
KEEPS_ORDER = "triton_ext_keep_order"
"""The entry that says whether it was to give stock's bits."""
STOCK_COMPILES = "triton_ext_stock_compiles"
"""The entry that is false if stock's pipeline may end the process on an assigned kernel, or never end."""


def replace_ttgir(
    settings: Settings,
    backend: Any,
    stages: dict[str, Stage],
    options: Any,
    language: Any,
    capability: int | None,
) -> Stage | None:
    """Take what Triton gives its stages hook. Put our stage in `stages` and return it, if it applies."""
    if backend.target.backend not in host.VENDORS:
        return None
    allocator, history = Allocator(backend, options, capability), recording.History()
    if settings.report:
        stages["llir"] = recording.reporting(stages["llir"], settings, history, allocator)
    # Gluon's authors chose their layouts themselves.
    if language.name != "TRITON":
        return None
    stock_stage = stages["ttgir"]

    def ttgir(module: Any, metadata: dict[str, Any]) -> Any:
        name = module.get_entry_func_name()
        if _is_skipped(settings, module, options, allocator.target):
            metadata[OUTCOME] = "skipped"
            return stock_stage(module, metadata)
        metadata[OUTCOME] = "assigned"
        compilation, own_metadata = Compilation(name, options, settings, allocator), dict(metadata)
        function, arguments = host.ttgir_stage(backend, options, capability)
        try:
            with transient.collected() as met:
                result = pipeline.make_ttgir(function, module, compilation.run, own_metadata, *arguments)
            if not compilation.reports:
                raise TritonExtError(
                    f"Triton {host.VERSION} never calls {pipeline.REPLACED}, which the plugin replaces"
                )
            own_metadata[EXACT] = all(call["assign-layouts"]["exact"] for call in compilation.reports)
        except Exception as error:
            interruptions.reraise()
            if not _is_failure_of_ours(error):
                raise
            saved = _save_reproducer(name, str(module), compilation)
            message = f"triton_ext failed on kernel {name}: {error}. {saved}"
            if settings.strict or compilation.stock_fails:
                raise TritonExtError(message) from error
        else:
            if met:
                _report_mishap(f"triton_ext could not finish its work on kernel {name}: {met[0]}", settings)
                transient.divert_cache_entry(metadata.get("hash"))
            metadata.update(own_metadata)
            metadata[LAYOUTS] = "stock" if compilation.keeps_stock else "ours"
            metadata[DISJOINT], metadata[KEEPS_ORDER] = compilation.is_disjoint, settings.keep_order
            metadata[STOCK_COMPILES] = compilation.stock_compiles
            history.calls, history.buffer_passes = compilation.reports, compilation.buffer_passes
            history.predictions, history.stock_code = compilation.predictions, compilation.stock_code
            return result
        warnings.warn(f"{message} (compiling it with the stock pipeline)", FallbackWarning, stacklevel=2)
        if met:
            transient.divert_cache_entry(metadata.get("hash"))
        metadata[OUTCOME] = "fallback"
        return stock_stage(module, metadata)

    stages["ttgir"] = ttgir
    return ttgir


def _is_failure_of_ours(error: Exception) -> bool:
    """Whether stock may be a way out. A bug in the plugin or in Triton's passes raises a built-in class."""
    if isinstance(error, (TritonExtError, helper.LostError)):
        return True
    # The machine's troubles would be stock's too, and a warning is raised only because the program asked.
    return type(error).__module__ == "builtins" and not isinstance(error, (OSError, MemoryError, Warning))


def _report_mishap(message: str, settings: Settings) -> None:
    if settings.strict:
        raise TritonExtError(f"{message}. TRITON_EXT_SKIP leaves a kernel to stock, which has no time limit")
    warnings.warn(f"{message} (its code may be slower, and is not cached)", FallbackWarning, stacklevel=3)


def _is_skipped(settings: Settings, module: Any, options: Any, target: str) -> bool:
    name = module.get_entry_func_name()
    if settings.skip and re.search(settings.skip, name):
        return True
    return bool(settings.choices) and choices.chooses_stock(
        settings.choices, name, choices.variant_of(module, vars(options)), target, host.VERSION
    )


def expecting_ours(theirs: Stage, settings: Settings) -> Stage:
    """Return another hook's ttgir stage, made to complain if it never calls ours."""

    def ttgir(module: Any, metadata: dict[str, Any]) -> Any:
        result = theirs(module, metadata)
        if OUTCOME not in metadata:
            message = (
                "triton_ext did not run: another stages hook replaces the ttgir stage and never calls it"
            )
            if settings.strict:
                raise TritonExtError(message)
            warnings.warn(message, FallbackWarning, stacklevel=2)
        return result

    return ttgir


def _save_reproducer(kernel: str, ttir: str, compilation: Compilation) -> str:
    """Save the last input to our pass, and return a sentence that says where."""
    text, suffix = ttir, "mlir"
    if compilation.last_call:
        passes, module = compilation.last_call
        text, suffix = (
            f"// With Triton {host.VERSION}: triton-ext opt FILE --passes '{passes}'\n{module}",
            "ttgir",
        )
    stem = re.sub(r"\W", "_", kernel)[:100] + "-" + hashlib.sha256(text.encode()).hexdigest()[:12]
    path = Path(host.triton.knobs.cache.dir, "triton_ext_reproducers", f"{stem}.{suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        interruptions.reraise()
        return f"The reproducer could not be saved: {error}"
    return f"Reproducer: {path}"
