"""The page's picture of a layout: a tensor, coloured by the threads that hold it."""

import base64
import colorsys
import io
import math
from typing import NamedTuple

from PIL import Image

from . import Report

# A larger tensor is cut to its first rows and columns.
_MOST_ROWS, _MOST_COLUMNS = 128, 256
_VECTOR_ROW = 64
_PICTURE_WIDTH, _PICTURE_HEIGHT, _LARGEST_CELL = 384, 192, 16


class Picture(NamedTuple):
    address: str
    """The whole PNG file, as a data URL."""
    width: int
    height: int
    notes: list[str]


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
    owner = {0: (0, 0)}
    for level in ("register", "lane", "warp", "block"):
        for bit, point in enumerate(bases[level]):
            if (step := sum(map(int.__mul__, point, strides))) not in owner:
                warp_bit, lane_bit = (level == "warp") << bit, (level == "lane") << bit
                owner |= {
                    index ^ step: (warp | warp_bit, lane | lane_bit) for index, (warp, lane) in owner.items()
                }
    return owner


def _data_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def draw(shape: list[int], bases: Report) -> Picture:
    """Draw one pixel for each element, in the colour of the thread that holds it."""
    rows, columns = _grid(shape)
    height, width = min(rows, _MOST_ROWS), min(columns, _MOST_COLUMNS)
    owner, warps, lanes = owners(shape, bases), 1 << len(bases["warp"]), 1 << len(bases["lane"])
    colours = {thread: colour(thread[0], warps, thread[1], lanes) for thread in set(owner.values())}
    pixels = (colours[owner[row * columns + column]] for row in range(height) for column in range(width))
    image = Image.frombytes("RGB", (width, height), b"".join(pixels))

    notes = []
    if (copies := warps * lanes // len(colours)) > 1:
        notes.append(f"each element in {copies} threads")
    if (height, width) != (rows, columns):
        notes.append(f"the first {height}x{width}")
    cell = min(_PICTURE_WIDTH / width, _PICTURE_HEIGHT / height, _LARGEST_CELL)
    return Picture(_data_url(image), round(width * cell), round(height * cell), notes)


def warp_shades(bases: Report) -> list[tuple[str, str]]:
    """Return the darkest and the lightest colour of each warp, in hexadecimal."""
    warps = 1 << len(bases["warp"])
    return [(colour(warp, warps, 0, 1).hex(), colour(warp, warps, 1, 1).hex()) for warp in range(warps)]
