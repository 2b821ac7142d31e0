"""Kernels whose loop keeps one unit of a GPU busy, or waits for it at every step."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

STEPS = tl.constexpr(16)
"""The steps of one unrolled iteration, beside which the loop's own instructions count for little."""
LINE = tl.constexpr(16)
"""The addresses that a cache line holds."""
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
    """Make each of `count` entries the address of the same entry `stride` lines on."""
    entries = table.to(tl.pointer_type(tl.int64))
    at = tl.program_id(0) * SIZE + tl.arange(0, SIZE)
    tl.store(entries + at, (entries + ((at + stride * LINE) & (count - 1))).to(tl.int64), at < count)


@_jit
def chase(out, iterations, table, LANES: tl.constexpr):
    """Each load gives the very address of the next, so no instruction stands between the two."""
    # An address for each lane, since AMD sends a uniform load through another cache.
    lanes = tl.arange(0, LANES)
    address = (table.to(tl.pointer_type(tl.int64)) + lanes % LINE).to(tl.int64)
    for _ in range(iterations):
        # Triton clears a load's register first. With one load an iteration, that is its address's too.
        for _ in tl.static_range(STEPS):
            address = tl.load(address.to(tl.pointer_type(tl.int64)))
    tl.store(out + lanes, address.to(tl.int32))


@gluon.jit(do_not_specialize=["iterations", "first"])
def chase_shared(out, iterations, first, LANES: gl.constexpr):
    """Each load gives the offset of the next. Only Gluon can read shared memory with no barrier around."""
    layout: gl.constexpr = gl.BlockedLayout([1], [LANES], [1], [0])
    table = gl.allocate_shared_memory(gl.uint8, [2, 1], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    for entry in gl.static_range(2):
        table.index(entry).store(gl.full([1], first ^ entry, gl.int32, layout).to(gl.uint8))
    # The barrier that follows the stores comes before this load, and so outside the loop.
    at = gl.sum(table.index(first).load(layout).to(gl.int32), 0)
    for _ in range(iterations):
        for _ in gl.static_range(STEPS):
            at = gl.sum(table.index(at).load(layout).to(gl.int32), 0)
    gl.store(out, at)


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
