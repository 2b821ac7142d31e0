"""Layer, RMS and group norm, forward and backward. Weight gradients are summed across programs atomically."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import Array, Inputs, blank, narrow, widen
from examples.kernels.problem import Arguments, Outputs, Problem, padded, row_tiles
from examples.kernels.tiles import load_fp32, program_range, tile
from examples.kernels.welford import EPS


def _moments(x: Array, axes: int | tuple[int, ...]) -> tuple[Array, Array]:
    return x.mean(axes, keepdims=True), (x.var(axes, keepdims=True) + EPS) ** -0.5


def _saved_moments(x: Array, axes: int | tuple[int, ...]) -> Arguments:
    mean, rstd = _moments(widen(x), axes)
    return dict(mean=narrow(mean, "fp32"), rstd=narrow(rstd, "fp32"))


def _input_gradient(scaled_dy: Array, normal: Array, rstd: Array, axes: int | tuple[int, ...]) -> Array:
    along = (scaled_dy * normal).mean(axes, keepdims=True)
    return np.asarray(rstd * (scaled_dy - scaled_dy.mean(axes, keepdims=True) - normal * along))


def _by_rows(kernel: Any, arrays: Arguments, reference: Any) -> Problem:
    rows, cols = arrays["x"].shape
    sizes = dict(rows=rows, cols=cols, ROWS=4, COLS=padded(cols))
    return Problem(kernel, arrays | sizes, [(rows, "ROWS")], reference, row_tiles(1))


@triton.jit
def layer_norm_kernel(
    x, weight, bias, y, mean, rstd, eps, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr
):
    row, col = program_range(0, ROWS), tl.arange(0, COLS)
    at, inside = tile(row, col, rows, cols)
    value = load_fp32(x + at, inside)
    centre = tl.sum(value, 1) / cols
    centred = tl.where(inside, value - centre[:, None], 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred, 1) / cols + eps)
    tl.store(mean + row, centre, row < rows)
    tl.store(rstd + row, scale, row < rows)
    gain, shift = load_fp32(weight + col, col < cols), load_fp32(bias + col, col < cols)
    tl.store(y + at, centred * scale[:, None] * gain[None, :] + shift[None, :], inside)


def layer_norm(rows: int, cols: int, dtype: str) -> Problem:
    def reference(a: Any) -> Outputs:
        mean, rstd = _moments(a.x, 1)
        return dict(y=(a.x - mean) * rstd * a.weight + a.bias, mean=mean, rstd=rstd)

    new = Inputs()
    inputs = dict(
        x=new.normal((rows, cols), dtype, 1), weight=new.normal(cols, dtype), bias=new.normal(cols, dtype)
    )
    outputs = dict(y=blank((rows, cols), dtype), mean=blank(rows), rstd=blank(rows))
    return _by_rows(layer_norm_kernel, inputs | outputs | dict(eps=EPS), reference)


@triton.jit
def layer_norm_backward_kernel(
    x, dy, weight, mean, rstd, dx, dweight, dbias, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr
):
    row, col = program_range(0, ROWS), tl.arange(0, COLS)
    at, inside = tile(row, col, rows, cols)
    scale = load_fp32(rstd + row, row < rows)[:, None]
    normal = (load_fp32(x + at, inside) - load_fp32(mean + row, row < rows)[:, None]) * scale
    grad = load_fp32(dy + at, inside)
    scaled = grad * load_fp32(weight + col, col < cols)[None, :]
    along, level = tl.sum(scaled * normal, 1) / cols, tl.sum(scaled, 1) / cols
    tl.store(dx + at, (scaled - level[:, None] - normal * along[:, None]) * scale, inside)
    tl.atomic_add(dweight + col, tl.sum(grad * normal, 0), col < cols, sem="relaxed")
    tl.atomic_add(dbias + col, tl.sum(grad, 0), col < cols, sem="relaxed")


def layer_norm_backward(rows: int, cols: int, dtype: str) -> Problem:
    def reference(a: Any) -> Outputs:
        normal = (a.x - a.mean) * a.rstd
        dx = _input_gradient(a.dy * a.weight, normal, a.rstd, 1)
        return dict(dx=dx, dweight=(a.dy * normal).sum(0), dbias=a.dy.sum(0))

    new, shape = Inputs(), (rows, cols)
    inputs = dict(x=new.normal(shape, dtype, 1), dy=new.normal(shape, dtype), weight=new.normal(cols, dtype))
    outputs = dict(
        dx=blank(shape, dtype), dweight=np.zeros(cols, np.float32), dbias=np.zeros(cols, np.float32)
    )
    return _by_rows(layer_norm_backward_kernel, inputs | _saved_moments(inputs["x"], 1) | outputs, reference)


@triton.jit
def rms_norm_kernel(x, weight, y, eps, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    col = tl.arange(0, COLS)
    at, inside = tile(program_range(0, ROWS), col, rows, cols)
    value = load_fp32(x + at, inside)
    scale = tl.rsqrt(tl.sum(value * value, 1, keep_dims=True) / cols + eps)
    tl.store(y + at, value * scale * load_fp32(weight + col, col < cols)[None, :], inside)


def rms_norm(rows: int, cols: int, dtype: str) -> Problem:
    def reference(a: Any) -> Outputs:
        return dict(y=a.x / np.sqrt((a.x**2).mean(1, keepdims=True) + a.eps) * a.weight)

    new, shape = Inputs(), (rows, cols)
    arrays = dict(x=new.normal(shape, dtype), weight=new.normal(cols, dtype), y=blank(shape, dtype))
    return _by_rows(rms_norm_kernel, arrays | dict(eps=EPS), reference)


@triton.jit
def rms_norm_backward_kernel(
    x, dy, weight, dx, dweight, eps, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr
):
    col = tl.arange(0, COLS)
    at, inside = tile(program_range(0, ROWS), col, rows, cols)
    value, grad = load_fp32(x + at, inside), load_fp32(dy + at, inside)
    scale = tl.rsqrt(tl.sum(value * value, 1, keep_dims=True) / cols + eps)
    normal, scaled = value * scale, grad * load_fp32(weight + col, col < cols)[None, :]
    tl.store(dx + at, (scaled - normal * tl.sum(scaled * normal, 1, keep_dims=True) / cols) * scale, inside)
    tl.atomic_add(dweight + col, tl.sum(grad * normal, 0), col < cols, sem="relaxed")


def rms_norm_backward(rows: int, cols: int, dtype: str) -> Problem:
    def reference(a: Any) -> Outputs:
        rstd = ((a.x**2).mean(1, keepdims=True) + a.eps) ** -0.5
        normal, scaled = a.x * rstd, a.dy * a.weight
        dx = (scaled - normal * (scaled * normal).mean(1, keepdims=True)) * rstd
        return dict(dx=dx, dweight=(a.dy * normal).sum(0))

    new, shape = Inputs(), (rows, cols)
    inputs = dict(x=new.normal(shape, dtype), dy=new.normal(shape, dtype), weight=new.normal(cols, dtype))
    outputs = dict(dx=blank(shape, dtype), dweight=np.zeros(cols, np.float32))
    return _by_rows(rms_norm_backward_kernel, inputs | outputs | dict(eps=EPS), reference)


@triton.jit
def group_tile(groups, channels, pixels, CHANNELS: tl.constexpr, PIXELS: tl.constexpr):
    """Return one image's group as a tile, and its channels as a column; each with its mask."""
    local = tl.arange(0, CHANNELS)
    at, inside = tile(local, tl.arange(0, PIXELS), channels, pixels)
    channel = tl.program_id(0) % groups * channels + local
    return tl.program_id(0) * channels * pixels + at, inside, channel[:, None], (local < channels)[:, None]


