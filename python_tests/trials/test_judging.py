"""How one launch is judged: what rounding explains, and what it does not."""

import random
import re
from types import SimpleNamespace

import numpy as np
import pytest
import triton
import triton.language as tl

import triton_ext
from support.numpy_tensors import Tensor, zeros
from trials.kernels import noise
from triton_ext.simt import virtual_gpu
from triton_ext.trials import judging
from triton_ext.trials.judging import Verdict, judge
from triton_ext.trials.noise import noisy_kernel
from triton_ext.trials.sides import Sides

on_both_vendors = pytest.mark.parametrize("gpu", ["cuda:90", "hip:gfx942"], indirect=True)


@pytest.fixture(autouse=True)
def gpu(request, monkeypatch):
    monkeypatch.setenv("AMDGCN_USE_BUFFER_OPS", "0")
    with virtual_gpu(getattr(request, "param", "cuda:90")), triton_ext.enabled(False):
        yield


def compare(kernel, *values, stock=(), ours=(), grid=1, **options):
    """Stock compiles both sides, with other constants or warps, so that each test decides how they differ."""
    stock, ours = (kernel.warmup(*values, grid=(grid,), **options, **dict(own)) for own in (stock, ours))
    values = (*values, *[None] * (len(stock.src.signature) - len(values)))
    assert not Sides(stock, ours).have_same_code()
    return judge(Sides(stock, ours), (grid, 1, 1), values, None)


def bf16(tensor):
    tensor = Tensor((tensor.array.view(np.uint32) >> 16).astype(np.uint16))
    tensor.dtype = tl.bfloat16
    return tensor


@triton.jit
def sum_in_steps(tile, STEP: tl.constexpr, SQUARED: tl.constexpr = False):
    total = tl.zeros([64], tl.float32)
    for first in range(0, 64, STEP):
        x = tl.load(tile + (first + tl.arange(0, STEP))[:, None] * 64 + tl.arange(0, 64)[None, :])
        total += tl.sum(x * x if SQUARED else x, 0)
    return total


@triton.jit
def sums(tile, out, STEP: tl.constexpr = 64, COLUMN: tl.constexpr = 0, FACTOR: tl.constexpr = 1.0):
    at, total = tl.arange(0, 64), sum_in_steps(tile, STEP)
    tl.store(out + at, tl.where(at == COLUMN, total * FACTOR, total))


DATA = {
    "normal": lambda x: x,
    "far from zero": lambda x: x + 1000,
    "constant": lambda x: np.full_like(x, 0.1),
    "centred": lambda x: x - x.mean(0),
    "opposite pairs": lambda x: np.stack([x[:32] + 50, -x[32:] - 50], 1),
    "of all sizes": lambda x: x * np.exp(8 * x[::-1]),
    "sparse": lambda x: x * (x > 1.5),
}


@pytest.mark.once
@pytest.mark.parametrize("data", DATA)
def test_another_order_of_a_sum_is_rounding(data):
    tile = Tensor(DATA[data](noise(4096).array.reshape(64, 64)).ravel().copy())
    assert compare(sums, tile, zeros(64), ours={"STEP": 2}).verdict is Verdict.ROUNDING


@triton.jit
def long_sum(x, out, STEP: tl.constexpr):
    total = tl.zeros([STEP], tl.float32)
    for _ in range(0, 2048, STEP):
        total += tl.load(x)
    tl.store(out, tl.sum(total))


@pytest.mark.once
def test_the_drift_of_a_long_sum_of_one_number_is_rounding():
    found = compare(long_sum, Tensor(np.float32([0.1])), zeros(1), stock={"STEP": 1}, ours={"STEP": 2048})
    assert found.verdict is Verdict.ROUNDING and found.error.size > 1e-5 * found.error.expected


@pytest.mark.parametrize(("scale", "factor"), [(1, 1 + 1e-5), (1e-5, -1.0), (1e-20, 1.001)])
@pytest.mark.once
def test_each_element_has_its_own_tolerance(scale, factor):
    tile = noise(4096)
    tile.array += 100
    tile.array[5::64] *= scale
    found = compare(sums, tile, zeros(64), ours={"STEP": 2, "COLUMN": 5, "FACTOR": factor})
    assert (found.verdict, found.error.argument, found.error.index) == (Verdict.DIFFERENT, "out", 5)


