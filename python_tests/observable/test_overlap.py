"""Elements and arrays are taken not to overlap only where that is proved."""

import types

import numpy as np
import pytest
import triton
import triton.language as tl

from examples.modes import layouts
from support.against_stock import both_vendors, run, whole
from support.guard import always_ours
from support.stage_passes import watch
from triton_ext import simt

both_modes = pytest.mark.parametrize("mode", ["cheapest", "random"])


@pytest.fixture(autouse=True)
def no_guard(monkeypatch):
    always_ours(monkeypatch)


@triton.jit
def normalise_into_slots(x, slots, cache, EXCHANGE: tl.constexpr):
    r, c = tl.arange(0, 4), tl.arange(0, 1024)[None, :]
    values = tl.load(x + r[:, None] * 1024 + c)
    at, values = cache + tl.load(slots + r)[:, None] * 1024 + c, values - tl.max(values, 1)[:, None]
    if EXCHANGE:
        tl.atomic_xchg(at, values)
    else:
        tl.store(at, values)


@both_modes
@pytest.mark.parametrize(
    ("target", "exchange"), [("cuda:90", False), ("cuda:90", True), ("hip:gfx942", False)]
)
def test_the_last_row_wins_a_repeated_slot(exchange, mode, target):
    x = whole(4, 1024, dtype=np.int32)
    arguments = dict(x=x, slots=np.array([0, 1, 1, 2], np.int32), cache=x[:3] * 0, EXCHANGE=exchange)
    cache = run(normalise_into_slots, arguments, target, mode)["cache"]
    np.testing.assert_array_equal(cache, (x - x.max(1, keepdims=True))[[0, 2, 3]])


@triton.jit
def centre_in_place(x, stride, C: tl.constexpr):
    at = x + tl.arange(0, 8)[:, None] * stride + tl.arange(0, C)[None, :]
    values = tl.load(at)
    tl.store(at, 2 * values - tl.max(values, 1)[:, None])


@both_modes
@pytest.mark.parametrize("disjoint", ["", "centre"])
@pytest.mark.parametrize(("target", "cols"), [("cuda:90", 256), ("hip:gfx942", 512)])
def test_an_expanded_row_is_updated_once(target, cols, disjoint, mode, monkeypatch):
    monkeypatch.setenv("TRITON_EXT_DISJOINT", disjoint)
    x = whole(cols)
    found = run(centre_in_place, dict(x=x, stride=0, C=cols), target, mode)["x"]
    np.testing.assert_array_equal(found, 2 * x - x.max())


@triton.jit
def copy_then_centre(x, first, second):
    at = tl.arange(0, 8)[:, None] * 512 + tl.arange(0, 512)[None, :]
    values = tl.load(x + at)
    tl.store(first + at, values)
    tl.store(second + at, values - tl.max(values, 1)[:, None])


def view(array):
    tensor = types.SimpleNamespace(dtype=tl.float32, device=types.SimpleNamespace(type="cpu"))
    tensor.data_ptr, tensor.nbytes = lambda: array.ctypes.data, lambda: array.nbytes
    tensor.untyped_storage = lambda: tensor
    return tensor


def test_two_outputs_may_be_a_row_apart():
    x, out = whole(8, 512), np.zeros((9, 512), np.float32)
    with layouts("cheapest"), simt.virtual_gpu("cuda:90"):
        copy_then_centre[(1,)](view(x), view(out[:8]), view(out[1:]))
    np.testing.assert_array_equal(out, np.vstack([x[:1], x - x.max(1, keepdims=True)]))


@triton.jit
def write(out, slots, n, stride, FORM: tl.constexpr):
    r, c = tl.program_id(0) * 8 + tl.arange(0, 8)[:, None], tl.arange(0, 64)[None, :]
    mask = r < 1000
    if FORM == "rows":
        at = r * 64 + c
    elif FORM == "padded columns":
        at = c * 9 - r
    elif FORM == "narrow rows":
        at = r * 60 + c
    elif FORM == "narrow rows, masked":
        at, mask = r * 60 + c, mask & (c < 60)
    elif FORM == "narrow rows, masked too wide":
        at, mask = r * 60 + c, mask & (c < 61)
    elif FORM == "run-time length":
        at, mask = r.to(tl.int64) * n + c, mask & (c < n)
    elif FORM == "run-time length, both sides":
        at, mask = r * n + c - 5, mask & (c - 5 < n)
    elif FORM == "run-time stride":
        at, mask = r * stride + c, mask & (c < n)
    elif FORM == "digits":
        at = r % 3 + r // 3 % 5 * 3 + c * 15 + r // 15 * 960
    elif FORM == "even top digit":
        at = r % 56 * 64 + c + r // 56 * 3584
    elif FORM == "a digit short":
        at = r % 3 + c * 15 + r // 15 * 960
    elif FORM == "diagonals":
        at = r + c
    elif FORM == "cancelling":
        at = r * 64 + c - tl.arange(0, 64)[None, :]
    elif FORM == "loaded":
        at = tl.load(slots + r) * 64 + c
    tl.store(out + at, 1, mask)


DISTINCT = ["rows", "padded columns", "narrow rows, masked", "run-time length", "digits", "even top digit"]
COLLIDING = [
    "narrow rows", "narrow rows, masked too wide", "run-time length, both sides", "run-time stride",
    "a digit short", "diagonals", "cancelling", "loaded",
]  # fmt: skip


@pytest.mark.parametrize("form", DISTINCT + COLLIDING)
def test_a_store_is_free_only_if_its_addresses_are_proved_distinct(form, monkeypatch):
    calls = watch(
        monkeypatch, lambda passes: passes.replace("assign-layouts{", "assign-layouts{dump=analyse ")
    )
    with layouts("cheapest"):
        arguments = dict(out=np.zeros(4, bool), slots=np.zeros(8, np.int32), n=50, stride=70, FORM=form)
        simt.compile_kernel(write, arguments, "cuda:90")
    assert any("pinned as observable" in report.get("dump", "") for _, report in calls) == (form in COLLIDING)


@triton.jit
def raise_chunks(x, STEP: tl.constexpr):
    at = tl.arange(0, 32)[:, None] * 4096 + tl.arange(0, 64)[None, :]
    for step in range(8):
        chunk = x + step * STEP + at
        values = tl.load(chunk)
        tl.store(chunk, values + tl.max(values, 0)[None, :])


@both_vendors
@both_modes
@pytest.mark.parametrize("disjoint", ["", "raise"])
@pytest.mark.parametrize("step", [64, 48])
def test_a_loops_tiles_may_overlap_those_of_the_next_iteration(step, disjoint, mode, target, monkeypatch):
    monkeypatch.setenv("TRITON_EXT_DISJOINT", disjoint)
    arguments, races = dict(x=whole(32, 4096), STEP=step), [{}, {}]
    for side, found in zip(("stock", mode), races, strict=True):
        with layouts(side):
            program = simt.compile_kernel(raise_chunks, arguments, target)
        simt.execute(program, (1,), arguments | {"x": arguments["x"].copy()}, races=found)
    assert races[1].keys() <= races[0].keys()
