"""The page's two kinds of picture, as markup: a chart of memory, and a tensor coloured by its owners."""

import base64
import colorsys
import math
import struct
import zlib
from html import escape
from itertools import accumulate, pairwise

from . import Report, wording

_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM, _TICK_WIDTH = 1080, 240, 64, 10, 34, 34
# So that an 8-byte mbarrier shows beside a 64 KiB buffer.
_THINNEST = 3
# A larger tensor is cut to its first rows and columns.
_MOST_ROWS, _MOST_COLUMNS = 128, 256
_VECTOR_ROW = 64
_PICTURE_WIDTH, _PICTURE_HEIGHT, _LARGEST_CELL = 384, 192, 16


def charts(function: Report, space: str, totals: Report) -> str:
    """Two buffers of tensor memory may each have half the rows of a column. Then each half gets a chart."""
    buffers = [buffer for buffer in function["buffers"] if buffer["space"] == space]
    axis, half = f"offset in {wording.UNITS[space]}", wording.TENSOR_ROWS // 2
    if not any(buffer.get("rows", [0])[0] for buffer in buffers):
        return _chart(function, buffers, totals, axis)
    return "".join(
        _chart(
            function,
            [buffer for buffer in buffers if row in range(*buffer["rows"])],
            totals,
            f"{axis}, rows {row}-{row + half - 1}",
        )
        for row in (0, half)
    )


def _chart(function: Report, buffers: list[Report], totals: Report, axis: str) -> str:
    """Draw lifetime across and offset upwards. Long stretches of steps are drawn shorter."""
    edges = {step for buffer in buffers for first, last in buffer["live"] for step in (first, last + 1)}
    ticks = sorted(edges | {0, function["steps"]})
    lengths = [0, *accumulate(math.sqrt(end - begin) for begin, end in pairwise(ticks))]
    scale = (_WIDTH - _LEFT - 16) / lengths[-1]
    x = {step: _LEFT + length * scale for step, length in zip(ticks, lengths, strict=True)}
    clashing = {index for overlap in function["overlaps"] for index in overlap["buffers"]}

    def y(offset: float) -> float:
        return float(_TOP + _HEIGHT * (1 - offset / totals["total"]))

    def text(left: float, base: float, words: object, style: str) -> str:
        return f'<text x="{left:.1f}" y="{base:.1f}" class="{style}">{escape(str(words))}</text>'

    parts = []
    for quarter in range(5):
        offset = totals["total"] * quarter // 4
        parts.append(f'<path d="M{_LEFT} {y(offset):.1f}H{_WIDTH - 16}" class="grid"/>')
        parts.append(text(_LEFT - 6, y(offset) + 4, offset, "end"))
    labelled = -math.inf
    for step in ticks:
        if x[step] - labelled > _TICK_WIDTH:
            labelled = x[step]
            parts.append(text(labelled, y(0) + 15, step, "middle"))
    parts.append(text(_WIDTH / 2, y(0) + 31, f"step (across) and {axis}", "middle"))

    for buffer in sorted(buffers, key=lambda buffer: -buffer["size"]):
        top = y(buffer["offset"] + buffer["size"])
        height = max(y(buffer["offset"]) - top, _THINNEST)
        style = buffer["kind"] if buffer["kind"] in ("buffer", "scratch", "mbarrier") else "other"
        style = "clash" if buffer["id"] in clashing else style
        label = f"#{buffer['id']} {wording.owner(buffer)}"
        tip = f"{label}\n{buffer['source']}\nsize {buffer['size']}, offset {buffer['offset']}"
        for first, last in buffer["live"]:
            width = x[last + 1] - x[first]
            parts.append(
                f'<rect x="{x[first]:.1f}" y="{top:.1f}" width="{width:.1f}" height="{height:.1f}" '
                f'class="{style}"><title>{escape(tip)}</title></rect>'
            )
            fitting = [words for words in (label, f"#{buffer['id']}") if 7 * len(words) < width]
            if fitting and height > 13:
                parts.append(text(x[first] + width / 2, top + height / 2 + 4, fitting[0], "middle label"))

    for name in ("lower_bound", "limit"):
        if totals.get(name, math.inf) < totals["total"]:
            parts.append(f'<path d="M{_LEFT} {y(totals[name]):.1f}H{_WIDTH - 16}" class="{name}"/>')
            parts.append(text(_LEFT + 4, y(totals[name]) + 13, name.replace("_", " "), "label"))
    return (
        f'<svg viewBox="0 0 {_WIDTH} {_TOP + _HEIGHT + _BOTTOM}" role="img" '
        f'aria-label="lifetime by {axis}">{"".join(parts)}</svg>'
    )


