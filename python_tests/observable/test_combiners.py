"""Combiners are told apart by what they compute, and one that is not known keeps stock's tree."""

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

from examples import modes
from support.against_stock import both_vendors, normal, run
from support.buffer_kernels import compile_with_report
from support.combining import why_unknown
from support.guard import always_ours
from triton_ext import simt
from triton_ext.report import wording


@triton.jit
def sum_by_negation(a, b):
    return a - (-b)


@triton.jit
def max_by_select(a, b):
    return tl.where(b < a, a, b)


@triton.jit
def max_by_branch(a, b):
    peak = b
    if a >= b:
        peak = a
    return peak


@triton.jit
def largest_magnitude(a, b):
    return tl.maximum(tl.abs(a), tl.abs(b))


@triton.jit
def either_event(a, b):
    return a + b - a * b


@triton.jit
def sum_and_min(total_a, least_a, total_b, least_b):
    return total_b + total_a, tl.minimum(least_a, least_b)


@triton.jit
def last_peak(at_a, key_a, at_b, key_b):
    takes_b = (key_b > key_a) | ((key_b >= key_a) & (at_b > at_a))
    return tl.where(takes_b, at_b, at_a), tl.where(takes_b, key_b, key_a)


@triton.jit
def count_of_peaks(peak_a, count_a, peak_b, count_b):
    peak = tl.maximum(peak_a, peak_b)
    return peak, tl.where(peak_a == peak, count_a, 0) + tl.where(peak_b == peak, count_b, 0)


@triton.jit
def softmax(peak_a, sum_a, peak_b, sum_b):
    peak = tl.maximum(peak_a, peak_b)
    shift = tl.where(peak == float("-inf"), 0.0, peak)
    return peak, sum_a * tl.exp2(peak_a - shift) + sum_b * tl.exp2(peak_b - shift)


@triton.jit
def welford(mean_a, m2_a, weight_a, mean_b, m2_b, weight_b):
    gap, weight = mean_b - mean_a, weight_a + weight_b
    share = tl.where(weight == 0.0, 0.0, weight_b / weight)
    return mean_a + gap * share, m2_a + m2_b + gap * gap * weight_a * share, weight


@triton.jit
def welford_by_counts(count_a, mean_a, m2_a, count_b, mean_b, m2_b):
    count = count_a + count_b
    mean = (count_a * mean_a + count_b * mean_b) / tl.maximum(count, 1)
    off_a, off_b = mean_a - mean, mean_b - mean
    return count, mean, m2_a + count_a * off_a * off_a + m2_b + count_b * off_b * off_b


@triton.jit
def recurrence(gate_a, state_a, gate_b, state_b):
    return gate_a * gate_b, state_a * gate_b + state_b


@triton.jit
def log_recurrence(decay_a, state_a, decay_b, state_b):
    return decay_a + decay_b, state_a * libdevice.exp(decay_b) + state_b


@triton.jit
def segmented_sum(starts_a, total_a, starts_b, total_b):
    return tl.maximum(starts_a, starts_b), tl.where(starts_b > 0, total_b, total_a + total_b)


@triton.jit
def last_nonzero(a, b):
    return tl.where(b != 0, b, a)


@triton.jit
def any_peak(key_a, at_a, key_b, at_b):
    return tl.where(key_a > key_b, key_a, key_b), tl.where(key_a > key_b, at_a, at_b)


@triton.jit
def mean_of_two(a, b):
    return (a + b) * 0.5


@triton.jit
def saturating_sum(a, b):
    return tl.minimum(a + b, 1e30)


@triton.jit
def sum_with_sentinel(a, b):
    return tl.where(a == 12345, b, a + b)


@triton.jit
def left_nan_wins(a, b):
    return tl.where((a != a) | (b != b), a, tl.maximum(a, b))


@triton.jit
def peak_in_halves(a, b):
    return tl.where(a.to(tl.float16) > b.to(tl.float16), a, b)


