"""Kernels whose usual spelling Triton compiles badly, each beside one that it compiles well."""

import numpy as np
import triton
import triton.language as tl

from benchmarks.pairs.pair import Pair, unfilled
from examples.kernels.problem import Problem


@triton.jit
def gate_written(both, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    gate = tl.load(both + 2 * i, i < n).to(tl.float32)
    up = tl.load(both + 2 * i + 1, i < n).to(tl.float32)
    tl.store(out + i, gate * tl.sigmoid(gate) * up, i < n)


@triton.jit
def gate_ideal(both, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    at = tl.program_id(0) * 2 * BLOCK + tl.arange(0, 2 * BLOCK)
    gate, up = tl.split(tl.reshape(tl.load(both + at, at < 2 * n).to(tl.float32), (BLOCK, 2)))
    tl.store(out + i, gate * tl.sigmoid(gate) * up, i < n)


def interleaved_gate(n: int) -> Problem:
    arguments = dict(both=unfilled((n, 2), "bf16"), out=unfilled(n, "bf16"), n=n, BLOCK=1024)
    return Problem(
        gate_written,
        arguments,
        [(n, "BLOCK")],
        lambda a: dict(out=a.both[:, 0] / (1 + np.exp(-a.both[:, 0])) * a.both[:, 1]),
    )


@triton.jit
def rotary_written(x, cos, sin, out, stride, HEADS: tl.constexpr, PAIRS: tl.constexpr):
    token, pair = tl.program_id(0), tl.arange(0, PAIRS)[None, :]
    at = (token * HEADS + tl.arange(0, HEADS)[:, None]) * stride + 2 * pair
    c, s = tl.load(cos + token * PAIRS + pair), tl.load(sin + token * PAIRS + pair)
    a, b = tl.load(x + at).to(tl.float32), tl.load(x + at + 1).to(tl.float32)
    tl.store(out + at, a * c - b * s)
    tl.store(out + at + 1, a * s + b * c)


@triton.jit
def rotary_ideal(x, cos, sin, out, stride, HEADS: tl.constexpr, PAIRS: tl.constexpr):
    token, pair = tl.program_id(0), tl.arange(0, PAIRS)[None, :]
    at = (token * HEADS + tl.arange(0, HEADS)[:, None]) * stride + tl.arange(0, 2 * PAIRS)[None, :]
    c, s = tl.load(cos + token * PAIRS + pair), tl.load(sin + token * PAIRS + pair)
    a, b = tl.split(tl.reshape(tl.load(x + at).to(tl.float32), (HEADS, PAIRS, 2)))
    tl.store(out + at, tl.interleave(a * c - b * s, a * s + b * c))


def rotary_pairs(tokens: int, heads: int) -> Problem:
    x, out = (unfilled((tokens, heads, 64, 2), "bf16") for _ in range(2))
    cos, sin = (unfilled((tokens, 1, 64)) for _ in range(2))
    return Problem(
        rotary_written,
        dict(x=x, cos=cos, sin=sin, out=out, stride=128, HEADS=heads, PAIRS=64),
        [(tokens, None)],
        lambda a: dict(
            out=a.x * a.cos[..., None] + a.x[..., ::-1] * a.sin[..., None] * np.array([-1, 1]),
        ),
    )


@triton.jit
def swizzle_written(scales, out, width):
    row, col = tl.arange(0, 128)[:, None], tl.arange(0, 64)[None, :]
    tile = tl.load(scales + row * width + tl.program_id(0) * 64 + col)
    tl.store(out + tl.program_id(0) * 8192 + col // 4 * 512 + row % 32 * 16 + row // 32 * 4 + col % 4, tile)


@triton.jit
def swizzle_ideal(scales, out, width):
    row, col = tl.arange(0, 128)[:, None], tl.arange(0, 64)[None, :]
    tile = tl.load(scales + row * width + tl.program_id(0) * 64 + col)
    tile = tl.reshape(tl.permute(tl.reshape(tile, (4, 32, 16, 4)), (2, 1, 0, 3)), (8192,))
    tl.store(out + tl.program_id(0) * 8192 + tl.arange(0, 8192), tile)


def swizzled_store(width: int) -> Problem:
    scales, out = np.empty((128, width), np.int8), np.empty(128 * width, np.int8)
    return Problem(
        swizzle_written,
        dict(scales=scales, out=out, width=width),
        [(width // 64, None)],
        lambda a: dict(out=a.scales.reshape(4, 32, -1, 4).transpose(2, 1, 0, 3).ravel()),
    )


@triton.jit
def suffix_written(x, out, ROWS: tl.constexpr, COLS: tl.constexpr):
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * COLS + tl.arange(0, COLS)[None, :]
    tl.store(out + at, tl.cumsum(tl.load(x + at).to(tl.float32), 1, reverse=True))


@triton.jit
def suffix_ideal(x, out, ROWS: tl.constexpr, COLS: tl.constexpr):
    """It subtracts a forward scan from the total, which rounds worse, and only a sum can do that."""
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * COLS + tl.arange(0, COLS)[None, :]
    tile = tl.load(x + at).to(tl.float32)
    tl.store(out + at, tl.sum(tile, 1)[:, None] - tl.cumsum(tile, 1) + tile)


def suffix_sums(rows: int) -> Problem:
    x, out = (unfilled((rows, 256), "bf16") for _ in range(2))
    return Problem(
        suffix_written,
        dict(x=x, out=out, ROWS=16, COLS=256),
        [(rows, "ROWS")],
        lambda a: dict(out=a.x[:, ::-1].cumsum(1)[:, ::-1]),
    )


GATE = Pair("interleaved_gate", interleaved_gate, gate_ideal, (1 << 24,), (2000,), 4, 4)
ROTARY = Pair("rotary_pairs", rotary_pairs, rotary_ideal, (8192, 32), (2, 8), 4, 4)
SWIZZLE = Pair("swizzled_store", swizzled_store, swizzle_ideal, (1 << 18,), (128,), 4, 4)
SUFFIX = Pair("suffix_sums", suffix_sums, suffix_ideal, (1 << 17,), (32,), 4, 4)
