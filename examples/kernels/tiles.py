"""Addressing that most of the kernels share."""

import triton
import triton.language as tl


@triton.jit
def program_range(axis: tl.constexpr, SIZE: tl.constexpr):
    return tl.program_id(axis) * SIZE + tl.arange(0, SIZE)


@triton.jit
def tile(row, col, rows, cols):
    """Return the offsets and the mask of a tile of a row-major matrix."""
    return row[:, None] * cols + col[None, :], (row < rows)[:, None] & (col < cols)[None, :]


@triton.jit
def load_fp32(pointers, mask):
    return tl.load(pointers, mask, other=0.0).to(tl.float32)
