"""The ttgir stage that Triton gets while the plugin is on, and its fallback to stock.

It leaves the TTIR module as it is, so that stock can still compile that. Code that a transient failure
affected is never silent, and stays out of Triton's cache.
"""

import functools
import hashlib
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import host
from ..core import choices, files, gpu_files, interruptions, library
from ..core.errors import FallbackWarning, TritonExtError
from ..core.settings import Settings
from ..host import helper, pipeline, transient
from ..host.allocation import Allocator
from ..report import converts, recording
from . import baseline, policy
from .attempt import attempt
from .outcomes import Cause, Rejected, is_failure_of_ours
from .runner import Runner

Stage = Callable[[Any, dict[str, Any]], Any]
OUTCOME = "triton_ext"
"""The entry of a kernel's metadata that says "assigned", "skipped" or "fallback"."""
EXACT = "triton_ext_exact"
"""The entry that says whether the solver proved each of its solutions the cheapest."""
LAYOUTS = "triton_ext_layouts"
"""The entry that says whose layouts an assigned kernel has: "ours" or "stock"."""
DISJOINT = "triton_ext_disjoint"
"""The entry that says whether an assigned kernel declared no partial aliasing."""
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
        if _is_skipped(settings, module, options, allocator.target):
            metadata[OUTCOME] = "skipped"
            return stock_stage(module, metadata)
        function, arguments = host.ttgir_stage(backend, options, capability)
        name, own_metadata = module.get_entry_func_name(), dict(metadata)
        allocator.context = module.context
        driver = _Driver(name, settings, options, allocator)
        with transient.collected() as failures:
            try:
                result = pipeline.make_ttgir(function, module, driver.run, own_metadata, *arguments)
            except Exception as error:
                if not (is_failure_of_ours(error) or isinstance(error, helper.LostError)):
                    raise
                driver.outcome = Rejected(Cause.FAILURE, str(error), error=error)
        if failures:
            transient.divert_cache_entry(metadata.get("hash"))
        if isinstance(outcome := driver.outcome, Rejected):
            saved = _save_reproducer(name, module, outcome)
            message = f"triton_ext failed on kernel {name}: {outcome.reason}. {saved}"
            if settings.strict or driver.stock_fails or outcome.cause is Cause.STOCK_FAILS:
                raise TritonExtError(message) from outcome.error
            warnings.warn(f"{message} (compiling it with the stock pipeline)", FallbackWarning, stacklevel=2)
            metadata[OUTCOME] = "fallback"
            return stock_stage(module, metadata)
        _warn_of_shortfalls(name, settings, outcome, failures)
        metadata.update(own_metadata | driver.metadata)
        if settings.report:
            _record(history, outcome, driver.stock_code)
        return result

    stages["ttgir"] = ttgir
    return ttgir


class _Driver:
    """Stands in for Triton's pass manager, whose caller takes only a module back, and keeps the rest."""

    def __init__(self, name: str, settings: Settings, options: Any, allocator: Allocator) -> None:
        self._name, self._settings, self._options, self._allocator = name, settings, options, allocator
        self.outcome: policy.Selection | Rejected = Rejected(
            Cause.FAILURE, f"Triton {host.VERSION} never calls {pipeline.REPLACED}, which the plugin replaces"
        )
        self.stock_fails = False
        self.stock_code: library.Module | None = None
        self.metadata: dict[str, Any] = {}

    def run(self, module: Any, passes: list[pipeline.Pass], dumps: bool) -> Any:
        settings, options, ttir = self._settings, self._options, host.generic_form(module)
        with helper.Lease() as lease:
            runner = Runner(lease, module.context, dumps)
            if not any(step.is_replaced for step in passes):
                result = runner.run(library.Module(library.Context(host.RELEASE), ttir), passes)
                return host.parse(result.text, module.context)
            threads, use_gpu = (
                options.num_warps * options.warp_size,
                gpu_files.passes_for(settings.gpu, self._allocator.target),
            )
            job = baseline.Job(
                self._name, settings, threads, options.num_stages, passes, runner, self._allocator, use_gpu
            )
            base = baseline.build(job, ttir)
            self.stock_fails, self.stock_code = (
                base.stock_fails,
                base.reference.code if base.reference else None,
            )
            self.outcome = outcome = policy.select(base, functools.partial(attempt, base))
        if isinstance(outcome, Rejected):
            # Triton's caller may yet look at the module, and its findings are thrown away.
            return module
        self.metadata = {
            OUTCOME: "assigned",
            EXACT: all(call["assign-layouts"]["exact"] for call in outcome.candidate.calls),
            LAYOUTS: "stock" if outcome.keeps_stock else "ours",
            DISJOINT: job.is_disjoint,
            KEEPS_ORDER: settings.keep_order,
            STOCK_COMPILES: not (base.survey.stalls_stock or base.stock_fails),
        }
        return host.parse(outcome.candidate.code.text, module.context)


def _warn_of_shortfalls(
    name: str, settings: Settings, selection: policy.Selection, failures: list[str]
) -> None:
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


def _record(
    history: recording.History, selection: policy.Selection, stock_code: library.Module | None
) -> None:
    *earlier, last = selection.candidate.calls
    ending = {"barriers_added": selection.candidate.barriers_added, "keeps_stock": selection.keeps_stock}
    history.calls = [*earlier, last | {"assign-layouts": last["assign-layouts"] | ending}]
    history.buffer_passes = selection.candidate.buffer_passes
    history.stock_code = stock_code.text if stock_code else None
    if compared := selection.compared:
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
    """Save the last input to our pass, or else the TTIR, and return a sentence that says where."""
    if rejected.reproducer:
        passes, module = rejected.reproducer
        header = f"// With Triton {host.VERSION}: triton-ext opt FILE --passes '{passes}'"
        text, suffix = f"{header}\n{module.text}", "ttgir"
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