@triton.jit
def unguarded_softmax(peak_a, sum_a, peak_b, sum_b):
    peak = tl.maximum(peak_a, peak_b)
    return peak, sum_a * tl.exp(peak_a - peak) + sum_b * tl.exp(peak_b - peak)


@triton.jit
def textbook_welford(mean_a, m2_a, weight_a, mean_b, m2_b, weight_b):
    gap, weight = mean_b - mean_a, weight_a + weight_b
    share = weight_b / weight
    return mean_a + gap * share, m2_a + m2_b + gap * gap * weight_a * share, weight


@triton.jit
def welford_with_epsilon(mean_a, m2_a, weight_a, mean_b, m2_b, weight_b):
    gap, weight = mean_b - mean_a, weight_a + weight_b
    share = weight_b / (weight + 1e-12)
    return mean_a + gap * share, m2_a + m2_b + gap * gap * weight_a * share, weight


@triton.jit
def welford_up_to_a_size(mean_a, m2_a, weight_a, mean_b, m2_b, weight_b):
    mean, m2, weight = welford(mean_a, m2_a, weight_a, mean_b, m2_b, weight_b)
    return tl.where(weight == 100.0, mean_a, mean), m2, weight


@triton.jit
def log_sum(a, b):
    return tl.log(tl.exp(a) + tl.exp(b))


