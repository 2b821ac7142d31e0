"""The verdict asks for the truth wherever stock has it, and each of its checks can fail."""

import types

import numpy as np
import pytest

from fuzz import trial
from fuzz.assembly import COUNTED
from fuzz.generator import Kernel
from fuzz.terms import NotOneHot, Terms, not_close
from fuzz.verdict import Run, judge
from triton_ext import simt

RIGHT, FIRST_WRONG, LAST_WRONG, BOTH_WRONG = [1, 2], [0, 2], [1, 0], [0, 0]


def run(out=RIGHT, error=None, races=(), volatile=0, code=""):
    program = types.SimpleNamespace(ttgir=code, llir=code)
    return Run(program, {"out": np.array(out)}, dict.fromkeys(races, "a race"), {"out": volatile}, error)


def verdict(ours, stock, **terms):
    kernel = Kernel("", {}, 1, 4, {"out"} if ours.races else set(), False, False, terms=Terms(**terms))
    return judge(kernel, ours, stock if callable(stock) else lambda: stock, lambda: {"out": np.array(RIGHT)})


def test_right_numbers_need_no_code_from_stock():
    assert verdict(run(), lambda: pytest.fail("stock was compiled"), fallible={"out"}) is None


def test_an_array_must_be_right_if_stocks_is():
    assert verdict(run(FIRST_WRONG), run(LAST_WRONG), fallible={"out"}) == "stock is wrong too"
    with pytest.raises(AssertionError, match="stock is right there"):
        verdict(run(FIRST_WRONG), run(), fallible={"out"})


def test_an_element_must_be_right_if_stocks_is():
    terms = dict(fallible={"out"}, by_element={"out"})
    assert verdict(run(FIRST_WRONG), run(BOTH_WRONG), **terms) == "stock is wrong too"
    with pytest.raises(AssertionError, match="1 wrong in `out`; element 1"):
        verdict(run(BOTH_WRONG), run(FIRST_WRONG), **terms)


def test_stock_excuses_nothing_that_is_promised():
    with pytest.raises(AssertionError, match="as in NumPy"):
        verdict(run(FIRST_WRONG), run(FIRST_WRONG), fallible={"another"})


def test_a_fault_is_excused_only_where_stock_may_have_it_and_does():
    faulty = run(error=simt.BadAccess("misaligned"))
    assert verdict(faulty, faulty, fallible={"out"}) == "stock faults too"
    for stock, fallible in [(run(), {"out"}), (None, {"out"}), (faulty, set())]:
        with pytest.raises(simt.BadAccess):
            verdict(faulty, stock, fallible=fallible)


def test_a_kinds_race_is_a_failure_only_if_stock_runs_without_it():
    racy = run(races=["out"])
    assert verdict(racy, racy, fallible={"out"}) == "stock races too"
    assert verdict(racy, None, fallible={"out"}) == "stock gives no numbers"
    with pytest.raises(simt.Race, match="stock does not"):
        verdict(racy, run(), fallible={"out"})


def test_effects_run_once_and_in_no_more_threads_than_under_stock():
    once, twice = run(volatile=8, code=COUNTED.ptx), run(code=COUNTED.ptx * 2)
    assert verdict(once, once, effects={COUNTED.ptx}) is None
    with pytest.raises(AssertionError, match="2 ops have"):
        verdict(twice, twice, effects={COUNTED.ptx})
    with pytest.raises(AssertionError, match="assembly 2 times"):
        verdict(twice, once)
    with pytest.raises(AssertionError, match="16 volatile bytes"):
        verdict(run(volatile=16), once)


def test_any_rounding_is_close_and_nan_is_not():
    assert not_close(np.array([1.00001, 1.1, np.nan]), np.ones(3)).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("line", "is_wrong"),
    [([1, 0, 0], False), ([0, 1, 0], False), ([0, 0, 1], True), ([1, 1, 0], True), ([0, 0, 0], True)],
)
def test_a_one_hot_has_one_one_at_any_of_the_ties(line, is_wrong):
    wrong = NotOneHot(np.arange(6).reshape(2, 3), 1)(np.array([*line, 0, 0, 1]), np.array([1, 1, 0, 0, 0, 1]))
    assert wrong.tolist() == [is_wrong] * 3 + [False] * 3


def stocks_run(line, **terms):
    """Run one warp on an array under two names. Return the kernel too."""
    source = f"@triton.jit\ndef kernel(x, y):\n    i = tl.arange(0, 32)\n    {line}\n"
    array = np.arange(64, dtype=np.int32)
    kernel = Kernel(source, {"x": array, "y": array}, 1, 1, set(), False, False, terms=Terms(**terms))
    return trial.run_on_executor(kernel, trial.compile_generated(kernel, 0, "cuda:90", "stock")), kernel


@pytest.mark.parametrize("write", ["store", "atomic_xchg"])
@pytest.mark.parametrize(("offsets", "collides"), [("i", False), ("i % 16", True)])
def test_lanes_that_write_one_address_collide(write, offsets, collides):
    found, _ = stocks_run(f"tl.{write}(y + {offsets}, i)", colliding={"y"})
    assert bool(found.races) == collides


def test_an_argument_points_into_anothers_array():
    found, kernel = stocks_run("tl.store(y + i, tl.load(x + i))", offsets={"y": 32})
    assert found.arrays["x"].tolist() == [*range(32)] * 2
    assert trial.check(kernel, found.program) is None


def test_the_bytes_that_threads_read_are_counted():
    found, _ = stocks_run("tl.store(y, tl.sum(tl.load(x + i, volatile=True)))", volatile={"y"})
    assert found.volatile_bytes == {"y": 128}
