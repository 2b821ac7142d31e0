"""A layer norm's backward pass as kernel libraries write it: each multiprocessor's block walks its rows."""

from typing import Any

import numpy as np
import triton
import triton.language as tl

from benchmarks.pairs.pair import Pair, unfilled
from examples.kernels.problem import Outputs, Problem, padded


@triton.jit
def add_both(a, b, c, d):
    return a + c, b + d


@triton.jit
def walk(x, dy, w, mean, rstd, dx, dw, db, rows, share, width, BLOCK: tl.constexpr, STAGES: tl.constexpr):
    program, col = tl.program_id(0), tl.arange(0, BLOCK)
    inside = col < width
    gain = tl.load(w + col, inside, other=0.0).to(tl.float32)
    sum_w, sum_b = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for row in tl.range(program * share, tl.minimum(program * share + share, rows), num_stages=STAGES):
        value = tl.load(x + row * width + col, inside, other=0.0).to(tl.float32)
        grad = tl.load(dy + row * width + col, inside, other=0.0).to(tl.float32)
        scale = tl.load(rstd + row)
        unit, scaled = (value - tl.load(mean + row)) * scale, gain * grad
        if STAGES is None:
            along, level = tl.sum(unit * scaled), tl.sum(scaled)
        else:
            along, level = tl.reduce((unit * scaled, scaled), 0, add_both)
        tl.store(dx + row * width + col, (scaled - (unit * (along / width) + level / width)) * scale, inside)
        sum_w += grad * unit
        sum_b += grad
    tl.store(dw + program * width + col, sum_w, inside)
    tl.store(db + program * width + col, sum_b, inside)


@triton.jit
def row_loop_written(x, dy, w, mean, rstd, dx, dw, db, rows, share, width, BLOCK: tl.constexpr):
    walk(x, dy, w, mean, rstd, dx, dw, db, rows, share, width, BLOCK, None)


@triton.jit
def row_loop_ideal(x, dy, w, mean, rstd, dx, dw, db, rows, share, width, BLOCK: tl.constexpr):
    """One reduce has both sums, and Triton fetches ahead on the promise that `dx` is no later row."""
    walk(x, dy, w, mean, rstd, dx, dw, db, rows, share, width, BLOCK, 4)


def _gradients(a: Any) -> Outputs:
    unit, scaled = (a.x - a.mean[:, None]) * a.rstd[:, None], a.w * a.dy
    centred = scaled - unit * (unit * scaled).mean(1, keepdims=True) - scaled.mean(1, keepdims=True)
    dw, db = (np.add.reduceat(terms, range(0, a.rows, a.share)) for terms in (a.dy * unit, a.dy))
    return dict(dx=centred * a.rstd[:, None], dw=dw, db=db)


def row_loop(rows: int, width: int, share: int) -> Problem:
    blocks = -(-rows // share)
    arrays = {name: unfilled((rows, width), "bf16") for name in ("x", "dy", "dx")}
    arrays |= dict(w=unfilled(width, "bf16"), mean=unfilled(rows), rstd=unfilled(rows))
    arrays |= dict(dw=unfilled((blocks, width)), db=unfilled((blocks, width)))
    arguments = arrays | dict(rows=rows, share=share, width=width, BLOCK=padded(width))
    return Problem(row_loop_written, arguments, [(blocks, None)], _gradients)


NORM_BACKWARD = Pair("row_loop", row_loop, row_loop_ideal, (8192, 1024, 63), (16, 1008, 9), 4, 4)
