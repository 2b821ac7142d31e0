"""Matrix products with epilogues, and attention."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from examples.kernels.arrays import Inputs, blank
from examples.kernels.problem import Outputs, Problem, padded, row_tiles
from examples.kernels.softmax import LOWEST, softmax_of
from examples.kernels.tiles import load_fp32, program_range, tile

DEPTH = tl.constexpr(32)


@triton.jit
def tile_product(a, b, row, col, rows, cols, depth):
    total = tl.zeros((row.shape[0], col.shape[0]), tl.float32)
    for start in range(0, depth, DEPTH):
        a_at, a_inside = tile(row, start + tl.arange(0, DEPTH), rows, depth)
        b_at, b_inside = tile(start + tl.arange(0, DEPTH), col, depth, cols)
        total = tl.dot(tl.load(a + a_at, a_inside, other=0.0), tl.load(b + b_at, b_inside, other=0.0), total)
    return total


@triton.jit
def linear_relu_kernel(a, b, bias, residual, y, rows, cols, depth, ROWS: tl.constexpr, COLS: tl.constexpr):
    row, col = program_range(0, ROWS), program_range(1, COLS)
    total = tile_product(a, b, row, col, rows, cols, depth) + load_fp32(bias + col, col < cols)[None, :]
    at, inside = tile(row, col, rows, cols)
    tl.store(y + at, tl.maximum(total, 0.0) + load_fp32(residual + at, inside), inside)


def linear_relu(rows: int, cols: int, depth: int, dtype: str) -> Problem:
    """relu(a @ b + bias) + residual."""

    def reference(a: Any) -> Outputs:
        return dict(y=np.maximum(a.a @ a.b + a.bias, 0) + a.residual)

    new, shape = Inputs(), (rows, cols)
    factors = dict(a=new.normal((rows, depth), dtype), b=new.normal((depth, cols), dtype))
    epilogue = dict(bias=new.normal(cols, dtype), residual=new.normal(shape, dtype), y=blank(shape, dtype))
    arguments = factors | epilogue | dict(rows=rows, cols=cols, depth=depth, ROWS=64, COLS=64)
    cover, larger = [(rows, "ROWS"), (cols, "COLS")], [{"ROWS": 128, "COLS": 128}]
    return Problem(linear_relu_kernel, arguments, cover, reference, larger)


@triton.jit
def best_match_kernel(a, b, score, index, rows, cols, depth, ROWS: tl.constexpr, COLS: tl.constexpr):
    row, col = program_range(0, ROWS), tl.arange(0, COLS)
    scores = tl.where(col[None, :] < cols, tile_product(a, b, row, col, rows, cols, depth), LOWEST)
    best, where = tl.max(scores, 1, return_indices=True)
    tl.store(score + row, best, row < rows)
    tl.store(index + row, where, row < rows)


def best_match(rows: int, cols: int, depth: int, dtype: str) -> Problem:
    """The maximum and argmax of each row of a @ b. Small integers keep the product exact."""

    def reference(a: Any) -> Outputs:
        return dict(score=(a.a @ a.b).max(1), index=(a.a @ a.b).argmax(1))

    new = Inputs()
    factors = dict(a=new.integers((rows, depth), 3, dtype), b=new.integers((depth, cols), 3, dtype))
    sizes = dict(rows=rows, cols=cols, depth=depth, ROWS=64, COLS=padded(cols))
    arguments = factors | dict(score=blank(rows), index=blank(rows, np.int32)) | sizes
    return Problem(best_match_kernel, arguments, [(rows, "ROWS")], reference, row_tiles(128))


@triton.jit
def attention_kernel(q, k, v, y, scale, length, ROWS: tl.constexpr, KEYS: tl.constexpr, WIDTH: tl.constexpr):
    head, row, feature = tl.program_id(1) * length * WIDTH, program_range(0, ROWS), tl.arange(0, WIDTH)
    at, inside = tile(row, feature, length, WIDTH)
    query = tl.load(q + head + at, inside, other=0.0)
    peak, total = tl.full((ROWS,), LOWEST, tl.float32), tl.zeros((ROWS,), tl.float32)
    mixed = tl.zeros((ROWS, WIDTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * ROWS, KEYS):
        key = start + tl.arange(0, KEYS)
        key_at, key_inside = tile(key, feature, length, WIDTH)
        scores = tl.dot(query, tl.trans(tl.load(k + head + key_at, key_inside, other=0.0))) * scale
        scores = tl.where(key[None, :] <= row[:, None], scores, LOWEST)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        values = tl.load(v + head + key_at, key_inside, other=0.0)
        mixed = tl.dot(weights.to(values.dtype), values, mixed * fade[:, None])
        peak, total = new_peak, total * fade + tl.sum(weights, 1)
    tl.store(y + head + at, mixed / total[:, None], inside)


def attention(heads: int, length: int, width: int, dtype: str) -> Problem:
    """Causal attention with an online softmax."""

    def reference(a: Any) -> Outputs:
        scores = np.where(np.tri(length, dtype=bool), a.q @ a.k.swapaxes(1, 2) * a.scale, -np.inf)
        return dict(y=softmax_of(scores) @ a.v)

    new, shape = Inputs(), (heads, length, width)
    arrays = {name: new.normal(shape, dtype) for name in "qkv"} | dict(y=blank(shape, dtype))
    sizes = dict(scale=width**-0.5, length=length, ROWS=64, KEYS=32, WIDTH=width)
    cover, larger = [(length, "ROWS"), (heads, None)], [{"ROWS": 128, "KEYS": 64}]
    return Problem(attention_kernel, arrays | sizes, cover, reference, larger)
