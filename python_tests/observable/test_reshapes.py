"""Reshapes that may reorder, where a kept tree or stock's bits make them permute as in stock."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from support.against_stock import both_vendors, normal
from support.guard import always_ours
from triton_ext import simt

ROWS, COLUMNS = 8, 32


@triton.jit
def weighted_mean(mean_a, weight_a, mean_b, weight_b):
    # Two empty states give NaN, so this combiner keeps stock's tree.
    weight = weight_a + weight_b
    return (mean_a * weight_a + mean_b * weight_b) / weight, weight


@triton.jit
def converts_before(x, w, side, out, R: tl.constexpr, C: tl.constexpr):
    r, c = tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
    values, weights = tl.load(x + r * C + c) * 2, tl.load(w + r * C + c)
    tl.store(side + c * R + r, values + weights)
    mean, _ = tl.reduce((values, weights * weights), None, weighted_mean)
    tl.store(out, mean)


@triton.jit
def converts_after(x, w, side, out, R: tl.constexpr, C: tl.constexpr):
    at = tl.arange(0, R)[:, None] * C + tl.arange(0, C)[None, :]
    values = tl.ravel(tl.load(x + at), can_reorder=True)
    weights = tl.ravel(tl.load(w + at), can_reorder=True)
    values, weights = values * 2, weights * weights
    tl.store(side, tl.sum(tl.sum(tl.reshape(weights, (C, R)), 1)))
    mean, _ = tl.reduce((values, weights), 0, weighted_mean)
    tl.store(out, mean)


@both_vendors
@pytest.mark.parametrize("kernel", [converts_before, converts_after], ids=lambda kernel: kernel.__name__)
def test_values_stay_with_their_weights_under_a_kept_tree(kernel, target, monkeypatch):
    always_ours(monkeypatch)
    x, w = normal(ROWS, COLUMNS), np.abs(normal(ROWS, COLUMNS, seed=1)) + 1
    arguments = dict(x=x, w=w, side=x.copy(), out=normal(1), R=ROWS, C=COLUMNS)
    for seed in range(8):
        with layouts("random", seed):
            simt.launch(kernel, (1,), arguments, target, num_warps=1)
        np.testing.assert_allclose(arguments["out"], np.average(x * 2, weights=w * w), atol=1e-5)
