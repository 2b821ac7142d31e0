"""Kernels whose sizes are known only at run time, in the spellings of inductor and of people."""

import triton
import triton.language as tl


@triton.jit
def scale_channels(src, scales, dst, first, plane, size, INDEX: tl.constexpr):
    """The elements are numbered from `first`, so that their numbers can be negative, or overflow."""
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    channel = (first.to(INDEX) + at) // plane.to(INDEX) % 5
    x = tl.load(src + at, at < size)
    tl.store(dst + at, x * tl.load(scales + 4 + channel, at < size) + 0.1, at < size)


@triton.jit
def sum_planes(src, dst, side, batch, length):
    """Each block adds up a part of one of two channels, whose planes have sides of `side + 1`."""
    channel, part = tl.program_id(0) % 2, tl.program_id(0) // 2
    n, total = side.to(tl.int64), tl.zeros((512,), tl.float32)
    plane = 1 + n * n + 2 * n
    for start in range(0, length, 512):
        at = start + tl.arange(0, 512)
        place = at + part * length.to(tl.int64)
        image = place // plane % batch
        offset = channel + channel * n * n + 2 * channel * n + 2 * plane * image + place % plane
        total = tl.where(at < length, total + tl.load(src + offset, at < length, other=0.0), total)
    tl.store(dst + tl.program_id(0), tl.sum(total))


@triton.jit
def centre_rows(src, dst, origin, stride, length):
    rows, cols = tl.program_id(0) * 4 + tl.arange(0, 4)[:, None], tl.arange(0, 256)[None, :]
    at, inside = origin + rows * stride.to(tl.int64) + cols, cols < length
    x = tl.load(src + at, inside, other=0.0)
    tl.store(dst + at, x - tl.max(x, 1)[:, None], inside)


@triton.jit
def sum_rows(src, signs, dst, first, period, length):
    """Every block adds up the same row. The blocks are numbered from `first`, and so are their signs."""
    at = tl.arange(0, 1024)
    sign = tl.load(signs + 1 + ((first + tl.program_id(0)).to(tl.int64) * 1024 + at) // period % 2)
    tl.store(dst + tl.program_id(0), tl.sum(sign * tl.load(src + at, at < length, other=0.0)))


@triton.jit
def shift_channels(src, scales, dst, first, plane, size, INDEX: tl.constexpr):
    """Neighbours share the first of the two products."""
    at = first + tl.arange(0, 1024)
    scale = tl.load(scales + at.to(INDEX) // plane % 5, at < size)
    tl.store(dst + at, scale * scale + tl.load(src + at, at < size) * scale, at < size)


@triton.jit
def pad_rows(src, dst, length, PAD: tl.constexpr):
    row, at = tl.program_id(0), tl.arange(0, 1024)
    x = tl.load(src + row * length + at, at < length, other=0.0)
    tl.store(dst + row * (length + PAD) + at, x, at < length + PAD)
