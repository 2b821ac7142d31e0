"""One kernel's way from TTIR to TTGIR, with our pass in place of each RemoveLayoutConversions.

Takes the TTIR module and the passes that Triton would run on it. Gives a new, checked TTGIR module, and the
report of each call of our pass. Leaves its input as it is, so that stock can still compile that.

As a rule our pass makes every choice, and stock's code tells only what to keep of it. If some op needs
stock's layouts, or the kernel could tell ours from them, it follows stock's pipeline to its last such pass,
and ours goes on from there.
"""

import re
import warnings
from typing import Any

from .. import host
from ..core import gpu_files, interruptions, library
from ..core.errors import FallbackWarning, TritonExtError
from ..core.settings import Settings
from ..host import helper
from ..host.allocation import Allocator
from ..host.pipeline import Pass
from . import buffers
from .estimate import Estimate
from .reference import Reference
from .restructuring import Restructuring
from .runner import Runner


class _NeedsStockError(Exception):
    """Says why, and whether a free hand at the last call would be of no use."""

    def __init__(self, reason: str, wholly: bool = False, is_observed: bool = False) -> None:
        super().__init__(reason)
        self.wholly = wholly
        self.is_observed = is_observed
        """Whether ours are right in themselves, and only differ from stock's in a way that may show."""


