"""The ttgir stage that Triton gets while the plugin is on, and its fallback to stock.

It leaves the TTIR module as it is, so that stock can still compile that. Code that a transient failure
affected is never silent, and stays out of Triton's cache.
"""

import hashlib
import re
import warnings
from contextlib import AbstractContextManager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .. import host
from ..core import choices, files, interruptions
from ..core.errors import FallbackWarning, TritonExtError
from ..core.patching import assigned
from ..core.settings import Settings
from ..host import helper, pipeline, transient, warps
from ..host.allocation import Allocator
from ..host.assembly import Assembler, Stage
from ..report import converts, recording
from .baseline import Baseline
from .driver import Driver
from .outcomes import Cause, Rejected, is_failure_of_ours
from .recipes import RewriteError
from .selection import Selection

OUTCOME = "triton_ext"
"""The entry of a kernel's metadata that says "assigned", "skipped" or "fallback"."""
FAILURE = "triton_ext_failure"
"""The entry that says why a kernel is a fallback."""
EXACT = "triton_ext_exact"
"""The entry that says whether the solver proved each of its solutions the cheapest."""
LAYOUTS = "triton_ext_layouts"
"""The entry that says whose layouts an assigned kernel has: "ours" or "stock"."""
DISJOINT = "triton_ext_disjoint"
"""The entry that says whether an assigned kernel declared no partial aliasing."""
KEEPS_ORDER = "triton_ext_keep_order"
"""The entry that says whether it was to give stock's bits."""
GENERATED = "triton_ext_generated"
"""The entry that says whether it was taken for one of inductor's looped reductions."""
LOOPS = "triton_ext_loops"
"""The entry that says how its loops were restructured, or is None."""
REWRITES = "triton_ext_rewrites"
"""The entry that lists the rewrites of its TTIR."""
STOCK_COMPILES = "triton_ext_stock_compiles"
"""The entry that is false if stock's pipeline may end the process on an assigned kernel, or never end."""
_NEVER_CALLED = Rejected(
    Cause.FAILURE, f"Triton {host.VERSION} never calls {pipeline.REPLACED}, which the plugin replaces"
)

Decision = tuple[Baseline, Selection]
_decisions: ContextVar[list[Decision]] = ContextVar("triton_ext_decisions")


def decisions() -> AbstractContextManager[list[Decision]]:
    """Yield a list that gets an entry for each kernel that is assigned in the block."""
    return assigned(_decisions, [])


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
    stages["llir"] = warps.following(stages["llir"], backend, options, capability)
    allocator, history = Allocator(backend, options, capability), recording.History()
    assembler = Assembler(stages)
    if settings.report:
        stages["llir"] = recording.reporting(stages["llir"], settings, history, allocator)
    # Gluon's authors chose their layouts themselves.
    if language.name != "TRITON":
        return None
    stock_stage = stages["ttgir"]

    def ttgir(module: Any, metadata: dict[str, Any]) -> Any:
        if _is_skipped(settings, module, options, allocator.target):
            metadata[OUTCOME] = "skipped"
            return stock_stage(module, metadata)
        function, arguments = host.ttgir_stage(backend, options, capability)
        name, own_metadata = module.get_entry_func_name(), dict(metadata)
        allocator.context = module.context
        allocator.registers = lambda code: assembler.registers(code, module.context, own_metadata)
        driver = Driver(name, settings, options, allocator)
        with transient.collected() as failures:
            try:
                result = pipeline.make_ttgir(function, module, driver.run, own_metadata, *arguments)
                outcome = driver.outcome or _NEVER_CALLED
            except Exception as error:
                if not (is_failure_of_ours(error) or isinstance(error, helper.LostError)):
                    raise
                reproducer = error.reproducer if isinstance(error, RewriteError) else None
                failure = Rejected(Cause.FAILURE, str(error), reproducer=reproducer, error=error)
                outcome = driver.outcome if isinstance(driver.outcome, Rejected) else failure
        base = driver.baseline
        if failures:
            transient.divert_cache_entry(metadata.get("hash"))
        if isinstance(outcome, Rejected):
            saved = _save_reproducer(name, module, outcome)
            message = f"triton_ext failed on kernel {name}: {outcome.reason}. {saved}"
            if settings.strict or outcome.cause is Cause.STOCK_FAILS or (base and base.stock_fails):
                raise TritonExtError(message) from outcome.error
            warnings.warn(f"{message} (compiling it with the stock pipeline)", FallbackWarning, stacklevel=2)
            metadata.update({OUTCOME: "fallback", FAILURE: outcome.reason})
            return stock_stage(module, metadata)
        assert base
        _decisions.get([]).append((base, outcome))
        _warn_of_shortfalls(name, settings, outcome, failures)
        metadata.update(own_metadata | _metadata(base, outcome), num_warps=warps.count_of(result))
        if settings.report:
            _record(history, base, outcome)
        return result

    stages["ttgir"] = ttgir
    return ttgir


