"""A loop runs without its ordering barriers only where its arrays do not overlap."""

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.kernels.arrays import map_arrays
from examples.modes import layouts
from fetch.trial import compile_pair
from support.against_stock import whole
from support.guard import always_ours
from triton_ext import host, simt
from triton_ext.compiler import fetching
from triton_ext.core import library

STEPS, SIZE, PARTS = 6, 128, 4
LENGTH = STEPS * SIZE


@triton.jit
def merge_parts(parts, scales, totals, peaks, steps, stride, SIZE: tl.constexpr, PARTS: tl.constexpr):
    """Stock reduces across warps, and the barriers of that order the loads and the stores. Ours does not."""
    index = tl.arange(0, SIZE)
    for step in range(steps):
        tile = tl.load(parts + (step * PARTS + tl.arange(0, PARTS)[None, :]) * SIZE + index[:, None])
        total = tl.sum(tile, 1) * tl.load(scales + step * SIZE + index)
        tl.store(totals + step * stride + index, total % 4)
        tl.store(peaks + step * SIZE + index, tl.max(tile, 1))


def arguments_for(**changes):
    arena = whole(6 * LENGTH)
    arrays = {
        "parts": whole(PARTS * LENGTH, seed=1),
        "scales": arena,
        "totals": arena,
        "peaks": whole(LENGTH),
    }
    return arrays | {"steps": STEPS, "stride": SIZE, "SIZE": SIZE, "PARTS": PARTS} | changes


@pytest.fixture(scope="module")
def pair():
    def overrule(monkeypatch):
        always_ours(monkeypatch)
        # A loop that fetches ahead has barriers of its own.
        monkeypatch.setattr(fetching, "_select_fetching", lambda *_: None)

    return compile_pair(merge_parts, arguments_for(), "cuda:90", overrule)


def barriers_of(pair, shift, **changes):
    """Assert that ours gives stock's bits without a race. `totals` starts `shift` elements after `scales`."""
    sides = [map_arrays(arguments_for(**changes), np.copy) for _ in range(2)]
    offsets = {"scales": 8 * LENGTH, "totals": 8 * LENGTH + 4 * shift}
    simt.execute(pair.stock, (1,), sides[0], races={}, offsets=offsets)
    counts = simt.execute(pair.ours, (1,), sides[1], offsets=offsets)
    assert sides[0]["totals"].tobytes() == sides[1]["totals"].tobytes()
    return counts.barriers


@pytest.mark.once
@pytest.mark.parametrize(
    ("shift", "changes", "drops"),
    [
        pytest.param(LENGTH, {}, True, id="arrays that touch"),
        pytest.param(-SIZE, {"stride": -SIZE}, True, id="writes that run away"),
        pytest.param(LENGTH - 16, {}, False, id="the last elements shared"),
        pytest.param(LENGTH, {"stride": 0}, False, id="one output over and over"),
        pytest.param(LENGTH, {"stride": -SIZE}, False, id="writes that come to meet the reads"),
    ],
)
def test_only_arrays_that_overlap_get_the_barriers(pair, shift, changes, drops):
    assert "drop-barriers" in pair.rewrites
    assert (barriers_of(pair, shift, **changes) < barriers_of(pair, 0)) == drops


@triton.jit
def announce(data, flags, n, HOW: tl.constexpr):
    col = tl.arange(0, 256)
    for row in range(n):
        tl.store(data + row * 256 + col, col, cache_modifier=".wt" if HOW == "written through" else "")
        tl.debug_barrier()
        if HOW == "atomic":
            tl.atomic_add(flags + row, 1, sem="relaxed")
        else:
            tl.store(flags + row, 1)


@pytest.mark.parametrize("how", ["plain", "written through", "atomic"])
def test_a_barrier_between_data_and_its_flag_stays(how):
    arguments = {"data": np.zeros(256, np.int32), "flags": np.zeros(1, np.int32), "n": 8, "HOW": how}
    with layouts("stock"):
        ttgir = simt.compile_kernel(announce, arguments, "cuda:90").ttgir
    before = host.generic_form(host.parse(ttgir, host.new_context()))
    assert bool(library.run(before, "drop-barriers", host.RELEASE).module) == (how == "plain")
