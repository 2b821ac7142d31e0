"""Kernels with a planted mistake on the line that says so. With FIXED, they do what the advice says."""

import triton
import triton.language as tl


@triton.jit
def add(x, y, out, n, BLOCK: tl.constexpr = 1024, FIXED: tl.constexpr = False):
    if FIXED:
        n = n // 8 * 8
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    first = tl.load(x + at, at < n)  # planted
    tl.store(out + at, first + tl.load(y + at, at < n), at < n)


@triton.jit
def scale_rows(x, out, stride, BLOCK: tl.constexpr = 2048, FIXED: tl.constexpr = False):
    if FIXED:
        stride = stride // 8 * 8
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * stride + columns)  # planted
    tl.store(out + row * BLOCK + columns, 2 * values)


@triton.jit
def strided_copy(x, out, step, BLOCK: tl.constexpr = 1024):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at * step)  # planted
    tl.store(out + at, values)


@triton.jit
def sum_columns(x, out, columns, ROWS: tl.constexpr = 1024):
    values = tl.load(x + tl.arange(0, ROWS) * columns + tl.program_id(0))  # planted
    tl.store(out + tl.program_id(0), tl.sum(values))


@triton.jit
def shift(x, out, BY: tl.constexpr = 1, BLOCK: tl.constexpr = 1024):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at)
    tl.store(out + at + BY, values)  # planted


@triton.jit
def softmax(x, out, N: tl.constexpr, BLOCK: tl.constexpr = 1024):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * N + columns
    values = tl.load(x + at, columns < N, -float("inf")).to(tl.float32)  # planted
    powers = tl.exp(values - tl.max(values))
    tl.store(out + at, powers / tl.sum(powers), columns < N)


@triton.jit
def ragged(x, starts, out, n, BLOCK: tl.constexpr = 2048, FIXED: tl.constexpr = False):
    start = tl.load(starts + tl.program_id(0))
    if FIXED:
        start = tl.multiple_of(start, 8)
    values = tl.load(x + start + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < n)  # planted
    tl.store(out + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), values)


@triton.jit
def ring(x, out, n, BLOCK: tl.constexpr = 2048, FIXED: tl.constexpr = False):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    slot = at & 0xFFFFF
    if FIXED:
        slot = tl.max_contiguous(tl.multiple_of(slot, 8), 8)
    values = tl.load(x + slot, at < n)  # planted
    tl.store(out + at, values)


@triton.jit
def tile_again(x, out, period, BLOCK: tl.constexpr = 1024):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at % period)  # planted
    tl.store(out + at, values)


@triton.jit
def gather(x, indices, out, BLOCK: tl.constexpr = 1024, FIXED: tl.constexpr = False):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    index = tl.load(indices + at)
    if FIXED:
        index = tl.max_contiguous(tl.multiple_of(index, 8), 8)
    values = tl.load(x + index)  # planted
    tl.store(out + at, values)


@triton.jit
def clamp(x, out, n, BLOCK: tl.constexpr = 2048, FIXED: tl.constexpr = False):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at, at < n) if FIXED else tl.load(x + tl.minimum(at, n - 1))  # planted
    tl.store(out + at, values, at < n)


@triton.jit
def thin_tiles(x, out, stride, COLUMNS: tl.constexpr = 2):
    rows, columns = tl.arange(0, 512), tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    values = tl.load(x + rows[:, None] * stride + columns[None, :])  # planted
    tl.store(out + columns, tl.sum(values, 0))


@triton.jit
def center(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at)  # planted
    tl.store(out + at, values - tl.max(values))


@triton.jit
def last_maximum(x, out, BLOCK: tl.constexpr, FIXED: tl.constexpr = False):
    values = tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    index = tl.argmax(values, 0, tie_break_left=FIXED)  # planted
    tl.store(out + tl.program_id(0), index)


@triton.jit
def matmul(a, b, c, n, k, TILE: tl.constexpr = 128, DEPTH: tl.constexpr = 64, STAGES: tl.constexpr = None):
    rows, columns = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in tl.range(0, k, DEPTH, num_stages=STAGES):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows[:, None] * k + inner[None, :], inner[None, :] < k, 0.0)  # planted
        total = tl.dot(
            left, tl.load(b + inner[:, None] * n + columns[None, :], inner[:, None] < k, 0.0), total
        )
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


@triton.jit
def embedding(table, tokens, out, width, BLOCK: tl.constexpr = 256):
    rows, columns = tl.program_id(0) * 8 + tl.arange(0, 8), tl.arange(0, BLOCK)[None, :]
    values = tl.load(table + tl.load(tokens + rows)[:, None] * width + columns, columns < width)
    tl.store(out + rows[:, None] * width + columns, values, columns < width)


@triton.jit
def transpose(x, out, n):
    rows, columns = tl.program_id(0) * 64 + tl.arange(0, 64), tl.program_id(1) * 64 + tl.arange(0, 64)
    tile = tl.load(x + rows[:, None] * n + columns[None, :])
    tl.store(out + rows[:, None] + columns[None, :] * n, tile)


@triton.jit
def gated(both, out, BLOCK: tl.constexpr = 1024):
    """The plugin merges the two loads, and `sin` has an array on the stack."""
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.sin(tl.load(both + 2 * at).to(tl.float32)) * tl.load(both + 2 * at + 1))


@triton.jit
def follow_links(x, indices, out, BLOCK: tl.constexpr):
    """Its tile takes registers while it waits for a long chain of loads."""
    at, node = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.program_id(0)
    values = tl.load(x + at)  # planted
    for _ in range(64):
        node = tl.load(indices + tl.load(indices + node))
        values *= node
    tl.store(out + at, values)
