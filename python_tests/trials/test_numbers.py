"""Bytes as numbers, and which differences a noisy run explains, with NumPy's arithmetic and with torch's."""

from types import SimpleNamespace

import numpy as np
import pytest

from support.numpy_tensors import Tensor
from triton_ext.launches.copies import Copies
from triton_ext.launches.memory import Memory
from triton_ext.simt import virtual_gpu
from triton_ext.trials import numbers
from triton_ext.trials.agreement import Gap
from triton_ext.trials.chunks import chunks_of


@pytest.fixture(params=["numpy", "torch"])
def tensor_of(request):
    return Tensor if request.param == "numpy" else pytest.importorskip("torch").from_numpy


@pytest.mark.parametrize(
    ("argument", "bits", "value"),
    [
        ("*fp8e4nv", 0x7E, 448),
        ("*fp8e4nv", 0x81, -(2.0**-9)),
        ("*fp8e4b8", 0x7F, 240),
        ("*fp8e5", 0x7B, 57344),
        ("*fp8e5", 0xFC, -np.inf),
        ("*kbf16", 0xC040, -3),
        ("tensordesc<fp16[64, 32]>", 0x3C00, 1),
        ("*i8", 0xFF, -1),
        ("*u8", 0xFF, 255),
        ("*i1", 1, 1),
    ],
)
def test_each_kind_reads_its_bits(argument, bits, value, tensor_of):
    kind = numbers.kind_of(argument)
    content = np.array(list(bits.to_bytes(kind.bits // 8, "little")), np.uint8)
    assert kind.values(kind.raw(Memory.behind(tensor_of(content)).array)).tolist() == [value]


@pytest.mark.parametrize(
    ("argument", "dtype", "expected", "found", "noisy", "agrees"),
    [
        ("*fp32", "f4", 1, 1 + 1e-6, 1 - 1e-6, True),
        ("*fp32", "f4", 1, 1 + 1e-6, 1, False),
        ("*fp32", "f4", 1, 1 + 1e-5, 1 + 1e-6, False),
        ("*fp32", "f4", 1e-30, 2e-30, 1e-30, False),
        ("*fp32", "f4", 1e-40, 2e-40, 1e-40, True),
        ("*fp16", "f2", 6e-8, 12e-8, 6e-8, False),
        ("*fp64", "f8", 1e-300, 2e-300, 1e-300, False),
        ("*fp32", "f4", 0.0, -0.0, 0.0, True),
        ("*fp32", "f4", np.nan, -np.nan, np.nan, True),
        ("*fp32", "f4", 1, np.nan, 1e30, False),
        ("*fp32", "f4", 1, np.nan, np.nan, True),
        ("*fp32", "f4", 1, 2, np.nan, False),
        ("*fp32", "f4", np.inf, 1, np.inf, False),
        ("*fp32", "f4", np.nan, 1, np.nan, False),
        ("*fp32", "f4", np.nan, 0, 1e-4, True),
        ("*fp8e4b8", "u1", 0, 0x80, 0, False),
        ("*fp8e5b16", "u1", 0, 0x80, 1, False),
        ("*fp8e4nv", "u1", 0x7E, 0x7F, 0x7D, False),
        ("*fp8e4nv", "u1", 0x7F, 0xFF, 0x7F, True),
        ("*fp8e5", "u1", 0x7D, 0xFF, 0x7D, True),
        ("*i64", "i8", 2**62, 2**62 + 1, 2**62, False),
        ("*i8", "i1", -128, 127, -127, False),
        ("*i8", "i1", 0, -1, -1, True),
        ("*u8", "u1", 127, 128, 126, True),
    ],
)
def test_what_a_noisy_run_explains(argument, dtype, expected, found, noisy, agrees, tensor_of):
    array, runs = np.zeros(3, dtype), []
    with virtual_gpu("cuda:90"):
        for array[1] in (expected, found, noisy):
            runs.append(Copies([tensor_of(array)]))
        kernel = SimpleNamespace(src=SimpleNamespace(signature={"x": argument}))
        gap = Gap(chunks_of(kernel, runs[0]), *runs[:2])
        gap.excuse(runs[2])
    assert gap.largest[1:3] == ("x", 1)
    assert gap.counts() == ({} if agrees else {"x": 1})
