"""A batch norm applied under dynamic shapes, where each element has its own loads and its own division."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from benchmarks.pairs.pair import Pair, unfilled
from examples.kernels.problem import Outputs, Problem


@triton.jit
def normalize(src, mean, squares, gain, shift, dst, plane, count, size, C: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside, channel = at < size, at // plane % C
    centred = tl.load(src + at, inside).to(tl.float32) - tl.load(mean + channel, inside)
    scale = tl.rsqrt(tl.abs(tl.load(squares + channel, inside)) / count.to(tl.float32) + 1e-5)
    y = centred * scale * tl.load(gain + channel, inside) + tl.load(shift + channel, inside)
    tl.store(dst + at, tl.maximum(y, 0.0, tl.PropagateNan.ALL), inside)


# Inductor's sizes come without hints, and all but the number of elements in 64 bits.
@triton.jit(do_not_specialize=["plane", "count", "size"])
def sizes_written(
    src, mean, squares, gain, shift, dst, plane: tl.int64, count, size, C: tl.constexpr, BLOCK: tl.constexpr
):
    normalize(src, mean, squares, gain, shift, dst, plane, count, size, C, BLOCK)


@triton.jit(do_not_specialize=["plane", "count", "size"])
def sizes_ideal(
    src, mean, squares, gain, shift, dst, plane: tl.int64, count, size, C: tl.constexpr, BLOCK: tl.constexpr
):
    """One uniform test, and a second copy of the body that knows the sizes to be 32-bit multiples of 16."""
    if (plane > 0) & (plane < 2**31) & ((plane | size) & 15 == 0):
        narrow_plane = plane.to(tl.int32) // 16 * 16
        normalize(src, mean, squares, gain, shift, dst, narrow_plane, count, size // 16 * 16, C, BLOCK)
    else:
        normalize(src, mean, squares, gain, shift, dst, plane, count, size, C, BLOCK)


def dynamic_sizes(batch: int, channels: int, plane: int) -> Problem:
    def reference(a: Any) -> Outputs:
        scale = a.gain / np.sqrt(np.abs(a.squares) / a.count + 1e-5)
        return dict(dst=np.maximum((a.src - a.mean[:, None]) * scale[:, None] + a.shift[:, None], 0))

    images = {name: unfilled((batch, channels, plane), "bf16") for name in ("src", "dst")}
    vectors = {name: unfilled(channels) for name in ("mean", "squares", "gain", "shift")}
    size = batch * channels * plane
    sizes = dict(plane=plane, count=batch * plane, size=size, C=channels, BLOCK=1024)
    return Problem(sizes_written, images | vectors | sizes, [(size, "BLOCK")], reference)


BATCH_NORM = Pair("dynamic_sizes", dynamic_sizes, sizes_ideal, (64, 256, 3136), (2, 3, 784), 4, 4)