@triton.jit
def cross_entropy(x, loss, gradient, doubled, LOSS: tl.constexpr = 1.0, TWO: tl.constexpr = 2.0):
    at = tl.arange(0, 512)
    e = tl.exp(tl.load(x + at))
    tl.store(loss, tl.log(tl.sum(e, 0)) * LOSS)
    tl.store(gradient + at, e / tl.sum(e, 0))
    tl.store(doubled + at, tl.load(x + at) * TWO)


@pytest.mark.parametrize(
    ("change", "argument"), [({}, None), ({"LOSS": 1.0001}, "loss"), ({"TWO": 2 + 2**-22}, "doubled")]
)
@on_both_vendors
def test_each_output_has_its_own_tolerance(change, argument):
    values = noise(512), zeros(1), bf16(zeros(512)), zeros(512)
    found = compare(cross_entropy, *values, ours={"num_warps": 1, **change})
    assert (found.error.argument if found.verdict is Verdict.DIFFERENT else None) == argument
    assert found.verdict is not Verdict.SKIPPED


@triton.jit
def quantize(tile, levels, best, STEP: tl.constexpr = 64, MORE: tl.constexpr = 0):
    columns, mean = tl.arange(0, 64), sum_in_steps(tile, STEP) / 64
    scale = tl.rsqrt(sum_in_steps(tile, STEP, True) / 64 - mean * mean + 1e-5)
    at = tl.arange(0, 64)[:, None] * 64 + columns[None, :]
    tl.store(levels + at, ((tl.load(tile + at) - mean[None, :]) * scale[None, :] * 30).to(tl.int8) + MORE)
    tl.store(best, tl.argmax(mean, 0))


@pytest.mark.parametrize(("more", "verdict"), [(0, Verdict.ROUNDING), (1, Verdict.DIFFERENT)])
@pytest.mark.once
def test_integers_may_differ_only_where_rounding_decides_them(more, verdict):
    # The columns hold the same numbers in other orders, so rounding alone picks the best.
    tile = np.random.default_rng(0).permuted(np.tile(noise(64).array + 30, (64, 1)), axis=1).T
    values = Tensor(tile.ravel().copy()), zeros(4096, np.int8), zeros(1, np.int32)
    assert compare(quantize, *values, ours={"STEP": 2, "MORE": more}).verdict is verdict


@triton.jit
def residue(x, y, out, FUSED: tl.constexpr = False):
    """The executor fuses only what is written so."""
    at = tl.arange(0, 256)
    a, b = tl.load(x + at), tl.load(y + at)
    tl.store(out + at, tl.fma(a, a, b) if FUSED else a * a + b)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@on_both_vendors
def test_a_product_may_fuse_unless_fusion_is_off(dtype):
    x = (np.random.default_rng(0).standard_normal(256) * np.logspace(-3, 0, 256)).astype(dtype)
    values = Tensor(x), Tensor(np.where(np.arange(256) % 2, -x * x, x)), zeros(256, dtype)
    fused = {"FUSED": True, "num_warps": 2}
    assert compare(residue, *values, ours=fused).verdict is Verdict.ROUNDING
    assert compare(residue, *values, ours=fused, enable_fp_fusion=False).verdict is Verdict.DIFFERENT


@triton.jit
def shifted(x, y, SHIFT: tl.constexpr = 0):
    at = tl.arange(0, 128)
    tl.store(y + at, tl.load(x + at), at < 100)
    tl.store(y + SHIFT, tl.load(x + SHIFT))


@pytest.mark.parametrize("shift", [100, -1, 1000])
def test_a_store_outside_an_array_is_found_even_if_it_copies_guard_bytes(shift):
    found = compare(shifted, noise(100), zeros(100), ours={"SHIFT": shift})
    assert (found.verdict, found.error.argument, found.error.index) == (Verdict.DIFFERENT, "y", shift)
    assert "outside its arrays" in found.note


def test_a_store_outside_an_array_by_stock_alone_is_stocks_fault():
    found = compare(shifted, noise(100), zeros(100), stock={"SHIFT": 100})
    assert found.verdict is Verdict.SKIPPED and found.stock_fails


@triton.jit
def scatter_add(x, order, out, FACTOR: tl.constexpr = 1.0, REVERSED: tl.constexpr = False):
    at = tl.arange(0, 128)
    for step in range(32):
        row = tl.load(order + (31 - step if REVERSED else step))
        tl.atomic_add(
            out + at, (tl.load(x + row * 128 + at) * FACTOR).to(out.dtype.element_ty), sem="relaxed"
        )


