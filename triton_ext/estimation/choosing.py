"""Finds each side's best configuration of one launch, by the better of the two models that applies to all."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..core.errors import TritonExtError
from ..report import Report, configs
from ..sass import model
from ..sass.launch import Launch
from . import counting
from .predicting import Gpu, Side, Sides, Time, predict

Call = Callable[..., Any]
"""Calls a function in a worker."""
_NEAR_FLOOR = 1.02
"""Once both sides are this near to the floor, no other configuration can tell anything new."""
_FIRST_BOUND = 4
"""The clock first looks only for code within this factor of the floor, since slow code has long traces."""
_PLACEHOLDERS = (1, 0, *range(2, 16))
"""The place of a maximum in a pooling window, for one, must not be in the window's padding."""


def _is_unknown(array: Report) -> bool:
    return "range" not in array and "values" not in array


def _launch(described: Report, placeholder: int, **entries: Any) -> Launch:
    record = described["record"]
    arrays = [each | {"range": [placeholder] * 2} if _is_unknown(each) else each for each in record["arrays"]]
    return Launch(described["ttir"], record | {"arrays": arrays} | entries)


class Search:
    def __init__(self, entry: Report, gpu: Gpu, call: Call) -> None:
        """`entry` is the journal's for a launch."""
        self._described, self._gpu, self._call = entry["configurations"], gpu, call
        self._assumptions: list[str] = []
        number, traffic = self._placeholder()
        if not traffic:
            self._assumptions.append("each array moves once")
        self.floor_bytes = traffic.floor_bytes if traffic else sum(self._described[0]["view_bytes"])
        self.launches = [_launch(each, number, floor_bytes=self.floor_bytes) for each in self._described]
        self._floor_us = self.floor_bytes / gpu.bytes_per_us
        self._found: dict[int, Sides] = {}

    def _placeholder(self) -> tuple[int, counting.Traffic | None]:
        """Find a number for the integers that were never computed, on which the kernel's assertions hold."""
        first, tried = self._described[0], []
        for number in _PLACEHOLDERS:
            traffic = self._call(counting.traffic, _launch(first, number), first["view_bytes"])
            if not (traffic and traffic.fails_assertion and any(map(_is_unknown, first["record"]["arrays"]))):
                return number, traffic
            tried.append((number, traffic))
        return tried[0]

    def _predict(self, number: int, below_us: float) -> None:
        try:
            self._found[number] = self._call(predict, self.launches[number], self._gpu, below_us)
        except TritonExtError as error:
            failed = Side(f"it does not compile: {error}")
            self._found[number] = Sides(failed, failed)

    def is_offered(self, number: int, side: str) -> bool:
        """Whether the autotuner would try this configuration at all."""
        if not (condition := self._described[number]["offered_after"]):
            return True
        other, registers = condition
        if other not in self._found:
            self._predict(other, 0)
        return bool(getattr(self._found[other], side).registers >= registers)

    def _sides(self, side: str) -> dict[int, Side]:
        found = {number: getattr(sides, side) for number, sides in list(self._found.items())}
        return {n: each for n, each in found.items() if not each.obstacle and self.is_offered(n, side)}

    def _uses_clock(self) -> bool:
        return all(each.trusts_clock for side in ("stock", "ours") for each in self._sides(side).values())

    def _best(self, side: str) -> tuple[int, Time] | None:
        uses_clock = self._uses_clock()
        times = [
            (n, each.by_clock if uses_clock else each.by_cost_model) for n, each in self._sides(side).items()
        ]
        return min(((n, time) for n, time in times if time), key=lambda pair: pair[1].us, default=None)

    def _slower_side_us(self) -> float:
        return max((best[1].us for best in map(self._best, ("stock", "ours")) if best), default=math.inf)

    def _search(self) -> None:
        least_us = self._floor_us + model.LAUNCH_US
        first_bound = _FIRST_BOUND * least_us + 10
        for number in range(len(self.launches)):
            if self.is_offered(number, "stock") or self.is_offered(number, "ours"):
                self._predict(number, min(first_bound, self._slower_side_us()))
            if self._slower_side_us() <= _NEAR_FLOOR * least_us:
                return
        for number, (stock, ours, _) in list(self._found.items()):
            was_cut = any(side.by_clock and math.isinf(side.by_clock.us) for side in (stock, ours))
            if was_cut and self._uses_clock() and self._slower_side_us() > first_bound:
                self._predict(number, self._slower_side_us())

    def _words(self, side: str, labels: Sequence[str]) -> Report:
        if not (best := self._best(side)):
            return {"us": None, "obstacle": getattr(next(iter(self._found.values())), side).obstacle}
        number, time = best
        self._assumptions += time.assumptions
        return {"us": round(time.us, 3), "bound": time.bound, "config": labels[number]}

    def result(self) -> Report:
        """Return the entries of a kernel in the JSON that do not depend on its name or its count."""
        self._search()
        labels = configs.what_differs(
            [configs.of(each.record["constants"], each.record, each.ttir) for each in self.launches]
        )
        sides = {side: self._words(side, labels) for side in ("stock", "ours")}
        best = {found and found[0] for found in map(self._best, sides)}
        return sides | {
            "grid": list(self.launches[(self._best("stock") or (0,))[0]].grid),
            "floor_bytes": self.floor_bytes,
            "floor_us": round(self._floor_us, 3),
            "same_code": len(best) == 1
            and all(n is not None and self._found[n].have_same_code for n in best),
            "model": "clock" if self._uses_clock() else "cost model",
            "assumptions": sorted(set(self._assumptions)),
        }
