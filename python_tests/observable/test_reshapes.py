"""Reshapes that may reorder, where a kept tree or stock's bits make them permute as in stock."""

import numpy as np
import pytest
import triton
import triton.language as tl

from support.against_stock import both_vendors, normal
from support.guard import always_ours
from triton_ext import simt
from triton_ext.measure.modes import layouts

ROWS, COLUMNS = 4, 32


@triton.jit
def weighted_mean(mean_a, weight_a, mean_b, weight_b):
    # Two empty states give NaN, so this combiner keeps stock's tree.
    weight = weight_a + weight_b
    return (mean_a * weight_a + mean_b * weight_b) / weight, weight


@triton.jit
def mean_of_tile(x, w, turned, out, R: tl.constexpr, C: tl.constexpr, SQUARES_FLAT: tl.constexpr):
    r, c = tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
    values, weights = tl.load(x + r * C + c) * 2, tl.load(w + r * C + c)
    tl.store(turned + c * R + r, values + weights)
    if SQUARES_FLAT:
        values, weights = tl.ravel(values, can_reorder=True), tl.ravel(weights, can_reorder=True)
    mean, _ = tl.reduce((values, weights * weights), None, weighted_mean)
    tl.store(out, mean)


@both_vendors
@pytest.mark.parametrize("squares_flat", [False, True], ids=["convert before", "convert after"])
def test_values_stay_with_their_weights_under_a_kept_tree(squares_flat, target, monkeypatch):
    always_ours(monkeypatch)
    x, w = normal(ROWS, COLUMNS), np.abs(normal(ROWS, COLUMNS, seed=1)) + 1
    arguments = dict(x=x, w=w, turned=x.copy(), out=normal(1), R=ROWS, C=COLUMNS, SQUARES_FLAT=squares_flat)
    for seed in range(12):
        with layouts("random", seed):
            simt.launch(mean_of_tile, (1,), arguments, target, num_warps=1)
        np.testing.assert_allclose(arguments["out"], np.average(x * 2, weights=w * w), atol=1e-5)
