"""Mean and variance by Welford's three-result reduction: batch norm, whole and in parts, and var_mean."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import Inputs, blank
from examples.kernels.problem import Outputs, Problem, padded, row_tiles
from examples.kernels.tiles import load_fp32, program_range, tile

EPS = 1e-5
MOMENTUM = 0.1


@triton.jit
def merge_moments(mean_a, m2_a, count_a, mean_b, m2_b, count_b):
    count = count_a + count_b
    share = tl.where(count == 0.0, 0.0, count_b / count)
    gap = mean_b - mean_a
    return mean_a + gap * share, m2_a + m2_b + gap * gap * count_a * share, count


@triton.jit
def batch_norm_kernel(
    x, weight, bias, y, mean, rstd, rows, cols, eps, ROWS: tl.constexpr, COLS: tl.constexpr
):
    col = program_range(0, COLS)
    means = tl.zeros((ROWS, COLS), tl.float32)
    m2s, counts = tl.zeros_like(means), tl.zeros_like(means)
    for start in range(0, rows, ROWS):
        at, inside = tile(start + tl.arange(0, ROWS), col, rows, cols)
        value = load_fp32(x + at, inside)
        means, m2s, counts = merge_moments(means, m2s, counts, value, 0.0, inside.to(tl.float32))
    centre, m2, _ = tl.reduce((means, m2s, counts), 0, merge_moments)
    scale = tl.rsqrt(m2 / rows + eps)
    tl.store(mean + col, centre, col < cols)
    tl.store(rstd + col, scale, col < cols)
    gain, shift = scale * load_fp32(weight + col, col < cols), load_fp32(bias + col, col < cols)
    for start in range(0, rows, ROWS):
        at, inside = tile(start + tl.arange(0, ROWS), col, rows, cols)
        tl.store(
            y + at, (load_fp32(x + at, inside) - centre[None, :]) * gain[None, :] + shift[None, :], inside
        )


def batch_norm(rows: int, cols: int, dtype: str) -> Problem:
    """Normalise each channel, a column, over the batch."""

    def reference(a: Any) -> Outputs:
        mean, rstd = a.x.mean(0), (a.x.var(0) + a.eps) ** -0.5
        return dict(y=(a.x - mean) * rstd * a.weight + a.bias, mean=mean, rstd=rstd)

    new = Inputs()
    inputs = dict(
        x=new.normal((rows, cols), dtype, 2), weight=new.normal(cols, dtype), bias=new.normal(cols, dtype)
    )
    outputs = dict(y=blank((rows, cols), dtype), mean=blank(cols), rstd=blank(cols))
    sizes = dict(rows=rows, cols=cols, eps=EPS, ROWS=32, COLS=32)
    return Problem(batch_norm_kernel, inputs | outputs | sizes, [(cols, "COLS")], reference, row_tiles(128))


@triton.jit
def batch_norm_parts_kernel(
    part_mean, part_m2, part_count, running_mean, running_var, mean, rstd, new_mean, new_var,
    parts, cols, eps, momentum, PARTS: tl.constexpr, COLS: tl.constexpr,
):  # fmt: skip
    col, part = program_range(0, COLS)[:, None], tl.arange(0, PARTS)[None, :]
    at, inside = col + part * cols, (col < cols) & (part < parts)
    moments = (
        load_fp32(part_mean + at, inside),
        load_fp32(part_m2 + at, inside),
        load_fp32(part_count + at, inside),
    )
    centre, m2, count = tl.reduce(moments, 1, merge_moments)
    centre, m2, count = centre[:, None], m2[:, None], count[:, None]
    tl.store(mean + col, centre, col < cols)
    tl.store(rstd + col, tl.rsqrt(m2 / count + eps), col < cols)
    old_mean, old_var = load_fp32(running_mean + col, col < cols), load_fp32(running_var + col, col < cols)
    tl.store(new_mean + col, old_mean + momentum * (centre - old_mean), col < cols)
    tl.store(new_var + col, old_var + momentum * (m2 / (count - 1) - old_var), col < cols)


def batch_norm_parts(parts: int, cols: int, dtype: str) -> Problem:
    """Merge the moments of a split batch, padded to a power of two, and advance the running ones."""

    def reference(a: Any) -> Outputs:
        count, mean = a.part_count.sum(0), np.average(a.part_mean, 0, a.part_count)
        m2 = (a.part_m2 + a.part_count * (a.part_mean - mean) ** 2).sum(0)
        return dict(
            mean=mean,
            rstd=(m2 / count + a.eps) ** -0.5,
            new_mean=(1 - a.momentum) * a.running_mean + a.momentum * mean,
            new_var=(1 - a.momentum) * a.running_var + a.momentum * m2 / (count - 1),
        )

    new, shape = Inputs(), (parts, cols)
    counts = new.integers(shape, 50, "fp32") + 2
    moments = dict(part_mean=new.normal(shape), part_m2=new.uniform(shape) * counts, part_count=counts)
    running = dict(running_mean=new.normal(cols, dtype), running_var=new.uniform(cols, dtype))
    sizes = dict(parts=parts, cols=cols, eps=EPS, momentum=MOMENTUM, PARTS=padded(parts), COLS=128)
    outputs = dict(
        mean=blank(cols), rstd=blank(cols), new_mean=blank(cols, dtype), new_var=blank(cols, dtype)
    )
    arguments = moments | running | outputs | sizes
    return Problem(batch_norm_parts_kernel, arguments, [(cols, "COLS")], reference, [{"COLS": 512}])


@triton.jit
def var_mean_kernel(x, var, mean, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    row = program_range(0, ROWS)
    at, inside = tile(row, tl.arange(0, COLS), rows, cols)
    value = load_fp32(x + at, inside)
    centre, m2, count = tl.reduce((value, tl.zeros_like(value), inside.to(tl.float32)), 1, merge_moments)
    tl.store(var + row, m2 / (count - 1), row < rows)
    tl.store(mean + row, centre, row < rows)


def var_mean(rows: int, cols: int, dtype: str) -> Problem:
    """The unbiased variance and the mean of each row."""

    def reference(a: Any) -> Outputs:
        return dict(var=a.x.var(1, ddof=1), mean=a.x.mean(1))

    arrays = dict(x=Inputs().normal((rows, cols), dtype, 2), var=blank(rows, dtype), mean=blank(rows, dtype))
    sizes = dict(rows=rows, cols=cols, ROWS=8, COLS=padded(cols))
    return Problem(var_mean_kernel, arrays | sizes, [(rows, "ROWS")], reference, row_tiles(2))
