"""The page's two kinds of picture, as markup: a chart of memory, and a tensor coloured by its owners."""

import base64
import colorsys
import math
import struct
import zlib
from html import escape

from . import Report, wording

_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 1080, 240, 64, 10, 34
# So that an 8-byte mbarrier shows beside a 64 KiB buffer.
_THINNEST = 3
# A larger tensor is cut to its first rows and columns.
_MOST_ROWS, _MOST_COLUMNS = 128, 256
_VECTOR_ROW = 64
_PICTURE_WIDTH, _PICTURE_HEIGHT, _LARGEST_CELL = 384, 192, 16


def chart(function: Report, space: str, totals: Report) -> str:
    """Draw lifetime across and offset upwards. Steps at which nothing begins or ends take no room."""
    buffers = [buffer for buffer in function["buffers"] if buffer["space"] == space]
    edges = {step for buffer in buffers for first, last in buffer["live"] for step in (first, last + 1)}
    ticks = sorted(edges | {0, function["steps"]})
    pitch = (_WIDTH - _LEFT - 16) / (len(ticks) - 1)
    x = {step: _LEFT + index * pitch for index, step in enumerate(ticks)}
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
    parts += [text(x[step], y(0) + 15, step, "middle") for step in ticks[:: math.ceil(36 / pitch)]]
    parts.append(text(_WIDTH / 2, y(0) + 31, f"step (across) and offset in {wording.UNITS[space]}", "middle"))

    for buffer in sorted(buffers, key=lambda buffer: -buffer["size"]):
        top = y(buffer["offset"] + buffer["size"])
        height = max(y(buffer["offset"]) - top, _THINNEST)
        style = buffer["kind"] if buffer["kind"] in ("buffer", "scratch", "mbarrier") else "other"
        style = "clash" if buffer["id"] in clashing else style
        label = f"#{buffer['id']} {wording.owner(buffer)}"
        tip = f"{label}\n{buffer['source']}\n{buffer['size']} {wording.UNITS[space]} at {buffer['offset']}"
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
        f'aria-label="{space} memory by lifetime and offset">{"".join(parts)}</svg>'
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
