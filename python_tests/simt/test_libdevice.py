"""NVIDIA's library of functions, and the casts that Triton writes in PTX, on stock's code against NumPy."""

import math

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra.cuda import libdevice

from examples.modes import layouts
from support.against_stock import normal, run
from triton_ext import simt
from triton_ext.simt.small_floats import FORMATS


@triton.jit
def apply(x, y, out, FUNCTION: tl.constexpr, BINARY: tl.constexpr):
    at = tl.arange(0, 128)
    if BINARY:
        tl.store(out + at, FUNCTION(tl.load(x + at), tl.load(y + at)))
    else:
        tl.store(out + at, FUNCTION(tl.load(x + at)))


def applied(name, *operands, **options):
    out = np.zeros_like(operands[0])
    arguments = dict(x=operands[0], y=operands[-1], out=out, FUNCTION=getattr(libdevice, name))
    with layouts("stock"):
        simt.launch(apply, (1,), arguments | dict(BINARY=len(operands) == 2), "cuda:90", **options)
    return out


# Huge angles take the long way, through a table, the stack and additions with carry.
FUNCTIONS = {
    "sin": (np.sin, [normal(128) * 1e20]),
    "tan": (np.tan, [normal(128)]),
    "expm1": (np.expm1, [normal(128) * 5]),
    "log1p": (np.log1p, [abs(normal(128))]),
    "erf": (np.vectorize(math.erf), [normal(128)]),
    "lgamma": (np.vectorize(math.lgamma), [abs(normal(128)) * 9 + 3]),
    "cbrt": (np.cbrt, [normal(128) * 100]),
    "rint": (np.rint, [np.arange(-64, 64) / 4]),
    "pow": (np.power, [abs(normal(128)), normal(128, seed=1) * 4]),
    "fmod": (np.fmod, [normal(128) * 1e9, normal(128, seed=1)]),
    "atan2": (np.arctan2, [normal(128), normal(128, seed=1)]),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_right_to_its_last_few_bits(name, dtype):
    reference, operands = FUNCTIONS[name]
    found = applied(name, *(x.astype(dtype) for x in operands))
    np.testing.assert_allclose(
        found, reference(*(x.astype(float) for x in operands)), 8 * np.finfo(dtype).eps
    )


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_the_high_half_of_a_product(dtype):
    x, y = np.random.default_rng(0).integers(0, 1 << 64, (2, 128), np.uint64).astype(dtype)
    expected = x.astype(object) * y.astype(object) >> 8 * x.itemsize
    np.testing.assert_array_equal(applied("mulhi", x, y), expected.astype(dtype))


@pytest.mark.parametrize("flushes", [True, False])
def test_denormals_are_flushed_as_the_option_says(flushes):
    tiny = np.full(128, 1e-40, np.float32)
    assert (applied("ceil", tiny, enable_reflect_ftz=flushes) == (not flushes)).all()


@triton.jit
def through(x, out, NARROW: tl.constexpr):
    at = tl.arange(0, 1024)
    tl.store(out + at, tl.load(x + at).to(NARROW).to(tl.bfloat16).to(tl.float32))


@pytest.mark.parametrize(
    ("target", "name"), [("cuda:80", "e5m2"), ("cuda:89", "e4m3"), ("cuda:90", "e5m2"), ("cuda:90", "e4m3")]
)
def test_a_cast_to_fp8_and_back_gives_the_nearest_number(target, name):
    table = FORMATS[name].table
    numbers = np.resize(table[np.isfinite(table)], 1024)
    arguments = dict(x=(numbers * np.linspace(0.98, 1.02, 1024)).astype(np.float16), out=numbers * 0)
    narrow = tl.float8e5 if name == "e5m2" else tl.float8e4nv
    np.testing.assert_array_equal(
        run(through, arguments | dict(NARROW=narrow), target, "stock")["out"], numbers
    )