@pytest.mark.parametrize(("dtype", "factor"), [(np.float16, 1.2), (np.float32, 1.0001)])
def test_atomic_additions_may_come_in_any_order(dtype, factor):
    values = Tensor(noise(4096).array + 2), Tensor(np.arange(32, dtype=np.int32)), zeros(128, dtype)
    assert compare(scatter_add, *values, ours={"REVERSED": True}).verdict is Verdict.ROUNDING
    assert compare(scatter_add, *values, ours={"FACTOR": factor}).verdict is Verdict.DIFFERENT


@pytest.mark.once
@pytest.mark.parametrize("is_same_code", [True, False])
def test_code_that_varies_as_on_a_gpu_is_never_different(is_same_code, monkeypatch):
    launch, source = judging.launch, random.Random(0)

    def in_any_order(kernel, grid, values):
        order = np.frombuffer(values[1].base.view, np.int32)
        # It is the same order half of the time, so that stock may agree with itself by chance.
        order[:] = source.choice([range(32), source.sample(range(32), 32)])
        launch(kernel, grid, values)
        order[:] = range(32)

    monkeypatch.setattr(judging, "launch", in_any_order)
    values = noise(4096), Tensor(np.arange(32, dtype=np.int32)), zeros(128, np.float16)
    stock, ours = (scatter_add.warmup(*values, grid=(1,), num_warps=n) for n in (2, 2 if is_same_code else 1))
    verdicts = {judge(Sides(stock, ours), (1, 1, 1), (*values, 1.0, False), None).verdict for _ in range(6)}
    assert Verdict.UNSTABLE in verdicts and verdicts <= {
        Verdict.IDENTICAL,
        Verdict.ROUNDING,
        Verdict.UNSTABLE,
    }


@triton.jit
def draw(n, counter, slots, ones, REVERSED: tl.constexpr = False, ONE: tl.constexpr = 1):
    at = tl.arange(0, 128)
    ticket = tl.atomic_add(counter + at * 0, 1, at < n)
    tl.store(slots + ticket, 127 - at if REVERSED else at, at < n)
    tl.store(ones + at, ONE)


@on_both_vendors
def test_tickets_cannot_be_judged_but_the_other_outputs_are():
    values = 128, zeros(1, np.int32), zeros(128, np.int32), zeros(128, np.int32)
    found = compare(draw, *values, ours={"REVERSED": True})
    assert found.verdict is Verdict.UNSTABLE and found.note.endswith("cannot be judged in slots")
    found = compare(draw, *values, ours={"REVERSED": True, "ONE": 2})
    assert (found.verdict, found.error.argument) == (Verdict.DIFFERENT, "ones")


@triton.jit(noinline=True)
def halve(x):
    return x * 0.5 + 1e-3


@triton.jit
def settle(x, out, MORE: tl.constexpr = 0.0):
    before, after = 0.0, tl.load(x)
    while before != after:
        before, after = after, halve(after)
    tl.store(out, after + MORE)


@pytest.mark.once
def test_noise_passes_into_calls_and_lets_a_loop_converge(monkeypatch):
    monkeypatch.setattr(judging, "NOISE_SAMPLES", 2)
    assert compare(settle, noise(1), zeros(1), ours={"MORE": 1.0}).verdict is Verdict.DIFFERENT


@triton.jit
def resample(x, out, scale):
    at = tl.arange(0, 128)
    tl.store(out + at, tl.load(x + (at * scale + 0.5).to(tl.int32)) + 1)


def test_no_noise_goes_into_the_arithmetic_of_an_address():
    assert noisy_kernel(resample.warmup(noise(128), zeros(128), 0.5, grid=(1,)), True) is None


@on_both_vendors
def test_no_sum_fuses_with_its_noise_so_the_lanes_of_a_reduce_agree():
    kernel = noisy_kernel(sums.warmup(noise(4096), zeros(64), grid=(1,)), True)
    assembly = kernel.asm.get("ptx") or kernel.asm["amdgcn"]
    assert re.search(r"mul\S*[._]f32", assembly) and not re.search(r"fma\S*[._]f32", assembly)


@triton.jit
def attend(scores, values, out, scale, STEP: tl.constexpr = 64, FACTOR: tl.constexpr = 1.0):
    x = tl.load(scores + tl.arange(0, 64)) * scale
    weights = tl.exp(x - tl.max(x))
    weight = tl.sum(weights * weights) / tl.sum(weights)
    tl.store(out + tl.arange(0, 64), weight * sum_in_steps(values, STEP) * FACTOR)