def _metadata(base: Baseline, selection: Selection) -> dict[str, Any]:
    return {
        OUTCOME: "assigned",
        EXACT: all(call["assign-layouts"]["exact"] for call in selection.candidate.calls),
        LAYOUTS: "stock" if selection.keeps_stock else "ours",
        DISJOINT: base.job.is_disjoint,
        KEEPS_ORDER: base.job.settings.keep_order,
        GENERATED: base.job.is_generated,
        LOOPS: selection.candidate.loops,
        REWRITES: list(selection.candidate.steps),
        STOCK_COMPILES: not (base.survey.stalls_stock or base.stock_fails),
    }


def _warn_of_shortfalls(name: str, settings: Settings, selection: Selection, failures: list[str]) -> None:
    if selection.stock_failure and settings.keep_order:
        message = f"triton_ext cannot keep stock's order in kernel {name}: {selection.stock_failure}"
        warnings.warn(message, FallbackWarning, stacklevel=3)
    if failures:
        message = f"triton_ext could not finish its work on kernel {name}: {failures[0]}"
        if settings.strict:
            raise TritonExtError(
                f"{message}. TRITON_EXT_SKIP leaves a kernel to stock, which has no time limit"
            )
        warnings.warn(f"{message} (its code may be slower, and is not cached)", FallbackWarning, stacklevel=3)


def _record(history: recording.History, base: Baseline, selection: Selection) -> None:
    *earlier, last = selection.candidate.calls
    ending = {"barriers_added": selection.candidate.barriers_added, "keeps_stock": selection.keeps_stock}
    history.calls = [*earlier, last | {"assign-layouts": last["assign-layouts"] | ending}]
    history.buffer_passes = selection.candidate.buffer_passes
    history.loops = selection.candidate.loops
    history.rewrites = list(selection.candidate.steps)
    history.stock_code = base.reference.code.text if base.reference else None
    if compared := selection.compared:
        if compared.ours.fits and compared.stock.fits:
            history.predictions = {"ours": compared.ours.summary(), "stock": compared.stock.summary()}
        if selection.keeps_stock:
            history.calls[-1]["explain"] = converts.with_reasons(
                last["explain"], compared.calls[-1]["explain"]
            )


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


def _save_reproducer(kernel: str, ttir: Any, rejected: Rejected) -> str:
    """Save the last input to our passes, or else the TTIR, and return a sentence that says where."""
    if rejected.reproducer:
        passes, module = rejected.reproducer
        header = f"// With Triton {host.VERSION}: triton-ext opt FILE --passes '{passes}'"
        text, suffix = f"{header}\n{module.text}", "ttgir" if '"ttg.num-warps"' in module.text else "mlir"
    else:
        text, suffix = str(ttir), "mlir"
    stem = files.stem(kernel) + "-" + hashlib.sha256(text.encode()).hexdigest()[:12]
    path = Path(host.triton.knobs.cache.dir, "triton_ext_reproducers", f"{stem}.{suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        interruptions.reraise()
        return f"The reproducer could not be saved: {error}"
    return f"Reproducer: {path}"
