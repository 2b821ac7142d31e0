"""Lays out the page's chart of memory, in pixels. `templates/memory.html` draws it."""

import math
from itertools import accumulate, pairwise
from typing import NamedTuple

from . import Report, wording

WIDTH, HEIGHT = 1080, 284
LEFT, RIGHT, _TOP, _BOTTOM = 64, WIDTH - 16, 10, HEIGHT - 34
_TICK_WIDTH, _LETTER_WIDTH, _LETTER_HEIGHT = 34, 7, 13
# So that an 8-byte mbarrier shows beside a 64 KiB buffer.
_THINNEST = 3


class Line(NamedTuple):
    y: float
    style: str


class Text(NamedTuple):
    x: float
    y: float
    words: str
    style: str


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    style: str
    tip: str


class Chart:
    """Lifetime runs across and offset upwards. Long stretches of steps are drawn shorter."""

    def __init__(self, function: Report, buffers: list[Report], totals: Report, axis: str) -> None:
        self.axis, self._total = axis, int(totals["total"])
        self.grid: list[Line] = []
        self.bounds: list[Line] = []
        self.boxes: list[Box] = []
        self.texts: list[Text] = []

        edges = {step for buffer in buffers for first, last in buffer["live"] for step in (first, last + 1)}
        ticks = sorted(edges | {0, function["steps"]})
        lengths = [0, *accumulate(math.sqrt(end - begin) for begin, end in pairwise(ticks))]
        scale = (RIGHT - LEFT) / lengths[-1]
        self._x = {step: LEFT + length * scale for step, length in zip(ticks, lengths, strict=True)}

        self._add_axes()
        clashing = {index for overlap in function["overlaps"] for index in overlap["buffers"]}
        for buffer in sorted(buffers, key=lambda buffer: -buffer["size"]):
            self._add_buffer(buffer, buffer["id"] in clashing)
        for name in ("lower_bound", "limit"):
            if totals.get(name, math.inf) < self._total:
                y = self._y(totals[name])
                self.bounds.append(Line(y, name))
                self.texts.append(Text(LEFT + 4, y + _LETTER_HEIGHT, name.replace("_", " "), "label"))

    def _y(self, offset: int) -> float:
        return _TOP + (_BOTTOM - _TOP) * (1 - offset / self._total)

    def _add_axes(self) -> None:
        for quarter in range(5):
            offset = self._total * quarter // 4
            self.grid.append(Line(self._y(offset), "grid"))
            self.texts.append(Text(LEFT - 6, self._y(offset) + 4, str(offset), "end"))
        labelled = -math.inf
        for step, x in self._x.items():
            if x - labelled > _TICK_WIDTH:
                labelled = x
                self.texts.append(Text(x, _BOTTOM + 15, str(step), "middle"))
        self.texts.append(Text(WIDTH / 2, _BOTTOM + 31, f"step (across) and {self.axis}", "middle"))

    def _add_buffer(self, buffer: Report, clashes: bool) -> None:
        top = self._y(buffer["offset"] + buffer["size"])
        height = max(self._y(buffer["offset"]) - top, _THINNEST)
        style = buffer["kind"] if buffer["kind"] in ("buffer", "scratch", "mbarrier") else "other"
        label = f"#{buffer['id']} {wording.owner(buffer)}"
        tip = f"{label}\n{buffer['source']}\nsize {buffer['size']}, offset {buffer['offset']}"
        for first, last in buffer["live"]:
            left, width = self._x[first], self._x[last + 1] - self._x[first]
            self.boxes.append(Box(left, top, width, height, "clash" if clashes else style, tip))
            fitting = [words for words in (label, f"#{buffer['id']}") if _LETTER_WIDTH * len(words) < width]
            if fitting and height > _LETTER_HEIGHT:
                self.texts.append(Text(left + width / 2, top + height / 2 + 4, fitting[0], "middle label"))


def charts(function: Report, space: str, totals: Report) -> list[Chart]:
    """Two buffers of tensor memory may each have half the rows of a column. Then each half gets a chart."""
    buffers = [buffer for buffer in function["buffers"] if buffer["space"] == space]
    axis, half = f"offset in {wording.UNITS[space]}", wording.TENSOR_ROWS // 2
    if not any(buffer.get("rows", [0])[0] for buffer in buffers):
        return [Chart(function, buffers, totals, axis)]
    halves = {row: [buffer for buffer in buffers if row in range(*buffer["rows"])] for row in (0, half)}
    return [Chart(function, halves[row], totals, f"{axis}, rows {row}-{row + half - 1}") for row in halves]
