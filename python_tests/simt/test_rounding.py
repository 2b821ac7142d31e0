"""Rounding in every direction, against exact fractions, and the codes of the small float formats."""

import operator
from fractions import Fraction

import numpy as np
import pytest

from triton_ext.simt import values
from triton_ext.simt.nvidia import scalars
from triton_ext.simt.small_floats import FORMATS

MODES = ["rn", "rz", "rm", "rp"]
EXACT = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
EXACT["fma"] = lambda a, b, c: a * b + c


@pytest.fixture(autouse=True)
def overflow_is_quiet():
    with np.errstate(all="ignore"):
        yield


def rounded(exact, dtype, mode):
    """Walk to the two floats round the exact number, and choose."""
    top = np.finfo(dtype).max
    if abs(exact) > Fraction(float(top)):
        beyond = abs(exact) >= (Fraction(float(top)) + 2 ** int(np.finfo(dtype).maxexp)) / 2
        away = {"rn": beyond, "rz": False, "rm": exact < 0, "rp": exact > 0}[mode]
        return (np.inf if away else top) * (1 if exact > 0 else -1)
    below = above = dtype(float(exact))
    while Fraction(float(below)) > exact:
        below = np.nextafter(below, dtype(-np.inf))
    while Fraction(float(above)) < exact:
        above = np.nextafter(above, dtype(np.inf))
    if mode == "rn":
        return min(below, above, key=lambda x: (abs(Fraction(float(x)) - exact), values.to_bits(x) & 1))
    return below if mode == "rm" or (mode == "rz" and exact > 0) else above


def numbers(dtype, count):
    """Half of them lie near one, and half anywhere in the range."""
    random, limits = np.random.default_rng(0), np.finfo(dtype)
    powers = random.integers(limits.minexp - limits.nmant + 1, limits.maxexp - 1, (count, 200))
    powers[:, :100] %= 4
    signs = random.choice([-1, 1], powers.shape)
    return list(np.ldexp(random.uniform(1, 2, powers.shape) * signs, powers).astype(dtype))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("opcode", EXACT)
def test_arithmetic_rounds_once(opcode, dtype, mode):
    form = scalars.find(f"{opcode}.{mode}.f{np.finfo(dtype).bits}")
    operands = numbers(dtype, len(form.operands))
    if opcode == "fma":
        operands[2][:30] = -operands[0][:30] * operands[1][:30]
    exact = [EXACT[opcode](*map(Fraction, row)) for row in np.transpose(operands).tolist()]
    np.testing.assert_array_equal(form.compute(*operands), [rounded(x, dtype, mode) for x in exact])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_directed_roots_enclose_the_true_one(dtype):
    squares = np.append(np.abs(numbers(dtype, 1)[0]), dtype(9))
    low, high = (scalars.find(f"sqrt.{x}.f{np.finfo(dtype).bits}").compute(squares) for x in ("rm", "rp"))
    for square, below, above in zip(squares.tolist(), low.tolist(), high.tolist(), strict=True):
        assert Fraction(below) ** 2 <= square <= Fraction(above) ** 2
    assert (high <= np.nextafter(low, np.inf)).all() and low[-1] == high[-1] == 3


def test_a_fused_product_just_below_a_tie_rounds_down():
    a, b, c = np.float32([[1 + 2**-23], [2**-24 - 2**-47], [1 + 2**-23]])
    assert scalars.find("fma.rn.f32").compute(a, b, c) == c != np.float32(a.astype(float) * b + c)


def test_an_exact_zero_sum_is_negative_only_when_rounding_down():
    one = np.ones(1, np.float32)
    signs = [np.signbit(scalars.find(f"sub.{mode}.f32").compute(one, one)[0]) for mode in MODES]
    assert signs == [False, False, True, False]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("types", ["f16.f32", "f32.f64", "f32.s64", "f64.u64", "f32.u32"])
def test_conversions_round_once(types, mode):
    target, source = (np.dtype(f"{x[0].replace('s', 'i')}{int(x[1:]) // 8}") for x in types.split("."))
    random = np.random.default_rng(0).integers(0, 1 << 64, 200, np.uint64).astype(source)
    given = numbers(source.type, 1)[0] if source.kind == "f" else random
    registers = given.view(f"u{source.itemsize}") if source.kind == "i" else given
    expected = [rounded(Fraction(x), target.type, mode) for x in given.tolist()]
    np.testing.assert_array_equal(scalars.find(f"cvt.{mode}.{types}").compute(registers), expected)


@pytest.mark.parametrize("name", FORMATS)
def test_small_floats_round_to_the_nearest_code(name):
    format = FORMATS[name]
    codes = np.flatnonzero(np.isfinite(format.table))
    np.testing.assert_array_equal(format.encode(format.decode(codes), False), codes)
    lower = np.arange(format.largest)
    middle = (format.decode(lower).astype(float) + format.decode(lower + 1)) / 2
    np.testing.assert_array_equal(format.encode(middle * 0.9999, False), lower)
    np.testing.assert_array_equal(format.encode(middle * 1.0001, False), lower + 1)
    if name != "e8m0":
        np.testing.assert_array_equal(format.encode(middle, False), lower + lower % 2)


@pytest.mark.parametrize(
    ("name", "largest", "beyond"),
    [("e5m2", 57344, np.inf), ("e4m3", 448, np.nan), ("e5m2fnuz", 57344, np.nan), ("e4m3fnuz", 240, np.nan)],
)
def test_small_floats_saturate_only_when_asked(name, largest, beyond):
    format, huge = FORMATS[name], np.array([1e9, -np.inf, np.nan])
    np.testing.assert_array_equal(format.decode(format.encode(huge, True)), [largest, -largest, np.nan])
    np.testing.assert_array_equal(format.decode(format.encode(huge, False)), [beyond, -beyond, np.nan])
