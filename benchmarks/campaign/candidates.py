"""Compiles a launch's kernel as stock does, as the plugin does, and in each other way the guard weighs."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import triton

from triton_ext import host
from triton_ext.compiler import policy, strategies
from triton_ext.compiler.baseline import Baseline
from triton_ext.compiler.outcomes import Candidate, Objective, Start, Strategy
from triton_ext.compiler.selection import Attempt, Selection
from triton_ext.core.patching import replaced
from triton_ext.launches import code
from triton_ext.trials.saved import SavedLaunch

STOCK = "stock"
_LOCATION = re.compile(r"^#loc.*\n| loc(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))", re.M)


class Compiled(NamedTuple):
    name: str
    kernel: Any
    ttgir: str
    """In MLIR's generic form, which the plugin's library reads whatever Triton is installed."""
    least_grid: int = 0
    """The fewest blocks that the guard knows a launch of it to have."""


class _Offer(NamedTuple):
    strategy: Strategy
    text: str
    least_grid: int

    @property
    def name(self) -> str:
        rewrites, is_frugal = self.strategy.rewrites, self.strategy.objective is Objective.LEAST_SHARED_MEMORY
        options = (
            ["rewrites"] * rewrites
            + ["frugal"] * is_frugal
            + ["limited"] * bool(self.strategy.resident_blocks)
        )
        return "+".join([self.strategy.start.name.lower(), *options, *self.strategy.recipe])

    def select(self, _: Baseline, attempt: Any) -> Selection:
        return Selection(self.strategy, attempt(self.strategy))


def _compact(ttgir: str) -> str:
    """Locations name this machine's files. They stay only if a loop's has its expected trip count."""
    return re.sub(r'"[^"]*":\d+:\d+', '"":0:0', ttgir) if "trip_count" in ttgir else _LOCATION.sub("", ttgir)


def _strategies(baseline: Baseline, tried: list[Strategy]) -> Iterator[Strategy]:
    """In the guard's order. It stops at the first that wins, and a later model may pass over that one."""
    versioned = sorted((each for each in tried if each.otherwise), key=lambda each: -len(each.recipe))
    offered = [*versioned, *strategies.offered(baseline)]
    # The strategies after the first without a recipe are only fallbacks.
    last = next(index for index, strategy in enumerate(offered) if not strategy.recipe)
    for strategy in (*offered[: last + 1], *tried):
        if strategy.start is not Start.STOCK_CODE:
            yield replace(strategy, stops_early=False)


def _compile_ours(launch: SavedLaunch, target: str, select: Any) -> Any:
    """All candidates have one key, so each gets a cache of its own."""
    cache = triton.knobs.cache
    with replaced(policy, select=select), tempfile.TemporaryDirectory() as folder, cache.scope():
        cache.dir = folder
        # A fallback would be timed as ours.
        return launch.compile(target, ours=True, strict=True)


def _offer(offers: dict[str, _Offer], baseline: Baseline, strategy: Strategy, candidate: Candidate) -> _Offer:
    """Add it, unless another strategy gave the same code."""
    text = _compact(candidate.tagged.text)
    return offers.setdefault(text, _Offer(strategy, text, baseline.rewritten(strategy.recipe).blocks))


def _offers(launch: SavedLaunch, target: str, with_others: bool) -> tuple[Any, _Offer, list[_Offer]]:
    """Return the kernel that ships, its offer, and all distinct offers in the guard's order."""
    offers: dict[str, _Offer] = {}
    chosen: list[_Offer] = []
    usual = policy.select

    def select(baseline: Baseline, attempt: Attempt) -> Any:
        outcomes: dict[Strategy, Any] = {}

        def noted(strategy: Strategy) -> Any:
            outcomes[strategy] = outcomes.get(strategy) or attempt(strategy)
            return outcomes[strategy]

        if not isinstance(selection := usual(baseline, noted), Selection):
            return selection
        winner = next(each for each, outcome in outcomes.items() if outcome is selection.candidate)
        for strategy in _strategies(baseline, list(outcomes)) if with_others else ():
            if isinstance(outcome := noted(strategy), Candidate) and outcome.estimate.fits:
                _offer(offers, baseline, strategy, outcome)
        chosen.append(_offer(offers, baseline, winner, selection.candidate))
        return selection

    kernel = _compile_ours(launch, target, select)
    return kernel, chosen[0], list(offers.values())


def compile_all(launch: SavedLaunch, target: str, with_others: bool) -> tuple[list[Compiled], str]:
    """Return stock's code and then each other code once, and the name of the one that the guard chose."""
    stock = launch.compile(target, ours=False)
    ttgir = _compact(host.generic_form(host.parse(stock.asm["ttgir"], host.new_context())))
    found = {code.traits(stock).code: Compiled(STOCK, stock, ttgir)}
    ours, chosen, offers = _offers(launch, target, with_others)
    for offer in offers:
        kernel = ours if offer is chosen else _compile_ours(launch, target, offer.select)
        found.setdefault(code.traits(kernel).code, Compiled(offer.name, kernel, offer.text, offer.least_grid))
    return list(found.values()), found[code.traits(ours).code].name
