"""Loops over rows, in several spellings. All read rows of `x` and write rows of `y`, which may overlap.

A reduce parts each load from its store, and a barrier parts the iterations, so that none of them races.
"""

import triton
import triton.language as tl

BLOCK = tl.constexpr(512)


@triton.jit
def centred(row):
    return row - tl.max(row, 0) % 7


@triton.jit
def by_index(x, y, scales, n, x_stride, y_stride, width, wrap):
    """With `wrap` at -2^31, its two terms cancel in 32 bits."""
    col, total = tl.arange(0, BLOCK), tl.zeros((BLOCK,), tl.int32)
    for row in range(n):
        value = tl.load(x + (row * x_stride + col), col < width, other=-3) * tl.load(scales + row)
        tl.store(y + (row * wrap + col + row * (y_stride + wrap)), centred(value), col < width)
        total += value
        tl.debug_barrier()
    tl.store(scales + BLOCK + col, total)


@triton.jit
def by_pointers(x, y, scales, n, x_stride, y_stride, width, wrap):
    col = tl.arange(0, BLOCK)
    source = x + col
    for _ in range(n):
        tl.store(y + col, centred(tl.load(source, width > col)), col <= width - 1)
        source += x_stride
        y += y_stride
        tl.debug_barrier()


@triton.jit
def backwards(x, y, scales, n, x_stride, y_stride, width, wrap):
    col, state = tl.arange(0, BLOCK), tl.zeros((BLOCK,), tl.int32)
    for row in range(n.to(tl.int64) - 1, -1, -1):
        state = centred(state + tl.load(x + row * x_stride + col, col < width, other=row.to(tl.int32)))
        tl.store(y + row * y_stride + col, state, col < width)
        tl.debug_barrier()


@triton.jit
def by_grid(x, y, scales, n, x_stride, y_stride, width, wrap):
    """Its step is known only at run time, and it takes two rows at once."""
    col, pair = tl.arange(0, BLOCK)[None, :], tl.arange(0, 2)[:, None]
    for first in range(2 * tl.program_id(0), n, 2 * tl.num_programs(0)):
        mask = (first + pair < n) & (col < width)
        value = tl.load(x + (first + pair) * x_stride + col, mask, other=0)
        tl.store(y + (first + pair) * y_stride + col, value - tl.max(value) % 7, mask)
        tl.debug_barrier()


@triton.jit
def by_digits(x, y, scales, n, x_stride, y_stride, width, wrap):
    col = tl.arange(0, BLOCK)
    for row in range(n):
        value = tl.load(x + (row // 3 * 3 + row % 3) * x_stride + tl.minimum(col, 499), col < width)
        tl.store(y + row * y_stride + col, centred(value), col < width)
        tl.debug_barrier()


@triton.jit
def writes_first(x, y, scales, n, x_stride, y_stride, width, wrap):
    """The write is an atomic under a branch, and comes ahead of its iteration's load."""
    col, state = tl.arange(0, BLOCK), tl.full((BLOCK,), 5, tl.int32)
    for row in range(n):
        if row % 4 != 3:
            tl.atomic_add(y + row * y_stride + col, state, col < width, sem="relaxed")
        tl.debug_barrier()
        state = centred(tl.load(x + row * x_stride + col, col < width))
        tl.debug_barrier()


@triton.jit
def twice(x, y, scales, n, x_stride, y_stride, width, wrap):
    """Other threads read in the second round what was written ahead of it."""
    col = tl.arange(0, BLOCK)
    for turn in range(2):
        tl.store(scales + (BLOCK - 1 - col), col % 3 + turn)
        for row in range(n):
            tl.debug_barrier()
            value = tl.load(x + row * x_stride + col, col < width) + tl.load(scales + 37 * row % 400)
            tl.store(y + row * y_stride + col, centred(value), col < width)
        tl.debug_barrier()


@triton.jit
def norm_backward(x, dy, w, rstd, dx, dw, rows, share, width, BLOCK: tl.constexpr):
    program, col = tl.program_id(0), tl.arange(0, BLOCK)
    gain = tl.load(w + col, col < width, other=0.0).to(tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    for row in range(program * share, tl.minimum(program * share + share, rows)):
        at, scale = row * width + col, tl.load(rstd + row)
        unit = tl.load(x + at, col < width, other=0.0).to(tl.float32) * scale
        grad = tl.load(dy + at, col < width, other=0.0).to(tl.float32)
        along = tl.sum(unit * grad * gain) / width
        tl.store(dx + at, (grad - unit * along) * gain * scale, col < width)
        total += grad * unit
    tl.store(dw + program * width + col, total, col < width)
