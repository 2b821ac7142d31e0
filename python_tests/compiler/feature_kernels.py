"""Small kernels, each with a feature of the language that the fuzzer lacks."""

import triton
import triton.language as tl


@triton.jit
def tile(rows: tl.constexpr, columns: tl.constexpr):
    return tl.arange(0, rows)[:, None] * columns + tl.arange(0, columns)[None, :]


@triton.jit
def descriptor_matmul(a, b, out, n, specialize: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [n, n], [n, 1], [128, 64])
    right = tl.make_tensor_descriptor(b, [n, n], [n, 1], [64, 64])
    result = tl.make_tensor_descriptor(out, [n, n], [n, 1], [128, 64])
    row, total = tl.program_id(0) * 128, tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, n, 64, warp_specialize=specialize):
        total = tl.dot(left.load([row, k]), right.load([k, 0]), total)
    result.store([row, 0], total.to(tl.float16))


@triton.jit
def descriptor_rows(a, out, n):
    source = tl.make_tensor_descriptor(a, [n, n], [n, 1], [16, 64])
    result = tl.make_tensor_descriptor(out, [n, n], [n, 1], [16, 64])
    for k in tl.range(0, n, 64, num_stages=3):
        x = source.load([0, k])
        result.store([0, k], x - tl.max(x, 1)[:, None])


@triton.jit
def matmul(a, b, out, n, size: tl.constexpr, precision: tl.constexpr):
    total = tl.zeros((size, size), out.dtype.element_ty)
    left, right = a + tile(size, 32), b + tile(32, size)
    for _ in range(n):
        total = tl.dot(tl.load(left), tl.load(right), total, precision, out_dtype=total.dtype)
        left += size * 32
        right += size * 32
    tl.store(out + tile(size, size), total)


@triton.jit
def fp8_matmul(a, b, out, n):
    fp8 = tl.pointer_type(tl.float8e5)
    matmul(a.to(fp8), b.to(fp8), out, n, 64, None)


@triton.jit
def scaled_matmul(a, b, scales, out, n):
    total = tl.zeros((128, 128), tl.float32)
    for k in range(n):
        left, right = tl.load(a + k * 8192 + tile(128, 64)), tl.load(b + k * 16384 + tile(128, 128))
        at = scales + k * 1024 + tile(128, 4)
        total = tl.dot_scaled(left, tl.load(at), "e2m1", right, tl.load(at + 512), "e5m2", total)
    tl.store(out + tile(128, 128), total)


@triton.jit
def batched_matmul(a, b, out):
    at = tl.arange(0, 4)[:, None, None] * 256 + tile(16, 16)[None, :, :]
    product = tl.dot(tl.load(a + at), tl.load(b + at))
    tl.store(out + at, product - tl.max(product, 2)[:, :, None])


@triton.jit
def persistent_matmul(a, b, out, n):
    for block in tl.range(tl.program_id(0), n, 132, flatten=True):
        total = tl.zeros((64, 64), tl.float32)
        for k in range(n):
            at = (block * n + k) * 2048
            total = tl.dot(tl.load(a + at + tile(64, 32)), tl.load(b + at + tile(32, 64)), total)
        tl.store(out + block * 4096 + tile(64, 64), total)


@triton.jit
def centre_rows(x, out):
    values = tl.load(x + tile(32, 64))
    tl.store(out + tile(32, 64), values - tl.sum(values, 1)[:, None])


@triton.jit
def block_pointers(x, out):
    source = tl.make_block_ptr(x, (32, 60), (64, 1), (0, 0), (32, 32), (1, 0))
    total = tl.zeros((32, 32), tl.int32)
    for _ in range(2):
        total += tl.load(source, boundary_check=(1,), padding_option="zero")
        source = tl.advance(source, (0, 32))
    tl.store(tl.make_block_ptr(out, (32, 32), (1, 32), (0, 0), (32, 32), (0, 1)), total)


@triton.jit(noinline=True)
def row_sums(x, out):
    sums = tl.sum(tl.load(x + tile(32, 32)), 1)
    tl.store(out + tl.arange(0, 32), sums)
    return tl.max(sums)


@triton.jit
def calls(x, out):
    tl.store(out + 64, row_sums(x, out) + row_sums(x + 1024, out + 32))


@triton.jit
def assembly(x, out, pack: tl.constexpr):
    values = tl.load(x + tile(32, 64))
    if pack == 1:
        low, high = tl.inline_asm_elementwise(
            "mov.b32 $0, $2; not.b32 $1, $2;", "=r,=r,r", [values], (tl.int32, tl.int32), True, 1
        )
        values = low * high
    else:
        values = tl.inline_asm_elementwise("not.b32 $0, $1;", "=r,r", [values.to(tl.int8)], tl.int8, True, 4)
    tl.store(out + tile(64, 32), values.T)


@triton.jit
def ordered(a, b):
    if a < b:
        return a, b
    return b, a


@triton.jit
def mapped(x, out):
    low, high = tl.map_elementwise(ordered, tl.load(x + tile(32, 32)), tl.load(x + 1024 + tile(32, 32)).T)
    tl.store(out + tile(32, 32), high - low)


@triton.jit
def talkative(x, out):
    sums = tl.sum(tl.load(x + tile(32, 64)), 1)
    tl.device_assert(sums >= 0, "negative")
    tl.device_print("sums", sums)
    tl.store(out + tl.arange(0, 32), sums)


@triton.jit
def carried_index(x, out, n):
    """Both loops step an index that is needed along rows and along columns."""
    outer, total = tl.arange(0, 64), tl.zeros((64, 64), tl.int32)
    for _ in range(n):
        inner = outer
        for _ in range(n):
            total += tl.load(x + inner[:, None] * 8 + inner[None, :])
            inner += 3
        total += outer[:, None] * outer[None, :]
        outer += 5
    tl.store(out + tile(64, 64), total + outer[:, None])


@triton.jit
def reordered_total(x, out):
    values = tl.load(x + tile(32, 64)) + tl.load(x + tile(64, 32)).T
    tl.store(out, tl.sum(tl.sum(tl.reshape(values, (16, 128), can_reorder=True), 1)))


@triton.jit
def running_row_sums(x, out, n):
    total = tl.zeros((16,), tl.float32)
    for k in range(n):
        total += tl.sum(tl.load(x + k * 1024 + tile(16, 64)), 1)
    tl.store(out + tl.arange(0, 16), total)


@triton.jit
def stepped_update(x, y, out, n, clamp: tl.constexpr):
    """Reads `x` and writes `y` at the same offsets, computed in different ways."""
    at = tl.arange(0, 128)
    stepped = x + at
    for k in range(n):
        old = tl.load(x + tl.minimum(k * 128 + at, n * 128 - 1) if clamp else stepped)
        tl.store(y + k * 128 + at, old + 1)
        tl.store(out + tile(32, 128), tl.load(out + tile(32, 128)) + old[None, :])
        stepped += 128


@triton.jit
def read_or_write(x, out, n):
    at = tl.arange(0, 32)
    if n > 2:
        values = tl.load(x + at)
        tl.store(out + tile(32, 32), values[:, None] * values[None, :])
    else:
        tl.store(x + at, at)