def colour(warp: int, warps: int, lane: int, lanes: int) -> bytes:
    """A hue for each warp, from dark for its first lane to light for its last."""
    channels = colorsys.hls_to_rgb((0.58 + warp / warps) % 1, 0.28 + 0.58 * lane / lanes, 0.62)
    return bytes(round(255 * channel) for channel in channels)


def _grid(shape: list[int]) -> tuple[int, int]:
    """A vector is wrapped into rows, and leading dimensions are stacked."""
    columns = shape[-1] if math.prod(shape[:-1]) > 1 else min(shape[-1], _VECTOR_ROW)
    return math.prod(shape) // columns, columns


def owners(shape: list[int], bases: Report) -> dict[int, tuple[int, int]]:
    """Return the first warp and lane that hold each row-major index."""
    strides = [math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
    held = {0: (0, 0)}
    for level, (per_warp, per_lane) in {
        "register": (0, 0),
        "lane": (0, 1),
        "warp": (1, 0),
        "block": (0, 0),
    }.items():
        for bit, point in enumerate(bases[level]):
            if (step := sum(map(int.__mul__, point, strides))) not in held:
                warp_bit, lane_bit = per_warp << bit, per_lane << bit
                held |= {
                    index ^ step: (warp | warp_bit, lane | lane_bit) for index, (warp, lane) in held.items()
                }
    return held


def _png(rows: list[bytes]) -> str:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", len(rows[0]) // 3, len(rows), 8, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows))
    file = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    return "data:image/png;base64," + base64.b64encode(file).decode()


def layout(side: str, shape: list[int], described: Report) -> str:
    """Draw one pixel for each element, in the colour of the thread that holds it."""
    spelling = f"<details><summary>layout</summary><code>{escape(described['spelling'])}</code></details>"
    if not (bases := described["bases"]):
        return f"<figure><figcaption>{side}: a layout that cannot be drawn{spelling}</figcaption></figure>"
    rows, columns = _grid(shape)
    height, width = min(rows, _MOST_ROWS), min(columns, _MOST_COLUMNS)
    held, warps, lanes = owners(shape, bases), 1 << len(bases["warp"]), 1 << len(bases["lane"])
    colours = {thread: colour(thread[0], warps, thread[1], lanes) for thread in set(held.values())}
    image = _png(
        [b"".join(colours[held[row * columns + column]] for column in range(width)) for row in range(height)]
    )

    cell = min(_PICTURE_WIDTH / width, _PICTURE_HEIGHT / height, _LARGEST_CELL)
    notes = [side]
    if (copies := warps * lanes // len(colours)) > 1:
        notes.append(f"each element in {copies} threads")
    if (height, width) != (rows, columns):
        notes.append(f"the first {height}x{width}")
    return (
        f'<figure><img src="{image}" width="{round(width * cell)}" height="{round(height * cell)}" '
        f'alt="the {side} layout, by warp and lane">'
        f"<figcaption>{', '.join(notes)}{spelling}</figcaption></figure>"
    )


def warp_legend(bases: Report) -> str:
    warps = 1 << len(bases["warp"])
    keys = (
        f'<span><i style="background:linear-gradient(90deg,#{colour(warp, warps, 0, 1).hex()},'
        f'#{colour(warp, warps, 1, 1).hex()})"></i>warp {warp}</span>'
        for warp in range(warps)
    )
    return f'<p class="legend">{"".join(keys)}<span>lanes run from dark to light</span></p>'
