"""Kernels whose loop keeps one unit of a GPU busy, or waits for it at every step."""

import triton
import triton.language as tl

STEPS = tl.constexpr(16)
"""The steps of one unrolled iteration, beside which the loop's own instructions count for little."""
LINE = tl.constexpr(32)
"""The 4-byte words of a cache line."""
_jit = triton.jit(do_not_specialize=["iterations", "count", "stride"])


@_jit
def arithmetic(out, iterations, half, SIZE: tl.constexpr, IS_SPECIAL: tl.constexpr):
    at = tl.arange(0, SIZE)
    x = at.to(tl.float32) * -1e-3
    for _ in range(iterations):
        for _ in tl.static_range(4 * STEPS):
            x = tl.exp2(x) if IS_SPECIAL else tl.fma(x, half, half)
    tl.store(out + at, x.to(tl.int32, bitcast=True))


@_jit
def shuffles(out, iterations, stride, WARPS: tl.constexpr, LANES: tl.constexpr):
    x = tl.arange(0, WARPS)[:, None] * LANES + tl.arange(0, LANES)[None, :]
    at, source = x, (x + stride) % LANES
    for _ in range(iterations):
        for _ in tl.static_range(STEPS):
            x = tl.gather(x, source, 1)
    tl.store(out + at, x)


@_jit
def transposes(out, iterations, SIDE: tl.constexpr):
    at = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    x = tl.load(out + at)
    for _ in range(iterations):
        x += tl.trans(x)
    tl.store(out + SIDE * SIDE + at, x)


@_jit
def barriers(out, iterations):
    for _ in range(iterations):
        tl.debug_barrier()
    tl.store(out, iterations)


@_jit
def products(out, iterations, SIDE: tl.constexpr, DEPTH: tl.constexpr):
    rows, depth = tl.arange(0, SIDE), tl.arange(0, DEPTH)
    left = ((rows[:, None] + depth[None, :]) % 3 - 1).to(tl.float16)
    right = ((depth[:, None] + rows[None, :]) % 3 - 1).to(tl.float16)
    total = tl.zeros([SIDE, SIDE], tl.float32)
    for _ in range(iterations):
        total = tl.dot(left, right, total)
    tl.store(out + rows, tl.sum(total, 1).to(tl.int32))


@_jit
def link(table, count, stride, SIZE: tl.constexpr):
    """Make each of `count` words the index of the same word `stride` lines on."""
    at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(table + at, (at + stride * LINE) & (count - 1), at < count)


@_jit
def chase(out, iterations, table, LANES: tl.constexpr):
    # An index for each lane, since AMD sends a uniform load through another cache.
    lanes = tl.arange(0, LANES)
    at = lanes % LINE
    for _ in range(iterations):
        at = tl.load(table + at)
    tl.store(out + lanes, at)


@_jit
def reads(out, iterations, table, count, SIZE: tl.constexpr, CACHE: tl.constexpr):
    """The blocks read `count` tiles, over and over."""
    at, total = tl.arange(0, SIZE), tl.zeros([SIZE], tl.int32)
    for iteration in range(iterations):
        first = (iteration * (tl.num_programs(0) | 1) + tl.program_id(0)) * 4
        for step in tl.static_range(4):
            total ^= tl.load(table + ((first + step) & (count - 1)) * SIZE + at, cache_modifier=CACHE)
    tl.store(out + at, total, total == -1)


@_jit
def atomics(out, iterations, count, SIZE: tl.constexpr):
    for iteration in range(iterations):
        tile = (iteration + tl.program_id(0)) & (count - 1)
        tl.atomic_add(out + tile * SIZE + tl.arange(0, SIZE), iterations, sem="relaxed")
