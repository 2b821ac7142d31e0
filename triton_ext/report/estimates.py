"""What `triton-ext estimate` predicts, in words and table cells for the terminal and the page."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from . import Report
from .timings import duration, speed_up
from .wording import Rows

FORMAT_VERSION = 1
GUESSED_TRIP_COUNT = "a loop that the data steers runs 8 times"
_HEADING = ("kernel", "shape", "launches", "share", "stock us", "ours us", "floor us", "gain", "bound by")
_SHOWN_SHARE, _MOST_ROWS = 0.95, 20
"""The table ends once its kernels make up this much of the time, or at this many."""
_LARGE_US = 10
_ERRORS = {"clock": (0.27, 0.04), "cost model": (0.58, 0.07)}
"""Each model's median error on an H100, for small launches and for large ones (docs/estimate.md)."""


def is_timed(kernel: Report) -> bool:
    return kernel["stock"]["us"] is not None and kernel["ours"]["us"] is not None


def total_us(kernel: Report, side: str) -> float:
    """Over all of its launches. `side` is "stock", "ours" or "floor"."""
    return float(kernel["launches"] * (kernel["floor_us"] if side == "floor" else kernel[side]["us"]))


def shape(kernel: Report) -> str:
    return "x".join(map(str, kernel["shape"]))


def bounds(kernel: Report) -> str:
    return " > ".join(dict.fromkeys(kernel[side]["bound"] for side in ("stock", "ours")))


def _doubts(kernel: Report) -> Iterator[str]:
    """Say why a kernel has no time, or one that may be far off."""
    name, stock, ours = kernel["kernel"], kernel["stock"].get("obstacle"), kernel["ours"].get("obstacle")
    obstacles = {"": stock} if stock == ours else {" with the plugin": ours, " under stock": stock}
    yield from (f"{name} has no time{side}: {obstacle}." for side, obstacle in obstacles.items() if obstacle)
    if GUESSED_TRIP_COUNT in kernel.get("assumptions", ()):
        yield f"The time of {name} rests on a guess: {GUESSED_TRIP_COUNT}."


@dataclass
class Estimate:
    target: str
    gpu: str
    kernels: list[Report]
    notes: list[str]
    is_whole: bool

    def __post_init__(self) -> None:
        self.kernels.sort(key=lambda kernel: -total_us(kernel, "stock") if is_timed(kernel) else 0)
        self.timed = list(filter(is_timed, self.kernels))

    def total(self, side: str, kernels: list[Report] | None = None) -> float:
        return sum(total_us(kernel, side) for kernel in kernels or self.timed)

    def share(self, kernels: list[Report]) -> float:
        return self.total("stock", kernels) / self.total("stock")

    def _heaviest(self) -> int:
        counts = range(1, min(len(self.timed), _MOST_ROWS) + 1)
        count = next((n for n in counts if self.share(self.timed[:n]) >= _SHOWN_SHARE), counts[-1])
        # One kernel takes no more room than the row that would stand for it.
        return count + (count + 1 == len(self.timed))

    def _row(self, kernel: Report) -> list[str]:
        stock, ours = kernel["stock"]["us"], kernel["ours"]["us"]
        mark = "" if kernel["model"] == self.model else "~"
        weight = str(kernel["launches"]), f"{self.share([kernel]):.1%}"
        times = f"{mark}{stock:.1f}", f"{mark}{ours:.1f}", f"{kernel['floor_us']:.1f}"
        gain = "same" if kernel["same_code"] else speed_up(stock, ours)
        return [kernel["kernel"], shape(kernel), *weight, *times, gain, bounds(kernel)]

    def _row_for_all(self, kernels: list[Report]) -> list[str]:
        weight = str(sum(each["launches"] for each in kernels)), f"{self.share(kernels):.1%}"
        gain = speed_up(self.total("stock", kernels), self.total("ours", kernels))
        return [f"{len(kernels)} more (--all)", "", *weight, "", "", "", gain, ""]

    def rows(self, shows_all: bool) -> Rows:
        count = len(self.timed) if shows_all else self._heaviest()
        table = [list(_HEADING), *map(self._row, self.timed[:count])]
        if rest := self.timed[count:]:
            table.append(self._row_for_all(rest))
        return table

    @property
    def model(self) -> str:
        """The one that gives most of the time."""
        by_clock = [kernel for kernel in self.timed if kernel["model"] == "clock"]
        return "clock" if by_clock and self.share(by_clock) >= 0.5 else "cost model"

    def remarks(self) -> list[str]:
        """Everything but the table and the total."""
        remarks = [remark for kernel in self.kernels for remark in _doubts(kernel)]
        if others := [kernel for kernel in self.timed if kernel["model"] != self.model]:
            remarks.append(
                f"~ marks the times of the {others[0]['model']}, {self.share(others):.0%} of the total."
            )
        return list(dict.fromkeys(remarks)) + self.notes

    @property
    def error(self) -> float:
        """The models' median errors, weighed by the time of the kernels that they apply to."""
        errors = (_ERRORS[kernel["model"]][kernel["stock"]["us"] >= _LARGE_US] for kernel in self.timed)
        return sum(error * self.share([kernel]) for error, kernel in zip(errors, self.timed, strict=True))

    def conclusion(self) -> list[str]:
        stock, ours, floor = map(self.total, ("stock", "ours", "floor"))
        launches = f"{sum(kernel['launches'] for kernel in self.timed):,}{'' if self.is_whole else ' so far'}"
        unchecked = "" if self.target == "cuda:90" else " No timing has checked the model there."
        return [
            f"GPU: {self.gpu}. Launches: {launches}. Memory floor: {duration(floor)}.{unchecked}",
            f"Prediction for Triton's kernels alone: stock {duration(stock)}, ours {duration(ours)}, "
            f"{speed_up(stock, ours)} (model's median error on an H100: {self.error:.0%}).",
        ]

    def document(self) -> str:
        totals = {f"{side}_us": round(self.total(side), 3) for side in ("stock", "ours", "floor")}
        gain = totals["stock_us"] / totals["ours_us"] if self.timed else None
        about = {"target": self.target, "gpu": self.gpu, "whole": self.is_whole, "notes": self.notes}
        figures = {"total": totals | {"speed_up": gain, "median_error": self.error}, "kernels": self.kernels}
        return json.dumps({"format_version": FORMAT_VERSION, **about, **figures}, indent=1)
