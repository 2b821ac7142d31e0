"""Bytes as numbers, and how far two runs may differ."""

import numpy as np
import pytest

from support.numpy_tensors import Tensor
from triton_ext.launches.copies import Copies, span_of
from triton_ext.launches.facts import Facts
from triton_ext.simt import virtual_gpu
from triton_ext.trials import numbers
from triton_ext.trials.agreement import Chunk, Gap


@pytest.mark.parametrize(
    ("argument", "bits", "value"),
    [
        ("*fp8e4nv", 0x7E, 448),
        ("*fp8e4nv", 0x81, -(2.0**-9)),
        ("*fp8e4b8", 0x7F, 240),
        ("*fp8e5", 0x7B, 57344),
        ("*kbf16", 0xC040, -3),
        ("tensordesc<fp16[64, 32]>", 0x3C00, 1),
        ("*i8", 0xFF, -1),
        ("*u8", 0xFF, 255),
        ("*i1", 1, 1),
    ],
)
def test_each_kind_reads_its_bits(argument, bits, value):
    kind = numbers.kind_of(argument)
    assert kind.values(kind.raw(bits.to_bytes(kind.bits // 8, "little"))).tolist() == [value]


def is_within_rounding(argument, dtype, expected, found, facts):
    tensor = Tensor(np.array(expected, dtype))
    with virtual_gpu("cuda:90"):
        first = Copies([tensor])
        tensor.array[:] = found
        second = Copies([tensor])
    chunk = Chunk("x", numbers.kind_of(argument), span_of(tensor), 0, tensor.array.nbytes, 0)
    gap = Gap([chunk], facts, first, second)
    assert gap
    return not gap.faults()


PLAIN, ROUNDS, NARROWS = Facts(52, False, False), Facts(52, True, False), Facts(7, False, False)


@pytest.mark.parametrize(
    ("argument", "dtype", "expected", "found", "facts", "agrees"),
    [
        ("*fp32", "f4", [1], [1 + 1e-6], PLAIN, True),
        ("*fp32", "f4", [1], [1.002], PLAIN, False),
        ("*fp32", "f4", [1], [1.002], NARROWS, True),
        ("*fp16", "f2", [1], [1.002], PLAIN, True),
        ("*fp16", "f2", [6e-8], [12e-8], PLAIN, True),
        ("*fp64", "f8", [1], [1 + 1e-9], PLAIN, False),
        ("*fp32", "f4", [0.0, np.nan], [-0.0, -np.nan], PLAIN, True),
        ("*fp32", "f4", [1], [np.nan], PLAIN, False),
        ("*fp32", "f4", [np.inf], [1], PLAIN, False),
        ("*fp32", "f4", [np.nan], [1], PLAIN, False),
        ("*i64", "i8", [2**62], [2**62 + 1], PLAIN, False),
        ("*i8", "i1", [-128] + [0] * 99, [127] + [0] * 99, ROUNDS, False),
        ("*i8", "i1", [0] * 100, [-1] + [0] * 99, ROUNDS, True),
        ("*i8", "i1", [0] * 100, [-1] + [0] * 99, PLAIN, False),
        ("*i8", "i1", [0] * 100, [1] * 100, ROUNDS, False),
    ],
)
def test_what_counts_as_rounding(argument, dtype, expected, found, facts, agrees):
    assert is_within_rounding(argument, dtype, expected, found, facts) == agrees
