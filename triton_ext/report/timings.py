"""What `triton-ext bench` found, in words and table cells, the same for the terminal and for the page."""

from dataclasses import dataclass

from . import Report
from .table import shorten
from .wording import Rows


def duration(us: float) -> str:
    scale, unit = (1e6, "s") if us >= 1e6 else (1e3, "ms") if us >= 1e3 else (1, "us")
    return f"{us / scale:.2f} {unit}"


def speed_up(stock: float, other: float) -> str:
    return f"{stock / other:.2f}x" if other else "-"


def configuration(row: Report) -> str:
    """Say what tells a kernel from its namesakes and, if it is tuned, each side's best config."""
    stock, ours = row["stock"]["config"], row["ours"]["config"]
    tuned = {word.partition("=")[0] for word in f"{stock} {ours}".split()}
    fixed = " ".join(word for word in row["with"].split() if word.partition("=")[0] not in tuned)
    if stock == ours:
        return f"{ours} {fixed}".strip()
    return f"{fixed}\nstock: {stock}\nours: {ours}".strip()


@dataclass
class Findings:
    gpu: str
    unit: str
    """The key of each figure: "us", or "instructions" on a virtual GPU."""
    kernels: list[Report]
    notes: list[str]
    program: Report | None = None

    @property
    def is_timed(self) -> bool:
        return self.unit == "us"

    def amount(self, value: float) -> str:
        return duration(value) if self.is_timed else f"{value:,.0f} instructions"

    def spread(self, figure: Report) -> float:
        return float(figure[f"spread_{self.unit}"])

    def total(self, side: str, kernels: list[Report] | None = None) -> float:
        """`side` is "stock", "ours", or "winner" for each kernel's own."""
        rows = kernels or self.kernels
        return float(
            sum(row["launches"] * row[row[side] if side == "winner" else side][self.unit] for row in rows)
        )

    def _cell(self, figure: Report) -> str:
        value = figure[self.unit]
        return f"{value:.2f} +-{self.spread(figure):.2f}" if self.is_timed else f"{value:,.0f}"

    def rows(self) -> Rows:
        whole, unit = self.total("stock") or 1, self.unit
        figures = (
            [f"stock, {unit}", f"ours, {unit}", "speed-up"] if self.is_timed else ["stock", "ours", "ratio"]
        )
        table = [["kernel", "config", "launches", "share", *figures, "winner"]]
        for row in self.kernels:
            stock, ours = row["stock"], row["ours"]
            share = f"{self.total('stock', [row]) / whole:.1%}"
            outcome = (
                ["-", "same code"] if row["same_code"] else [speed_up(stock[unit], ours[unit]), row["winner"]]
            )
            times = str(row["launches"]), share, self._cell(stock), self._cell(ours)
            table.append([row["kernel"], configuration(row), *times, *outcome])
        return table

    def rows_for_page(self) -> Rows:
        """The page's bars have the whole names."""
        rows = self.rows()
        short, has_configs = shorten(row[0] for row in rows), any(row[1] for row in rows[1:])
        return [[short[name], *[config] * has_configs, *rest] for name, config, *rest in rows]

    def _with_spread(self, value: float, spread: float) -> str:
        return self.amount(value) + (f" +-{self.amount(spread)}" if spread else "")

    def summary(self) -> list[str]:
        stock, ours, chosen = map(self.total, ("stock", "ours", "winner"))
        spread = sum(
            row["launches"] * max(self.spread(row[side]) for side in ("stock", "ours"))
            for row in self.kernels
        )
        return [
            f"The run's Triton kernels take {self._with_spread(stock, spread)} with stock.",
            f"With the plugin they take {self.amount(ours)}: {speed_up(stock, ours)}.",
            f"With each kernel's winner they take {self.amount(chosen)}: {speed_up(stock, chosen)}.",
        ]

    def caveat(self) -> str:
        if self.is_timed:
            return f"Timed on {self.gpu}, from an empty cache, without the host and libraries such as cuBLAS."
        return f"These are no timings: the {self.gpu} counts the instructions of Triton's kernels."

    def program_summary(self) -> list[str]:
        if not (program := self.program):
            return []
        off, on = (self.amount(program[side]["run"][self.unit]) for side in ("off", "on"))
        including = ", with its start and any compiling," * self.is_timed
        whole = f"The whole program{including} takes {off} with the plugin off, and {on} with it on."
        if not program["marker"]:
            return [whole, "No step was found. That takes a loop of at least five."]
        steps = [program[side]["step"] for side in ("off", "on")]
        (before, after), spreads = [step[self.unit] for step in steps], list(map(self.spread, steps))
        off, on = map(self._with_spread, (before, after), spreads)
        noise = ", which is within the spread" * (0 < abs(before - after) <= sum(spreads))
        return [
            f"A step takes {off} with the plugin off, and {on} with it on: {speed_up(before, after)}{noise}.",
            f"That is the median of {steps[0]['count']} steps, between the calls of {program['marker']}.",
            whole,
        ]