def _by_groups(kernel: Any, arrays: Arguments, reference: Any) -> Problem:
    images, groups, channels, pixels = arrays["x"].shape
    sizes = dict(
        groups=groups, channels=channels, pixels=pixels, CHANNELS=padded(channels), PIXELS=padded(pixels)
    )
    return Problem(kernel, arrays | sizes, [(images * groups, None)], reference)


@triton.jit
def group_norm_kernel(
    x,
    weight,
    bias,
    y,
    mean,
    rstd,
    eps,
    groups,
    channels,
    pixels,
    CHANNELS: tl.constexpr,
    PIXELS: tl.constexpr,
):
    at, inside, channel, real = group_tile(groups, channels, pixels, CHANNELS, PIXELS)
    value = load_fp32(x + at, inside)
    centre = tl.sum(value) / (channels * pixels)
    centred = tl.where(inside, value - centre, 0.0)
    scale = tl.rsqrt(tl.sum(centred * centred) / (channels * pixels) + eps)
    tl.store(mean + tl.program_id(0), centre)
    tl.store(rstd + tl.program_id(0), scale)
    tl.store(
        y + at, centred * scale * load_fp32(weight + channel, real) + load_fp32(bias + channel, real), inside
    )


def group_norm(images: int, groups: int, channels: int, pixels: int, dtype: str) -> Problem:
    """`channels` counts those of one group."""

    def reference(a: Any) -> Outputs:
        mean, rstd = _moments(a.x, (2, 3))
        return dict(y=(a.x - mean) * rstd * a.weight + a.bias, mean=mean, rstd=rstd)

    new, shape, affine = Inputs(), (images, groups, channels, pixels), (groups, channels, 1)
    inputs = dict(
        x=new.normal(shape, dtype, 1), weight=new.normal(affine, dtype), bias=new.normal(affine, dtype)
    )
    outputs = dict(y=blank(shape, dtype), mean=blank(images * groups), rstd=blank(images * groups))
    return _by_groups(group_norm_kernel, inputs | outputs | dict(eps=EPS), reference)


