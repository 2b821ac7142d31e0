"""What `triton-ext estimate` predicts, in words and table cells for the terminal and the page."""

import json
from dataclasses import dataclass

from . import Report
from .timings import duration, speed_up
from .wording import Rows

FORMAT_VERSION = 1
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

    def rows(self, shows_all: bool) -> Rows:
        count = len(self.timed) if shows_all else self._heaviest()
        table = [
            ["kernel", "shape", "launches", "share", "stock us", "ours us", "floor us", "gain", "bound by"]
        ]
        for kernel in self.timed[:count]:
            stock, ours, doubt = (
                kernel["stock"]["us"],
                kernel["ours"]["us"],
                "~" * (kernel["model"] != self.model),
            )
            times = f"{doubt}{stock:.1f}", f"{doubt}{ours:.1f}", f"{kernel['floor_us']:.1f}"
            gain = "same" if kernel["same_code"] else speed_up(stock, ours)
            share = f"{self.share([kernel]):.1%}"
            table.append(
                [
                    kernel["kernel"],
                    shape(kernel),
                    str(kernel["launches"]),
                    share,
                    *times,
                    gain,
                    bounds(kernel),
                ]
            )
        if rest := self.timed[count:]:
            launches, gain = (
                sum(each["launches"] for each in rest),
                speed_up(*(self.total(side, rest) for side in ("stock", "ours"))),
            )
            table.append(
                [
                    f"{len(rest)} more (--all)",
                    "",
                    str(launches),
                    f"{self.share(rest):.1%}",
                    "",
                    "",
                    "",
                    gain,
                    "",
                ]
            )
        return table

    @property
    def model(self) -> str:
        """The one that gives most of the time."""
        by_clock = [kernel for kernel in self.timed if kernel["model"] == "clock"]
        return "clock" if by_clock and self.share(by_clock) >= 0.5 else "cost model"

    def remarks(self) -> list[str]:
        """Everything but the table and the total."""
        remarks = []
        for kernel in self.kernels:
            obstacles = {kernel[side].get("obstacle"): side for side in ("ours", "stock")}
            for obstacle, side in obstacles.items():
                whose = (
                    "" if len(obstacles) == 1 else " with the plugin" if side == "ours" else " under stock"
                )
                remarks += [f"{kernel['kernel']} has no time{whose}: {obstacle}."] if obstacle else []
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
        return json.dumps(
            {
                "format_version": FORMAT_VERSION,
                **about,
                "total": totals | {"speed_up": gain, "median_error": self.error},
                "kernels": self.kernels,
            },
            indent=1,
        )
