"""Times a program's kernels both ways as it launches them, and counts the launches.

A *site* is a compiled kernel with one grid and one set of integer arguments. An autotuner's trial launches
are not sites: they are timed both ways too, and the launch that follows them gets each side's best.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import host
from ..core import choices, interruptions
from ..hooks.watched import is_trial
from ..launches import rounds
from ..report import configs
from . import clock, sides, watching
from .sides import Grid, Sides

_SITES_PER_KERNEL = 8
"""Further shapes of one compiled kernel count toward the site with the nearest grid."""
_MOST_ROUNDS, _SECONDS_PER_SITE = 100, 0.5


class Time(NamedTuple):
    typical: float
    spread: float
    """Both are in the unit of the GPU's clock."""
    config: str


@dataclass
class Site:
    name: str
    stock: Time
    ours: Time
    variants: frozenset[str]
    is_changed: bool
    launches: int = 0
    config: configs.Config | None = None


@dataclass
class _Kernel:
    sides: Sides | None
    sites: dict[Any, Site | None] = field(default_factory=dict)
    tuned: tuple[Site, Site] | None = None
    """If an autotuner chose it: its own trial, and each side's best."""


def _variants(kernel: Any) -> frozenset[str]:
    if "ttir" not in kernel.asm:
        return frozenset()
    options = sides.options_of(kernel)
    return frozenset([choices.variant_of(host.parse(kernel.asm["ttir"], host.new_context()), options)])


def _as_if_tuned(site: Site, trial: Site, best: Site) -> Site:
    """A further shape is launched at our best config only, so each side keeps what its own best gained."""

    def scaled(side: str) -> Time:
        time, tried, won = (getattr(each, side) for each in (site, trial, best))
        factor = won.typical / tried.typical if tried.typical else 1
        return Time(factor * time.typical, factor * time.spread, won.config)

    return Site(site.name, scaled("stock"), scaled("ours"), best.variants, best.is_changed)


def _is_compiling_graph() -> bool:
    """Inductor then times templates on inputs of its own, and those launches are not the program's."""
    state = sys.modules.get("torch._inductor.virtualized")
    return bool(state and not isinstance(state.V.graph, state.NullHandler))


class Timing:
    """A watcher. The program runs as it would with the plugin on."""

    def __init__(self, rounds: int | None, limit: int | None) -> None:
        self._rounds, self._limit = rounds, limit
        self._kernels: dict[Any, _Kernel] = {}
        self._trials: dict[tuple[str, str], dict[Any, Site | None]] = {}
        self.sites: list[Site] = []
        self.skipped: dict[str, str] = {}
        """The reason, by kernel."""

    def _attempt(self, kernel: Any, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:
            interruptions.reraise()
            self.skipped.setdefault(kernel.name, sides.reason_of(error))
            return None

    def _measure(self, both: Sides, grid: Grid, values: Sequence[Any]) -> Site:
        both.check_copyable(values)
        is_changed = not both.have_same_code()
        launches = [clock.Launch(kernel, grid, values) for kernel in both[: 1 + is_changed]]
        count = self._rounds or (_MOST_ROUNDS if is_changed else rounds.ROUNDS)
        seconds = math.inf if self._rounds else _SECONDS_PER_SITE
        timed = clock.time_launches(launches, count, limit=self._limit, seconds=seconds)
        stock, ours, spread = rounds.compare(timed[0].cold, timed[-1].cold)
        times = Time(stock, spread, ""), Time(ours, spread, "")
        return Site(both.ours.name, *times, _variants(both.ours), is_changed)

    def _time(self, kernel: Any, grid: Grid, values: Sequence[Any]) -> Site | None:
        both = self._kernels[kernel].sides
        site: Site | None = both and self._attempt(kernel, lambda: self._measure(both, grid, values))
        return site

    def _new_site(self, kernel: Any, grid: Grid, values: Sequence[Any]) -> Site | None:
        trials = self._trials.pop(watching.source_of(kernel), {})
        tried = {each: site for each, site in trials.items() if site}
        known = self._kernels[kernel]
        if not tried:
            site = self._time(kernel, grid, values)
            return _as_if_tuned(site, *known.tuned) if site and known.tuned else site
        words = dict(zip(tried, configs.what_differs(list(map(sides.config_of, tried))), strict=True))

        def best(side: str) -> Time:
            winner = min(tried, key=lambda each: getattr(tried[each], side).typical)
            time: Time = getattr(tried[winner], side)
            return time._replace(config=words[winner])

        variants = frozenset().union(*(site.variants for site in tried.values()))
        is_changed = any(site.is_changed for site in tried.values())
        site = Site(kernel.name, best("stock"), best("ours"), variants, is_changed)
        known.tuned = (tried[kernel], site) if kernel in tried else None
        return site

    def __call__(self, kernel: Any, grid: Grid, values: Sequence[Any]) -> Any:
        if _is_compiling_graph():
            return kernel
        if kernel not in self._kernels:
            self._kernels[kernel] = _Kernel(self._attempt(kernel, lambda: Sides.of(kernel)))
        if is_trial.get():
            trials = self._trials.setdefault(watching.source_of(kernel), {})
            if kernel not in trials:
                trials[kernel] = self._time(kernel, grid, values)
            return kernel
        sites = self._kernels[kernel].sites
        shape = grid, *(value for value in values if type(value) is int)
        if shape not in sites and len(sites) < _SITES_PER_KERNEL:
            sites[shape] = self._new_site(kernel, grid, values)
            self.sites += filter(None, [sites[shape]])
        elif self._trials:
            self._trials.pop(watching.source_of(kernel), None)
        if shape not in sites:
            shape = min(sites, key=lambda known: abs(math.log(math.prod(known[0]) / math.prod(grid))))
        if site := sites[shape]:
            site.launches += 1
            site.config = site.config or sides.config_of(kernel)
        return kernel
