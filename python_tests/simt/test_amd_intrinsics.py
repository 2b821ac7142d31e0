"""AMD's conversions, moves between lanes, mathematics and runtime, on stock's code against NumPy."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

from support.against_stock import normal, whole
from triton_ext import simt
from triton_ext.simt.grid import Launch
from triton_ext.simt.regions import Region
from triton_ext.simt.small_floats import FORMATS

every_gpu = pytest.mark.parametrize("target", ["hip:gfx942", "hip:gfx950", "hip:gfx1100"])


def run(kernel, target, grid=(1,), **arguments):
    """Return `out`."""
    simt.launch(kernel, grid, arguments, target)
    return arguments["out"]


@triton.jit
def through(x, out, TYPE: tl.constexpr, ROUNDING: tl.constexpr):
    at = tl.arange(0, 2048)
    tl.store(out + at, tl.load(x + at).to(TYPE, fp_downcast_rounding=ROUNDING).to(out.dtype.element_ty))


@pytest.mark.parametrize(
    ("target", "name", "type", "wide"),
    [
        ("hip:gfx942", "e4m3fnuz", tl.float8e4b8, np.float32),
        ("hip:gfx942", "e5m2fnuz", tl.float8e5b16, np.float32),
        ("hip:gfx950", "e4m3", tl.float8e4nv, np.float32),
        ("hip:gfx950", "e5m2", tl.float8e5, np.float16),
    ],
)
def test_a_small_float_is_the_nearest_one_and_saturates(target, name, type, wide):
    codes = FORMATS[name].table[np.isfinite(FORMATS[name].table)]
    x = (np.resize(codes, 2048) * np.random.default_rng(0).uniform(0.8, 1.14, 2048)).astype(wide)
    x[0], x[1] = 1.14 * codes.max(), np.nan
    found = run(through, target, x=x, out=x * 0, TYPE=type, ROUNDING="rtne")
    assert (found[0], np.isnan(found[1])) == (codes.max(), True)
    assert np.isin(found[2:], codes).all()
    np.testing.assert_array_equal(abs(found - x.astype(float)), abs(x.astype(float)[:, None] - codes).min(1))


def test_a_half_rounded_towards_zero():
    x = np.append(np.float32([1e9, -np.inf, -1e-9]), normal(2045) + 8)
    found = run(through, "hip:gfx942", x=x, out=x.copy(), TYPE=tl.float16, ROUNDING="rtz")
    np.testing.assert_array_equal(found[:3], [65504, -np.inf, 0])
    np.testing.assert_array_equal(found[3:], (x[3:].view(np.uint32) & 0xFFFFE000).view(np.float32))


@triton.jit
def across_lanes(x, out):
    row, column = tl.arange(0, 16), tl.arange(0, 64)
    tile = tl.load(x + row[:, None] * 64 + column[None, :])
    mixed = tl.cumsum(tile, 1) + tl.max(tile, 0)[None, :] + tl.sum(tile, 1)[:, None] + tl.sum(tile)
    mixed += tl.sum(tl.dot(tile.to(tl.float16), tile.T.to(tl.float16)), 1)[:, None]
    counts = tl.histogram(tl.load(x + tl.arange(0, 1024)).to(tl.int32) + 2, 64)
    tl.store(out + row[:, None] * 64 + column[None, :], mixed + counts[None, :])


@every_gpu
def test_reductions_scans_and_histograms(target):
    x = whole(16, 64)
    expected = x.cumsum(1) + x.max(0) + (x.sum(1) + (x @ x.T).sum(1))[:, None] + x.sum()
    expected += np.bincount(x.ravel().astype(int) + 2, minlength=64)
    np.testing.assert_array_equal(run(across_lanes, target, x=x, out=x * 0), expected)


@triton.jit
def apply(x, out, NAME: tl.constexpr):
    at = tl.arange(0, 64)
    value = tl.load(x + at)
    tl.store(out + at, tl.clamp(value, -0.5, 1.0) if NAME == "clamp" else libdevice.sin(value))


def test_a_clamp():
    x = normal(64)
    np.testing.assert_array_equal(run(apply, "hip:gfx942", x=x, out=x * 0, NAME="clamp"), x.clip(-0.5, 1))


def test_the_sine_of_huge_doubles():
    x = normal(64, dtype=np.float64) * np.logspace(0, 307, 64)
    np.testing.assert_allclose(run(apply, "hip:gfx942", x=x, out=x * 0, NAME="sin"), np.sin(x), 1e-14)


@triton.jit
def grid_sizes(out):
    sizes = tl.num_programs(0) * 100 + tl.num_programs(1) * 10 + tl.num_programs(2)
    tl.atomic_add(out + tl.arange(0, 2), sizes)


@every_gpu
def test_the_size_of_the_grid(target):
    assert run(grid_sizes, target, (4, 3, 2), out=np.zeros(2, np.int32)).tolist() == [24 * 432] * 2


@triton.jit
def unit_numbers(out):
    tl.store(out + tl.program_id(0) * 256 + tl.arange(0, 256), tl.extra.hip.smid())


@pytest.mark.parametrize("target", ["hip:gfx942", "hip:gfx1100"])
def test_a_program_has_one_compute_unit(target):
    numbers = run(unit_numbers, target, (3,), out=np.full((3, 256), -1, np.int32))
    assert (numbers == np.arange(3)[:, None]).all()


@triton.jit
def talk(x):
    value = tl.load(x + tl.program_id(0) * 128 + tl.arange(0, 128))
    tl.device_assert(value < 1000, "too large")
    tl.device_print("a prefix that is longer than one packet can take in one go", value, value.to(tl.float32))


@pytest.mark.parametrize("target", ["hip:gfx942", "hip:gfx1100"])
def test_printing_and_assertions(target):
    x = np.arange(256, dtype=np.int32) - 5
    program = simt.compile_kernel(talk, dict(x=x), target, debug=True, num_warps=2)
    launch = Launch(program, (2,), [1 << 40], [Region("x", 1 << 40, x.view(np.uint8))])
    launch.run(lambda machine: None)
    assert sorted(launch.printed) == sorted(
        f"pid ({at // 128}, 0, 0) idx ({at % 128:3}) a prefix that is longer than one packet can take in one "
        f"go: (operand {operand}) {text}\n"
        for at in range(256)
        for operand, text in enumerate([f"{at - 5}", f"{at - 5:f}"])
    )
    x[200] = 1000
    with pytest.raises(
        simt.DeviceAssertion, match=r"`too large` failed in thread \d+ .* program \(1, 0, 0\)"
    ):
        simt.execute(program, (2,), dict(x=x))


@triton.jit
def assemble(x, out, TEXT: tl.constexpr):
    at = tl.arange(0, 64)
    tl.store(out + at, tl.inline_asm_elementwise(TEXT, "=&v,v", [tl.load(x + at)], tl.float32, True, 1))


def test_assembly_on_floats():
    x, text = normal(64), "v_fma_f32 $0, $1, 2.0, -1.0 ; a comment\ns_nop 0\nv_exp_f32_e32 $0, $0"
    np.testing.assert_allclose(run(assemble, "hip:gfx942", x=x, out=x * 0, TEXT=text), 2 ** (2 * x - 1), 1e-6)


@pytest.mark.parametrize("text", ["v_add_f32 $0, $1, $1 clamp", "v_mul_f32 $0, -$1, $1", "not.b32 $0, $1;"])
def test_assembly_with_modifiers_or_for_nvidia_is_unknown(text):
    with pytest.raises(simt.UnknownInstruction):
        run(assemble, "hip:gfx942", x=normal(64), out=normal(64), TEXT=text)