@pytest.mark.parametrize(("factor", "verdict"), [(1.0, Verdict.ROUNDING), (1.001, Verdict.DIFFERENT)])
@pytest.mark.once
def test_a_masked_row_that_noise_in_its_products_makes_nan_is_judged_without_that(factor, verdict):
    values = Tensor(np.full(64, np.finfo(np.float32).min)), noise(4096), zeros(64), 0.125
    assert compare(attend, *values, ours={"STEP": 2, "FACTOR": factor}).verdict is verdict


@triton.jit
def count(x, out, MORE: tl.constexpr = 0):
    positives = tl.sum((tl.load(x + tl.arange(0, 256)) > 0).to(tl.float32))
    tl.store(out, positives.to(tl.int32) + MORE)


def test_a_count_in_floats_is_exact():
    assert compare(count, noise(256), zeros(1, np.int32), ours={"MORE": -1}).verdict is Verdict.DIFFERENT


def test_terms_of_negative_zero_excuse_nothing():
    tile = Tensor(np.where(np.arange(4096) < 64, 0.1, -0.0).astype(np.float32))
    wrong = {"STEP": 1, "FACTOR": 1 + 2**-22}
    assert compare(sums, tile, zeros(64), stock={"STEP": 1}, ours=wrong).verdict is Verdict.DIFFERENT


@triton.jit(debug=True)
def checked_sum(x, out, FACTOR: tl.constexpr = 1.0):
    total = tl.sum(tl.load(x + tl.arange(0, 2)))
    tl.device_assert(total == 0.75)
    tl.store(out, total * FACTOR)


def test_noise_trips_no_assertion():
    found = compare(checked_sum, Tensor(np.float32([0.5, 0.25])), zeros(1), ours={"FACTOR": 2.0})
    assert found.verdict is Verdict.DIFFERENT


@triton.jit
def double(x, out, STORED: tl.constexpr = 128, FACTOR: tl.constexpr = 2.0):
    at = tl.arange(0, 128)
    tl.store(out + at, tl.load(x + at) * FACTOR, at < STORED)


@pytest.mark.once
def test_a_lost_store_is_found_even_if_the_output_holds_the_answer_already():
    x = noise(128)
    found = compare(double, x, Tensor(x.array * 2), ours={"STORED": 127})
    assert (found.verdict, found.error.argument, found.error.index) == (Verdict.DIFFERENT, "out", 127)


@pytest.mark.once
def test_an_output_that_shares_its_storage_with_an_input_keeps_its_data():
    pool = noise(256).array
    found = compare(double, Tensor(pool[:128]), Tensor(pool[128:]), ours={"FACTOR": 3.0})
    assert found.error.expected == 2 * pool[found.error.index]


@pytest.mark.parametrize("more", [{}, {"base": None}, {"base": np.zeros(128)}])
@pytest.mark.once
def test_another_librarys_array_is_not_launched_on_in_place_of_a_copy(more):
    out = zeros(128)
    foreign = SimpleNamespace(data_ptr=out.data_ptr, dtype=out.dtype, **more)
    found = compare(double, noise(128), foreign, ours={"FACTOR": 3.0})
    assert found.verdict is Verdict.SKIPPED and "no known size" in found.note and not out.array.any()


@triton.jit
def rotate(x, out, FUSED: tl.constexpr = False, FACTOR: tl.constexpr = 1.0):
    at = tl.arange(0, 1024)
    a, c, b, s = tl.load(x + at), tl.load(x + 1024 + at), tl.load(x + 2048 + at), tl.load(x + 3072 + at)
    y = tl.fma(a, c, -(b * s)) if FUSED else a * c - b * s
    tl.store(out + at, y.to(tl.float32) * FACTOR)


@pytest.mark.parametrize(("factor", "verdict"), [(1.0, Verdict.ROUNDING), (1.03, Verdict.DIFFERENT)])
def test_products_in_bf16_excuse_their_fusion_and_little_more(factor, verdict):
    ours = {"FUSED": True, "FACTOR": factor, "num_warps": 2}
    assert compare(rotate, bf16(noise(4096)), bf16(zeros(1024)), ours=ours).verdict is verdict


@triton.jit
def pick(x, out, INDEX: tl.constexpr = 0):
    tl.store(out, tl.load(x + INDEX))


def test_small_integers_that_are_moved_as_floats_must_be_equal():
    integers = Tensor(np.arange(2, dtype=np.int32).view(np.float32))
    assert compare(pick, integers, zeros(1), ours={"INDEX": 1}).verdict is Verdict.DIFFERENT
