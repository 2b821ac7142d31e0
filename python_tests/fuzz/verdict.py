"""Judges a run by the truth, and by stock wherever the truth is more than the plugin promises.

`stock` is always a function, which returns stock's run or None. Its first call compiles the kernel.
"""

from typing import NamedTuple

import numpy as np

from fuzz.assembly import COUNTED
from fuzz.host import reduces_wrongly, reorders_one_operand
from fuzz.terms import NotOneHot
from triton_ext import simt


class Run(NamedTuple):
    program: simt.Program
    arrays: dict
    races: dict
    volatile_bytes: dict
    error: simt.ExecutionError | None


def _finished(run):
    return run and not run.error


def _wrong_elements(kernel, run, expected):
    marks = {name: kernel.terms.wrong(name, run.arrays[name], array) for name, array in expected.items()}
    return {name: wrong for name, wrong in marks.items() if wrong.any()}


def _mismatch(kernel, name, wrong, run, expected, judge):
    first = wrong.argmax()
    example = f"element {first} is {run.arrays[name][first]}, not {expected[name][first]}"
    if isinstance(kernel.terms.properties.get(name), NotOneHot):
        example = f"the line of element {first} is not one-hot at a tied place"
    return AssertionError(f"{np.count_nonzero(wrong)} wrong in `{name}`; {example} as in {judge}")


def _check_races(kernel, ours, stock):
    excuse = None
    for name, race in ours.races.items():
        if name not in kernel.unordered:
            raise simt.Race(race)
        if name in kernel.terms.fallible and not _finished(stock()):
            excuse = "stock gives no numbers"
        elif stock() and name in stock().races:
            excuse = "stock races too"
        else:
            raise simt.Race(f"{race}; stock {'does not' if stock() else 'gives no code'}")
    return excuse


def _assembly_copies(run):
    return sum(run.program.llir.count(text) for text in (COUNTED.ptx, COUNTED.amd))


def _check_effects(kernel, ours, stock):
    for mark in sorted(kernel.terms.effects):
        if (copies := ours.program.ttgir.count(mark)) > 1:
            raise AssertionError(f"{copies} ops have `{mark}`, and one in the source")
    for name, count in ours.volatile_bytes.items():
        if count and _finished(stock()) and count > (limit := stock().volatile_bytes[name]):
            raise AssertionError(f"{count} volatile bytes of `{name}` are read, and {limit} under stock")
    if (count := _assembly_copies(ours)) and stock() and count > (limit := _assembly_copies(stock())):
        raise AssertionError(f"a thread has impure assembly {count} times, and {limit} under stock")


def _compare_with_stock(kernel, ours, stock):
    if not _finished(stock()):
        return "stock gives no numbers"
    for name, wrong in _wrong_elements(kernel, ours, stock().arrays).items():
        if reduces_wrongly(stock().program.ttgir):
            return "stock reduces wrongly"
        if reorders_one_operand(stock().program.ttgir):
            return "stock parts keys from payloads"
        raise _mismatch(kernel, name, wrong, ours, stock().arrays, "stock")
    return None


def _compare_with_truth(kernel, ours, stock, truth):
    terms, wrong = kernel.terms, _wrong_elements(kernel, ours, truth)
    if not wrong:
        return None
    # Threads run in lockstep, so even code that races has NumPy's numbers, unless accesses were moved.
    if promised := [name for name in wrong if name not in terms.fallible]:
        comparable = kernel.unordered - terms.fallible and not kernel.stock_may_err and _finished(stock())
        if comparable and wrong.keys() <= _wrong_elements(kernel, stock(), truth).keys():
            return "stock moves accesses too"
        raise _mismatch(kernel, promised[0], wrong[promised[0]], ours, truth, "NumPy")
    if not _finished(stock()):
        return "stock gives no numbers"
    if terms.fallible & stock().races.keys():
        return "stock races too"
    stocks = _wrong_elements(kernel, stock(), truth)
    for name, marks in wrong.items():
        if name in terms.by_element or not terms.fallible & stocks.keys():
            ours_alone = marks & ~stocks.get(name, np.False_)
            if ours_alone.any():
                raise _mismatch(kernel, name, ours_alone, ours, truth, "NumPy, and stock is right there")
    return "stock is wrong too"


def judge(kernel, ours, stock, truth):
    """Raise if our run is wrong. Return what excuses it, or None if it needs no excuse."""
    if ours.error:
        if kernel.terms.fallible and stock() and type(stock().error) is type(ours.error):
            return "stock faults too"
        raise ours.error
    excuse_for_races = _check_races(kernel, ours, stock)
    _check_effects(kernel, ours, stock)
    if kernel.judged_by_stock:
        excuse = _compare_with_stock(kernel, ours, stock)
    else:
        excuse = _compare_with_truth(kernel, ours, stock, truth())
    return excuse or excuse_for_races