@pytest.mark.parametrize(
    ("combiner", "types"),
    [
        (sum_by_negation, "f"), (sum_by_negation, "i"), (max_by_select, "f"), (max_by_select, "u"),
        (max_by_branch, "f"), (largest_magnitude, "f"), (either_event, "f"), (sum_and_min, "fi"),
        (last_peak, "if"), (count_of_peaks, "fi"), (softmax, "ff"), (welford, "fff"),
        (welford_by_counts, "iff"), (tl.standard._argmax_combine_tie_break_left, "fi"),
        (tl.standard._argmin_combine_tie_break_left, "ui"), (tl.standard._xor_combine, "i"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("scan", [False, True])
def test_a_lawful_combiner_is_free_however_it_is_spelled(combiner, types, scan):
    assert why_unknown(combiner, types, scan) is None


@pytest.mark.parametrize(
    ("combiner", "types"),
    [(recurrence, "ff"), (recurrence, "ii"), (log_recurrence, "ff"), (segmented_sum, "if"),
     (last_nonzero, "i"), (any_peak, "fi")],
)  # fmt: skip
def test_a_combiner_that_does_not_commute_is_free_in_a_scan_alone(combiner, types):
    assert why_unknown(combiner, types, scan=True) is None
    assert "swapped" in why_unknown(combiner, types, scan=False)


@pytest.mark.parametrize(
    ("combiner", "types", "reason"),
    [
        (mean_of_two, "f", "regrouped"),
        (saturating_sum, "f", "compares values that it has computed"),
        (sum_with_sentinel, "i", "compares values that it has computed"),
        (left_nan_wins, "f", "swapped"),
        (peak_in_halves, "f", "compares values that it has computed"),
        (unguarded_softmax, "ff", "regrouped"),
        (textbook_welford, "fff", "cannot merge two empty states"),
        (welford_with_epsilon, "fff", "is not Welford's merge"),
        (welford_up_to_a_size, "fff", "is not Welford's merge"),
        (welford_by_counts, "fff", "is not Welford's merge"),
        (log_sum, "f", "'math.log'"),
    ],
)
def test_any_other_keeps_stocks_tree(combiner, types, reason):
    assert reason in why_unknown(combiner, types, scan=False)


@triton.jit
def variance(x, out, rows, cols, R: tl.constexpr, C: tl.constexpr, AXIS: tl.constexpr):
    r, c = tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
    inside = (r < rows) & (c < cols)
    values = tl.load(x + r * cols + c, inside, 0.0)
    _, m2, weight = tl.reduce((values, tl.zeros_like(values), inside.to(tl.float32)), AXIS, textbook_welford)
    kept = tl.arange(0, C if AXIS == 0 else R)
    tl.store(out + kept, m2 / weight, kept < (cols if AXIS == 0 else rows))


def variance_arguments(shape, tile, axis):
    sizes = dict(rows=shape[0], cols=shape[1], R=tile[0], C=tile[1], AXIS=axis)
    return dict(x=normal(*shape), out=np.zeros(shape[1 - axis], np.float32), **sizes)


@both_vendors
@pytest.mark.parametrize("mode", ["cheapest", "random"])
@pytest.mark.parametrize(("shape", "tile", "axis"), [((56, 64), (64, 64), 0), ((4, 385), (4, 512), 1)])
def test_textbook_welford_pairs_no_padding_that_stock_does_not(shape, tile, axis, mode, target, monkeypatch):
    always_ours(monkeypatch)
    arguments = variance_arguments(shape, tile, axis)
    stock, ours = (run(variance, arguments, target, side)["out"] for side in ("stock", mode))
    np.testing.assert_allclose(ours, stock, rtol=1e-5)
    if np.isfinite(stock).all():
        np.testing.assert_allclose(ours, arguments["x"].var(axis), rtol=1e-4)


@triton.jit
def one_hot_of_peak(x, out, R: tl.constexpr, C: tl.constexpr):
    c = tl.arange(0, C)[None, :]
    at = tl.arange(0, R)[:, None] * C + c
    peak = tl.argmax(tl.load(x + at), 1, tie_break_left=False)
    tl.store(out + at, (c == peak[:, None]).to(tl.float32))


@both_vendors
@pytest.mark.parametrize("mode", ["cheapest", "random"])
def test_a_one_hot_of_a_tied_argmax_is_stocks(mode, target, monkeypatch):
    always_ours(monkeypatch)
    x = np.minimum(-np.abs(np.arange(1024) - np.array([[50], [300], [580], [950]])), -8).astype(np.float32)
    arguments = dict(x=x, out=np.zeros_like(x), R=4, C=1024)
    stock, ours = (run(one_hot_of_peak, arguments, target, side)["out"] for side in ("stock", mode))
    np.testing.assert_array_equal(ours, stock)
    assert (x[ours == 1] == -8).all() and ours.any()


@triton.jit
def moments_beside_sums(x, y, out, GUARDED: tl.constexpr):
    r, c = tl.arange(0, 128), tl.arange(0, 4)[None, :]
    values = tl.load(x + r[:, None] + c * 128)
    states = values, tl.zeros_like(values), tl.full((128, 4), 1, tl.float32)
    _, m2, _ = tl.reduce(states, 1, welford) if GUARDED else tl.reduce(states, 1, textbook_welford)
    tl.store(out + r, m2 + tl.max(tl.load(y + r[:, None] + tl.arange(0, 8)[None, :] * 128), 1))


def barriers(arguments, mode):
    with modes.layouts(mode):
        return simt.launch(moments_beside_sums, (1,), arguments, "cuda:90").barriers


def test_the_rest_of_such_a_kernel_is_still_optimised_and_explain_says_what_is_not(monkeypatch):
    always_ours(monkeypatch)
    arguments = dict(x=normal(4, 128), y=normal(8, 128), out=normal(128), GUARDED=False)
    layouts = compile_with_report(moments_beside_sums, arguments, "cuda:90")[1]["layouts"]
    assert layouts["solutions"][-1]["keeps_stock"] is None
    assert barriers(arguments, "cheapest") < barriers(arguments, "stock")
    (line,) = wording.kept_trees(layouts)
    assert "test_combiners.py" in line and line.endswith("tree: its combiner cannot merge two empty states")
    guarded = compile_with_report(moments_beside_sums, arguments | {"GUARDED": True}, "cuda:90")[1]
    assert wording.kept_trees(guarded["layouts"]) == []
