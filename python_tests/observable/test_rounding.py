"""Rounding may change, but not where a kernel compares it or lets it cancel."""

import numpy as np
import pytest
import triton
import triton.language as tl

from restructure.trial import run
from support.against_stock import both_vendors, normal
from support.guard import always_ours


@pytest.fixture(autouse=True)
def no_guard(monkeypatch):
    always_ours(monkeypatch)


@triton.jit
def net_sum(credit, debit, out, n, IN_TURN: tl.constexpr, B: tl.constexpr):
    total = 0.0
    for start in range(0, n, B):
        at = start + tl.arange(0, B)
        gains, losses = tl.sum(tl.load(credit + at)), tl.sum(tl.load(debit + at))
        total = (total + gains) - losses if IN_TURN else total + (gains - losses)
    tl.store(out, total)


@both_vendors
@pytest.mark.parametrize("in_turn", [False, True])
def test_sums_that_cancel_in_each_iteration_still_do(in_turn, target):
    credit = np.random.default_rng(0).integers(20000, 60000, (64, 256)).astype(np.float32)
    credit[:, ::2] -= 19000
    debit = credit[:, ::-1].copy()
    debit[0, 5] -= 3
    arguments = dict(credit=credit, debit=debit, out=normal(1), n=credit.size, IN_TURN=in_turn, B=256)
    trial = run(net_sum, arguments, target)
    assert trial.out[0] == 3 and not trial.rewrites


@triton.jit
def shortfall(x, out, n, SEEN: tl.constexpr, B: tl.constexpr):
    total = 0.0
    for start in range(0, n, B):
        total += tl.sum(tl.load(x + start + tl.arange(0, B)))
    running, peak = 0.0, 0.0
    for start in range(0, n, B):
        running += tl.sum(tl.load(x + start + tl.arange(0, B)))
        if SEEN:
            peak = tl.maximum(peak, running)
    tl.store(out, total - (peak if SEEN else running))


@both_vendors
@pytest.mark.parametrize("seen", [False, True])
def test_equivalent_reduces_leave_their_loops_together_or_not_at_all(seen, target):
    trial = run(shortfall, dict(x=np.abs(normal(8192)), out=normal(1), n=8192, SEEN=seen, B=512), target)
    assert trial.out[0] == 0
    assert trial.rewrites == (set() if seen else {"defer-reduces"})


@triton.jit
def difference_of_sums(x, y, out, wide, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)
    at = r[:, None] * C + tl.arange(0, C)[None, :]
    first, second = tl.load(x + at), tl.load(y + at)
    tl.store(wide + at, second - tl.max(second, 0)[None, :])
    tl.store(out + r, tl.sum(first, 1) - tl.sum(second, 1))


@both_vendors
@pytest.mark.parametrize("mode", ["cheapest", "random"])
def test_one_sum_written_twice_has_one_rounding(mode, target):
    x = normal(32, 128)
    arguments = dict(x=x, y=x.copy(), out=normal(32), wide=x.copy(), R=32, C=128)
    assert not run(difference_of_sums, arguments, target, mode).out.any()
