"""Instructions of inline assembly, NVIDIA's and AMD's, that compute one 32-bit register from others."""

import numpy as np

from .. import arithmetic, small_floats, values
from ..arrays import Array
from ..values import Operation, Value
from .intrinsics import permute_bytes

_WORD = values.integer(32)
_BFLOAT_PAIR = values.vector(2, values.NAMED_TYPES["bfloat"])


def _look_up_bits(a: Array, b: Array, c: Array, table: Array) -> Array:
    """Return `lop3`: the three bits at each place make an index into `table`."""
    result = np.zeros(1, np.uint32)
    for row in range(8):
        x, y, z = (word if row >> place & 1 else ~word for word, place in ((a, 2), (b, 1), (c, 0)))
        result = result | (x & y & z) * (table >> row & 1)
    return result


def _widen_pair(table: Array) -> Operation:
    halves = table.astype(np.float16).view(np.uint16).astype(np.uint32)
    return lambda pair: halves[pair & 0xFF] | halves[pair >> 8 & 0xFF] << 16


def _multiply_bfloat_pairs(*words: Array) -> Value:
    pairs = (values.bitcast(word, _WORD, _BFLOAT_PAIR) for word in words)
    products = list(map(arithmetic.operation("fmul", _BFLOAT_PAIR.scalar), *pairs))
    return values.bitcast(products, _BFLOAT_PAIR, _WORD)


INSTRUCTIONS: dict[str, Operation] = {
    "and.b32": np.bitwise_and,
    "or.b32": np.bitwise_or,
    "xor.b32": np.bitwise_xor,
    "shl.b32": np.left_shift,
    "shr.b32": np.right_shift,
    "shr.u32": np.right_shift,
    "prmt.b32": permute_bytes,
    "lop3.b32": _look_up_bits,
    "mul.rn.bf16x2": _multiply_bfloat_pairs,
    "cvt.rn.f16x2.e5m2x2": _widen_pair(small_floats.E5M2),
    "cvt.rn.f16x2.e4m3x2": _widen_pair(small_floats.E4M3),
    "v_and_b32": np.bitwise_and,
    "v_or_b32": np.bitwise_or,
    "v_xor_b32": np.bitwise_xor,
    "v_lshlrev_b32": lambda amount, word: word << (amount & 31),
    "v_lshrrev_b32": lambda amount, word: word >> (amount & 31),
    "v_alignbit_b32": arithmetic.operation("fshr", _WORD),
}