class Compilation:
    def __init__(self, name: str, options: Any, settings: Settings, allocator: Allocator) -> None:
        self._name, self._options, self._settings, self._allocator = name, options, settings, allocator
        self.is_disjoint = bool(settings.disjoint and re.search(settings.disjoint, name))
        self._keeps_order = settings.keep_order
        self._use_gpu = gpu_files.passes_for(settings.gpu, allocator.target)
        self.reports: list[dict[str, Any]] = []
        """What the library reported at each call."""
        self.buffer_passes: dict[str, Any] = {}
        self.predictions: dict[str, Any] | None = None
        """What the guard made of our code and of stock's, if it ran and there is to be a report."""
        self.last_call: tuple[str, str] | None = None
        """The passes and the module most recently given to the library."""
        self.keeps_stock: str | None = None
        """Why the kernel gets all of stock's layouts that are right, if it does."""
        self.stock_code: str | None = None
        """Stock's finished TTGIR, if it gives any."""
        self.stock_compiles = True
        """Whether there is no sign that stock's pipeline would end the process, or never end."""
        self.stock_fails = False
        """Whether stock's pipeline is known to be no way out: it might end the process, or never end."""

    def run(self, module: Any, passes: list[Pass], dumps: bool) -> Any:
        """Return what `passes` make of `module`, which stays as it is."""
        ttir, self._passes = host.generic_form(module), passes
        self._calls = [index for index, step in enumerate(passes) if step.is_replaced]
        with helper.Lease() as lease:
            self._runner = Runner(lease, module.context, dumps)
            ttgir = self._compile(ttir, lease) if self._calls else self._runner.run(ttir, passes)
        return host.parse(ttgir, module.context)

    def _compile(self, ttir: str, lease: helper.Lease) -> str:
        threads = self._options.num_warps * self._options.warp_size
        self._ttir, survey = library.mark(ttir, threads, self._keeps_order, host.RELEASE)
        self._survey, self._stock_gives_none = survey, False
        self._reference = Reference(lease, self._ttir, self._passes, survey["stalls_stock"])
        self._restructuring = Restructuring(self._passes, survey, is_allowed=not self._keeps_order)
        self._stocks_layouts: str | None = None
        try:
            text = self._choose_whose_layouts(survey)
            self.stock_code = self._reference.code
            self.stock_compiles = not (survey["stalls_stock"] or self._reference.fails)
            return text
        finally:
            self.stock_fails = self._reference.fails

    def _choose_whose_layouts(self, survey: dict[str, Any]) -> str:
        if "needs_stock" in survey:
            self._follow_stock(_NeedsStockError(survey["needs_stock"]))
        elif "observes_layouts" in survey:
            self._follow_stock(_NeedsStockError(survey["observes_layouts"], is_observed=True))
        while True:
            try:
                return self._guard(self._fit())
            except _NeedsStockError as need:
                # The kernel as it was written may do without stock's layouts.
                if self._restructuring.give_up():
                    continue
                # If even our last call changes too much, it may change only what is wrong.
                if need.wholly or self._stocks_layouts:
                    self.keeps_stock = str(need)
                self._follow_stock(need)

    def _follow_stock(self, need: _NeedsStockError) -> None:
        try:
            self._stocks_layouts = self._stocks_layouts or self._reference.layouts()
        except (helper.PassError, helper.TimeLimitError) as error:
            interruptions.reraise()
            # No kernel was tested on code that stock cannot give.
            self._stock_gives_none = True
            if need.is_observed:
                return
            if not self._keeps_order:
                raise TritonExtError(f"{need}, but stock gives none: {error}") from None
            # Where stock gives no code, it has no bits to keep.
            self._keeps_order, self.keeps_stock = False, None
            warnings.warn(
                f"triton_ext cannot keep stock's order in kernel {self._name}: {error}",
                FallbackWarning,
                stacklevel=2,
            )

    def _fit(self) -> str:
        text = self._attempt()
        if buffers.fits(text, self.reports[-1], self._allocator):
            return text
        first = self.reports, self.buffer_passes
        frugal = self._attempt("frugal")
        if buffers.fits(frugal, self.reports[-1], self._allocator):
            return frugal
        self.reports, self.buffer_passes = first
        limit = self.reports[-1]["assign-layouts"]["shared_limit"]
        if self._reference.code and self._allocator.totals(self._reference.code).shared_bytes <= limit:
            self._need_stock("only stock's layouts fit in shared memory", wholly=True)
        return text

    def _estimate(self, code: str) -> Estimate:
        return Estimate(code, self._allocator, self._use_gpu)

    def _stock_as_alternative(self) -> Estimate | None:
        """Return the estimate of stock's code, if speed is reason enough to take its layouts."""
        if self.keeps_stock or self._settings.random_seed is not None or not self._reference.code:
            return None
        stock = self._estimate(self._reference.code)
        return None if stock.is_doubtful else stock

    def _guard(self, ours: str) -> str:
        """Return `ours` if it is clearly faster than the kernel in stock's layouts, and otherwise that."""
        if not (stock := self._stock_as_alternative()):
            return ours
        estimate = self._estimate(ours)
        if estimate.loses_blocks_to_shared_memory(stock):
            ours, estimate = self._better_on_full_gpu("frugal", estimate) or (ours, estimate)
        if estimate.wins_only_one_wave(stock):
            ours, estimate = self._better_on_full_gpu("full-gpu", estimate) or (ours, estimate)
        if self._settings.report:
            self.predictions = {"ours": estimate.summary(), "stock": stock.summary()}
        # Equal estimates mean the same layouts as a rule, which are not worth another round.
        if estimate.is_like(stock) or estimate.beats(stock):
            return ours
        findings = self.reports, self.buffer_passes
        self.keeps_stock = "ours are not predicted to be clearly faster"
        # Ours is right in any case, so a failure here costs nothing.
        try:
            self._stocks_layouts = self._stocks_layouts or self._reference.layouts()
            mended = self._attempt()
            fits = buffers.fits(mended, self.reports[-1], self._allocator)
            fits_as_well = fits or not buffers.fits(ours, findings[0][-1], self._allocator)
            other = self._estimate(mended)
            if fits_as_well and not other.is_doubtful and not estimate.beats(other):
                return mended
        except TritonExtError:
            interruptions.reraise()
        self.keeps_stock, (self.reports, self.buffer_passes) = None, findings
        return ours

    def _better_on_full_gpu(self, aim: str, rival: Estimate) -> tuple[str, Estimate] | None:
        """Return the result of another attempt, if it is that."""
        findings = self.reports, self.buffer_passes
        try:
            text = self._attempt(aim)
            estimate = self._estimate(text)
            fits = buffers.fits(text, self.reports[-1], self._allocator)
            if fits and estimate.full_gpu["cycles"] < rival.full_gpu["cycles"]:
                return text, estimate
        except (_NeedsStockError, TritonExtError):
            interruptions.reraise()
        self.reports, self.buffer_passes = findings
        return None

    def _attempt(self, aim: str = "") -> str:
        """`aim` is an option of our pass that changes what it puts first."""
        self.reports = []
        findings = self._findings_in_stock()
        if self._stocks_layouts:
            self._restructuring.give_up()
            text, calls = self._stocks_layouts, self._calls[-1:]
        else:
            text, calls = self._start(), self._calls
        for call, next_call in zip(calls, [*calls[1:], None], strict=True):
            text = self._assign(self._restructuring.rewrite(text, call), call, findings, aim)
            text = self._runner.run(text, self._passes[call + 1 : next_call])
        text, self.buffer_passes = buffers.trim(text, self.reports[-1], self._allocator)
        return self._finish(text)

    def _start(self) -> str:
        """Return the module before the first call, which stock's run has if there was one."""
        shared = None if self._runner.is_watched else self._reference.start
        text = shared or self._runner.run(self._ttir, self._passes[: self._calls[0]])
        return (self._survey["has_false_facts"] and library.mend(text, host.RELEASE)) or text

    def _findings_in_stock(self) -> list[str]:
        """Return the options that tell our pass what to keep of stock's code."""
        code, passes = self._reference.code, {}
        # A kernel that vouches for its pointers has its accesses tied by the pass itself.
        if code and not self.is_disjoint:
            passes["held"] = "list-held-accesses"
        if self._survey["may_have_twins"]:
            passes["twins"] = "list-twins"
        if not passes:
            return []
        # In the layouts that Triton starts from, all reduces of one shape are twins.
        report = library.run(code or self._start(), ",".join(passes.values()), host.RELEASE).report
        return [
            f"{option}={','.join(map(str, report[name]))}" for option, name in passes.items() if report[name]
        ]

    def _assign(self, text: str, call: int, findings: list[str], aim: str) -> str:
        upcoming, seed = [step.name for step in self._passes[call:]], self._settings.random_seed
        options = [
            "before-matmul" * ("add_accelerate_matmul" in upcoming),
            "before-epilogue" * ("add_optimize_epilogue" in upcoming),
            f"stages={max(self._options.num_stages, 1)}" * ("add_pipeline" in upcoming),
            "after-stock" * bool(self._stocks_layouts),
            "keep-layouts" * bool(self.keeps_stock),
            "keep-order" * self._keeps_order,
            *findings,
            aim,
            "explain" * bool(self._settings.report),
        ]
        if seed is not None:
            options.append(f"random-seed={(seed * 8 + len(self.reports)) % 2**31 + 1}")
        passes = "assign-layouts{" + " ".join(filter(None, options)) + "}"
        passes = self._use_gpu + self._restructuring.passes_before(text, call) + passes
        self._runner.dump(text, passes)
        if call == self._calls[-1]:
            passes += "," + buffers.SURVEY

        self.last_call = passes, text
        outcome = library.run(text, passes, host.RELEASE)
        self._restructuring.note(outcome.report)
        self._heed(outcome.report)
        self.reports.append(outcome.report)
        return outcome.module or text

    def _finish(self, text: str) -> str:
        finished, report = library.finish(text, self._reference.code, self.is_disjoint, host.RELEASE)
        self._heed(report)
        if report["waits_longer"] and self._stock_as_alternative():
            self._need_stock("keeping stock's order takes more barriers than stock has", wholly=True)
        self.reports[-1]["assign-layouts"] |= {
            "barriers_added": report["barriers_added"],
            "keeps_stock": self.keeps_stock,
        }
        return finished

    def _heed(self, report: dict[str, Any]) -> None:
        if "needs_stock" in report:
            self._need_stock(report["needs_stock"])
        if "observes_layouts" in report and not self._stock_gives_none:
            self._need_stock(report["observes_layouts"], is_observed=True)

    def _need_stock(self, reason: str, wholly: bool = False, is_observed: bool = False) -> None:
        if not self.keeps_stock:
            raise _NeedsStockError(reason, wholly, is_observed)