@triton.jit
def group_norm_backward_kernel(
    x, dy, weight, mean, rstd, dx, dweight, dbias, groups, channels, pixels,
    CHANNELS: tl.constexpr, PIXELS: tl.constexpr,
):  # fmt: skip
    at, inside, channel, real = group_tile(groups, channels, pixels, CHANNELS, PIXELS)
    scale = tl.load(rstd + tl.program_id(0))
    normal = (load_fp32(x + at, inside) - tl.load(mean + tl.program_id(0))) * scale
    grad, gain = load_fp32(dy + at, inside), load_fp32(weight + channel, real)
    dgain, dshift = tl.sum(grad * normal, 1, keep_dims=True), tl.sum(grad, 1, keep_dims=True)
    along, level = tl.sum(dgain * gain) / (channels * pixels), tl.sum(dshift * gain) / (channels * pixels)
    tl.store(dx + at, (grad * gain - level - normal * along) * scale, inside)
    tl.atomic_add(dweight + channel, dgain, real, sem="relaxed")
    tl.atomic_add(dbias + channel, dshift, real, sem="relaxed")


def group_norm_backward(images: int, groups: int, channels: int, pixels: int, dtype: str) -> Problem:
    def reference(a: Any) -> Outputs:
        normal = (a.x - a.mean) * a.rstd
        dx = _input_gradient(a.dy * a.weight, normal, a.rstd, (2, 3))
        return dict(dx=dx, dweight=(a.dy * normal).sum((0, 3)), dbias=a.dy.sum((0, 3)))

    new, shape, affine = Inputs(), (images, groups, channels, pixels), (groups, channels, 1)
    inputs = dict(
        x=new.normal(shape, dtype, 1), dy=new.normal(shape, dtype), weight=new.normal(affine, dtype)
    )
    outputs = dict(
        dx=blank(shape, dtype), dweight=np.zeros(affine, np.float32), dbias=np.zeros(affine, np.float32)
    )
    arrays = inputs | _saved_moments(inputs["x"], (2, 3)) | outputs
    return _by_groups(group_norm_backward_kernel, arrays, reference)
