"""A reduce that a loop only accumulates crosses threads once, after the loop."""

import numpy as np
import pytest
import triton
import triton.language as tl

from restructure.trial import run
from support.against_stock import both_vendors, normal, whole
from support.guard import always_ours

NAME = "defer-reduces"


@triton.jit
def tile(M: tl.constexpr, N: tl.constexpr):
    return tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]


@triton.jit
def combine_sum(a, b):
    return a + b


@triton.jit
def combine_product(a, b):
    return a * b


@triton.jit
def combine_max(a, b):
    return tl.maximum(a, b)


@triton.jit
def combine_min(a, b):
    return tl.minimum(a, b)


@triton.jit
def combine_max_or_nan(a, b):
    return tl.maximum(a, b, tl.PropagateNan.ALL)


@triton.jit
def combine_and(a, b):
    return a & b


@triton.jit
def combine_xor(a, b):
    return a ^ b


def accumulating(combine):
    @triton.jit
    def kernel(x, y, initial, out, steps, AXIS: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
        kept = tl.arange(0, N if AXIS == 0 else M)
        total = tl.load(initial + kept)
        for step in range(steps):
            at = step * M * N + tile(M, N)
            total = combine(total, tl.reduce(combine(tl.load(x + at), tl.load(y + at)), AXIS, combine))
        tl.store(out + kept, total)

    return kernel


def accumulation(data, initial, steps, axis=1):
    shape = dict(zip("MN", data.shape[1:], strict=True))
    arrays = dict(x=data, y=data[::-1].copy(), initial=initial, out=np.zeros_like(initial))
    return dict(steps=steps, AXIS=axis, **arrays, **shape)


def expected(function, arguments):
    steps, axis = arguments["steps"], arguments["AXIS"]
    total = arguments["initial"]
    for terms in function(arguments["x"], arguments["y"])[:steps]:
        total = function(total, function.reduce(terms, axis, terms.dtype))
    return total


@both_vendors
@pytest.mark.parametrize(
    ("op", "function", "dtype", "shape", "axis", "num_warps"),
    [
        (combine_sum, np.add, np.float32, (4, 1024), 1, 4),
        (combine_sum, np.add, np.float64, (32, 64), 0, 2),
        (combine_sum, np.add, np.int8, (2, 16), 1, 4),
        (combine_product, np.multiply, np.int32, (8, 64), 1, 1),
        (combine_max, np.maximum, np.int64, (64, 16), 0, 8),
        (combine_max, np.maximum, np.uint32, (1, 2048), 1, 4),
        (combine_min, np.minimum, np.int16, (16, 128), 1, 4),
        (combine_min, np.minimum, np.uint32, (16, 32), 0, 4),
        (combine_and, np.bitwise_and, np.int32, (4, 256), 1, 2),
        (combine_xor, np.bitwise_xor, np.uint8, (4, 512), 1, 4),
    ],
)
def test_each_combiner_gives_numpys_numbers(op, function, dtype, shape, axis, num_warps, target):
    data, initial = (whole(*size, dtype=np.int64) | 1 for size in ((3, *shape), (shape[1 - axis],)))
    for steps in (0, 3):
        arguments = accumulation(data.astype(dtype), initial.astype(dtype), steps, axis)
        trial = run(accumulating(op), arguments, target, num_warps=num_warps)
        assert NAME in trial.rewrites
        np.testing.assert_array_equal(trial.out, expected(function, arguments))


@pytest.mark.once
@both_vendors
@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize(
    ("op", "function"),
    [
        (combine_sum, np.add),
        (combine_max, np.fmax),
        (combine_min, np.fmin),
        (combine_max_or_nan, np.maximum),
    ],
)
def test_zeros_infinities_and_nans_survive(op, function, steps, target):
    special = np.float32([-0.0, np.nan, -np.inf, np.inf, np.nan, 1, 1, -1])
    data = np.tile(special[None, :, None], (2, 1, 256))
    data[0, 4, 77], data[1, 5, 200] = 5, np.nan
    arguments = accumulation(data, special, steps)
    trial = run(accumulating(op), arguments, target)
    assert NAME in trial.rewrites
    np.testing.assert_array_equal(trial.out, expected(function, arguments))
    assert np.signbit(trial.out[0])


@pytest.mark.parametrize(("op", "dtype"), [(combine_product, np.float32), (combine_sum, np.float16)])
def test_partials_that_could_overflow_are_not_carried(op, dtype):
    arguments = accumulation(np.ones((2, 4, 256), dtype), np.ones(4, dtype), 2)
    assert not run(accumulating(op), arguments, "cuda:90").rewrites


@both_vendors
def test_kept_order_gives_stocks_bits(target):
    arguments = accumulation(normal(3, 4, 512), normal(4), 3)
    stock, ours = (
        run(accumulating(combine_sum), arguments, target, mode) for mode in ("stock", "keep-order")
    )
    assert not ours.rewrites
    assert ours.out.tobytes() == stock.out.tobytes()


@triton.jit
def update(x, out, steps, FORM: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    rows = tl.arange(0, M)
    total, other = tl.full((M,), 3, tl.float32), tl.full((M,), 1, tl.float32)
    column, scalar = tl.full((M, 1), 2, tl.float32), 5.0
    for step in range(steps):
        v = tl.load(x + step * M * N + tile(M, N))
        sums = tl.sum(v * v, 1)
        if FORM == "subtracted":
            total -= sums
        elif FORM == "among other terms":
            total = (total - 1) + (sums + 2) + tl.sum(v + 1, 1)
        elif FORM == "two totals":
            total += sums
            other = tl.maximum(other, tl.max(v * 2, 1))
        elif FORM == "kept dimension":
            column += tl.sum(v * v, 1, keep_dims=True)
        elif FORM == "scalar":
            scalar += tl.sum(v * v)
        elif FORM == "nested":
            for inner in range(step):
                total += tl.sum(v * inner, 1)
        elif FORM == "beside a store":
            total += sums
            tl.store(x + step * M * N + tile(M, N), v + 1)
        elif FORM == "of a dot":
            half = v.to(tl.float16)
            total += tl.sum(tl.dot(half, tl.trans(half)), 1)
        elif FORM == "total subtracted":
            total = sums - total
        elif FORM == "subtracted later":
            total = other - (total + sums)
        elif FORM == "scaled":
            total = total * 2 + sums
        elif FORM == "doubled":
            total = total + sums + total
        elif FORM == "other combiner":
            total = tl.maximum(total, sums)
        elif FORM == "total seen before":
            other = other * total
            total += sums
        elif FORM == "total seen after":
            total += sums
            other -= total
        elif FORM == "term seen":
            total += sums
            other = sums
        elif FORM == "swapped":
            total, other = other + sums, total
        elif FORM == "conditional" and step > 0:
            total += sums
    tl.store(out + rows, total + 2 * other + total * scalar + column.reshape(M))


DEFERRED = [
    "subtracted", "two totals", "kept dimension", "scalar", "nested", "beside a store",
    "of a dot",
]  # fmt: skip
LEFT = [
    "total subtracted", "subtracted later", "scaled", "doubled", "other combiner", "total seen before",
    "total seen after", "term seen", "swapped", "conditional", "among other terms",
]  # fmt: skip


def assert_as_stock(form, target, mode):
    arguments = dict(x=whole(3, 32, 64), out=np.zeros(32, np.float32), steps=3, FORM=form, M=32, N=64)
    stock, ours = (run(update, arguments, target, side) for side in ("stock", mode))
    np.testing.assert_allclose(ours.out, stock.out, 1e-6)
    return ours


@both_vendors
@pytest.mark.parametrize("form", DEFERRED)
def test_forms_of_accumulation(form, target):
    assert NAME in assert_as_stock(form, target, "cheapest").rewrites
    assert_as_stock(form, target, "random")


@pytest.mark.once
@pytest.mark.parametrize("form", LEFT)
def test_other_updates_are_left_alone(form):
    assert not assert_as_stock(form, "cuda:90", "cheapest").rewrites


@triton.jit
def online_softmax(x, out, steps, FORM: tl.constexpr, M: tl.constexpr, N: tl.constexpr):
    peak, total = tl.full((M,), -float("inf"), tl.float32), tl.full((M,), 1, tl.float32)
    for step in range(steps):
        v = tl.load(x + step * M * N + tile(M, N))
        if FORM == "of a dot":
            v = tl.dot(v.to(tl.float16), tl.trans(v).to(tl.float16)) / 256
        new = tl.maximum(peak, tl.max(v, 1))
        shift = new
        if FORM == "masked if equal":
            shift = tl.where(new == -float("inf"), 0, new)
        elif FORM == "masked unless greater":
            shift = tl.where(new > -float("inf"), new, 0)
        elif FORM == "masked otherwise":
            shift = tl.where(new > 0, new, 0)
        elif FORM == "no maximum":
            shift = tl.maximum(new * 0.5, 1)
        factor = tl.exp(shift - peak if FORM == "growing" else peak - shift)
        terms = tl.sum(tl.exp(v - shift[:, None]), 1)
        total = (total + terms) * factor if FORM == "scaled last" else total * factor + terms
        peak = new
    tl.store(out + tl.arange(0, M), total)


@triton.jit
def online_softmax_of_a_row(x, out, steps, N: tl.constexpr):
    peak, total = -float("inf"), 0.0
    for step in range(steps):
        v = tl.load(x + step * N + tl.arange(0, N))
        new = tl.maximum(peak, tl.max(v))
        total = total * tl.exp(peak - new) + tl.sum(tl.exp(v - new))
        peak = new
    tl.store(out, total)


RESCALED = ["plain", "of a dot", "masked if equal", "masked unless greater"]


@pytest.mark.once
@both_vendors
@pytest.mark.parametrize("form", [*RESCALED, "masked otherwise", "no maximum", "growing", "scaled last"])
def test_a_sum_that_is_only_rescaled_is_deferred(form, target):
    x = normal(3, 16, 256) * 4
    if form != "of a dot":
        x[0, 1], x[:, 2], x[1, 3, 7], x[2, 4, 9] = -np.inf, -np.inf, np.inf, np.nan
    for steps, mode in [(0, "cheapest"), (3, "cheapest"), (3, "random")]:
        arguments = dict(x=x, out=np.zeros(16, np.float32), steps=steps, FORM=form, M=16, N=256)
        stock, ours = (run(online_softmax, arguments, target, side) for side in ("stock", mode))
        np.testing.assert_allclose(ours.out, stock.out, 1e-4)
        assert mode == "random" or (NAME in ours.rewrites) == (form in RESCALED)


@both_vendors
def test_a_rescaled_scalar_is_deferred(target):
    x = normal(4, 1024)
    trial = run(online_softmax_of_a_row, dict(x=x, out=np.zeros(1, np.float32), steps=4, N=1024), target)
    assert NAME in trial.rewrites
    np.testing.assert_allclose(trial.out, np.exp(x - x.max()).sum(), 1e-5)


@both_vendors
def test_only_amd_is_told_not_to_unroll_the_loop(target, monkeypatch):
    always_ours(monkeypatch)
    arguments = accumulation(normal(3, 4, 1024), normal(4), 3)
    trial = run(accumulating(combine_sum), arguments, target)
    assert NAME in trial.rewrites and ("runtimeDisable = true" in trial.ttgir) == target.startswith("hip")
